package fleet

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// readScope brings every key in a scope up to date in the cache, with its strikes and bans.
func (s *Store) readScope(ctx context.Context, m *meter, scope scope) error {
	round := s.comingRound()
	err := s.eachCell(ctx, scope, m.withCompanions, func(cells []persist.Cell) error {
		if err := s.read(ctx, cells); err != nil {
			return err
		}
		return s.checkFit(m.Meter, round)
	})
	if err != nil || scope.single {
		return err
	}
	return s.rereadMissed(ctx, round, func(c persist.Cell) bool { return slices.Contains(m.withCompanions, c.Meter) && scope.has(c.Key) })
}

// checkFit fails if keys that were read since a round have left the cache, so
// that a part of a list never passes for the whole.
func (s *Store) checkFit(m engine.Meter, round int) error {
	if s.evictedSince(round) {
		return engine.Errorf(engine.ErrUnavailable, "the keys of %s do not fit in this node's cache: name some of their attributes, or raise --max-memory or --max-keys", m.Limit.Name)
	}
	return nil
}

// uncachedCount returns a meter's count from the last survey, if the cache lacks some of its keys.
func (s *Store) uncachedCount(meter int64) (keys int64, uncached bool) {
	last := s.surveys.latest()
	return last.keys[meter], last.unread[meter] || s.evictedSince(last.round)
}

// Keys returns one page of a limit's live keys, over the whole fleet.
func (s *Store) Keys(ctx context.Context, q engine.KeyQuery) (page engine.KeyPage, err error) {
	m := s.currentLayout().byName[q.Limit]
	if m == nil {
		return s.replica.Keys(ctx, q) // which names the limits that there are
	}
	scope, err := m.scope(q.Match, q.Like)
	if err != nil {
		return page, err
	}
	round := s.comingRound()
	if q.Live && s.opts.Stays && !scope.single {
		s.surveys.view(m)
		err = s.surveyLately(ctx)
	} else {
		err = s.readScope(ctx, m, scope)
	}
	if err == nil && q.Follow != nil {
		err = s.read(ctx, cellsOf(m.Key(m.Limit.ByNetwork(q.Follow)), m.withCompanions))
	}
	if err == nil {
		page, err = s.replica.Keys(ctx, q)
	}
	if err != nil {
		return page, err
	}
	if !q.Live {
		return page, s.checkFit(m.Meter, round)
	}
	// The ranking may be old, but the rows are read anew.
	var shown []persist.Cell
	for _, row := range page.Keys {
		shown = append(shown, cellsOf(m.Key(row.Key), m.withCompanions)...)
	}
	if err := s.read(ctx, shown); err != nil {
		return engine.KeyPage{}, err
	}
	return s.replica.Keys(ctx, q)
}

// LimitStates returns the limits with the fleet's counts, or the last known
// ones while the store is failing.
func (s *Store) LimitStates(ctx context.Context) ([]engine.LimitState, error) {
	l := s.currentLayout()
	if s.outage() == nil {
		_ = s.surveyLately(ctx)
	}
	limits, err := s.replica.LimitStates(ctx)
	for i := range limits {
		if m := l.byName[limits[i].Name]; m != nil {
			if keys, uncached := s.uncachedCount(m.ID); uncached {
				limits[i].Keys = keys
			}
			if banned, uncached := s.uncachedCount(m.bans); uncached {
				limits[i].Banned = banned
			}
		}
	}
	return limits, err
}

// IDs returns the number of remembered ids as of the last survey.
func (s *Store) IDs() int64 { return s.surveys.latest().ids }
