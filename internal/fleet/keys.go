package fleet

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/engine"
)

func (s *Store) currentLayout() *layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.layout
}

// eachKey visits, a page at a time, the cells in the store that are in a scope.
func (s *Store) eachKey(ctx context.Context, scope engine.Scope, visit func([]engine.Cell) error) error {
	l, m := s.currentLayout(), scope.Meter
	if len(scope.Match) == len(m.Limit.Per) {
		return visit([]engine.Cell{{Meter: m.ID, Key: m.Key(scope.Match)}})
	}
	return s.scan(ctx, "use:*", func(names []string) error {
		var cells []engine.Cell
		for _, name := range names {
			if cell, ok := l.usageCell(name); ok && cell.Meter == m.ID && m.Values(cell.Key).Has(scope.Match) {
				cells = append(cells, cell)
			}
		}
		return visit(cells)
	})
}

// visitCells runs a task on each cell, or with a nil run just reads them.
func (s *Store) visitCells(ctx context.Context, cells []engine.Cell, run func(i int, c *cached)) error {
	tasks := make([]*task, len(cells))
	for i, cell := range cells {
		tasks[i] = &task{ctx: ctx, needs: func(t *task) error {
			if s.layout.meters[cell.Meter] == nil {
				return nil
			}
			return s.need(t, cell)
		}}
		if run != nil {
			tasks[i].run = func(t *task) { run(i, t.cells[0]) }
		}
	}
	s.do(tasks...)
	for _, t := range tasks {
		if t.err != nil {
			return t.err
		}
	}
	return nil
}

// onLive runs f on those of the cells that are in use, and counts them.
func (s *Store) onLive(ctx context.Context, cells []engine.Cell, f func(*cached)) (n int, err error) {
	live := make([]bool, len(cells))
	err = s.visitCells(ctx, cells, func(i int, c *cached) {
		if _, live[i] = s.replica.Lifetime(c.Cell); live[i] {
			f(c)
		}
	})
	return len(slices.DeleteFunc(live, func(is bool) bool { return !is })), err
}

func (s *Store) reset(ctx context.Context, r engine.Reset) (keys int, err error) {
	m := s.currentLayout().byName[r.Limit]
	if m == nil {
		return 0, ErrStale
	}
	err = s.eachKey(ctx, engine.Scope{Meter: m.Meter, Match: r.Match}, func(cells []engine.Cell) error {
		n, err := s.onLive(ctx, cells, func(c *cached) {
			s.replica.Drop(c.Cell)
			c.changed, c.rewrite = true, true
		})
		keys += n
		return err
	})
	return keys, err
}

// prolongSoon prolongs keys again once every node has the new rules, since
// until then some write keys with the old time to live. Each node that learns
// of the edit does so, in case the one that made it dies.
func (s *Store) prolongSoon(scopes []engine.Scope) {
	if len(scopes) == 0 || s.closing.Load() {
		return
	}
	s.chores.Go(func() {
		select {
		case <-time.After(rulesReachAll):
		case <-s.hurry:
		}
		for s.prolong(context.Background(), scopes) != nil && !s.closing.Load() {
			time.Sleep(pollEvery)
		}
	})
}

// prolong gives keys the time to live that they need under the present rules.
func (s *Store) prolong(ctx context.Context, scopes []engine.Scope) error {
	expire := func(names []string, ttl func(i int) engine.Duration) error {
		ctx, cancel := context.WithTimeout(ctx, roundTrip)
		defer cancel()
		commands := make([]valkey.Completed, len(names))
		for i, name := range names {
			commands[i] = s.B().Pexpire().Key(name).Milliseconds(ttl(i).In(engine.Millisecond)).Gt().Build()
		}
		for _, reply := range s.DoMulti(ctx, commands...) {
			if err := reply.Error(); err != nil {
				return s.conn.trouble(err)
			}
		}
		return nil
	}
	l, leases := s.currentLayout(), false
	for _, scope := range fewScans(scopes) {
		leases = leases || scope.Meter.Limit.Kind == engine.Slots
		err := s.eachKey(ctx, scope, func(cells []engine.Cell) error {
			names := make([]string, len(cells))
			for i, cell := range cells {
				names[i] = l.name(cell, "")
			}
			return expire(names, func(i int) engine.Duration {
				lifetime, _ := s.replica.Lifetime(cells[i])
				return ttlFor(lifetime)
			})
		})
		if err != nil {
			return err
		}
	}
	for _, pattern := range []string{"id:*", "home:*"} {
		if !leases {
			break
		}
		ttl := s.idTTL()
		err := s.scan(ctx, pattern, func(names []string) error { return expire(names, func(int) engine.Duration { return ttl }) })
		if err != nil {
			return err
		}
	}
	return nil
}

// fewScans widens several scopes of one meter into one.
func fewScans(scopes []engine.Scope) (merged []engine.Scope) {
	for _, scope := range scopes {
		if i := slices.IndexFunc(merged, func(m engine.Scope) bool { return m.Meter.ID == scope.Meter.ID }); i >= 0 {
			merged[i].Match = nil
		} else {
			merged = append(merged, scope)
		}
	}
	return merged
}

// survey is the last scan of all keys, which left them in the cache.
type survey struct {
	mu      sync.Mutex
	at      time.Time
	took    time.Duration
	keys    int
	ids     int64
	running bool
}

// A survey of up to smallSurvey keys is repeated for every question. A larger
// one is repeated in the background, using a twentieth of the time.
const (
	smallSurvey = 500
	surveyShare = 20
)

// surveyLately brings the cache near enough to the store for a live view.
func (s *Store) surveyLately(ctx context.Context) error {
	v := &s.surveyed
	v.mu.Lock()
	small, due := v.keys <= smallSurvey, !v.running && time.Since(v.at) > surveyShare*v.took
	v.running = v.running || due && !small
	v.mu.Unlock()
	if small {
		return s.survey(ctx)
	}
	if due && !s.closing.Load() {
		s.chores.Go(func() { _ = s.survey(s.open) }) // the next one makes up for a failure
	}
	return nil
}

func (s *Store) survey(ctx context.Context) error {
	started, l, seen := time.Now(), s.currentLayout(), map[engine.Cell]bool{}
	var ids int64
	keys := 0
	err := s.scan(ctx, "*", func(names []string) error {
		var cells []engine.Cell
		for _, name := range names {
			if strings.HasPrefix(name, s.prefix+"id:") {
				ids++
			} else if cell, ok := l.usageCell(name); ok {
				cells, seen[cell] = append(cells, cell), true
			}
		}
		keys += len(names)
		return s.visitCells(ctx, cells, nil)
	})
	if err == nil {
		err = s.visitCells(ctx, s.cachedExcept(seen), nil)
	}
	v := &s.surveyed
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running = false; err == nil {
		v.at, v.took, v.keys, v.ids = time.Now(), time.Since(started), keys, ids
	}
	return err
}

// cachedExcept returns the cached keys that a scan missed, which are probably gone.
func (s *Store) cachedExcept(seen map[engine.Cell]bool) (missed []engine.Cell) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, c := range s.cells {
		if id.Meter > 0 && len(c.log) > 0 && !seen[id] {
			missed = append(missed, id)
		}
	}
	return missed
}

// Keys returns one page of a limit's live keys, over the whole fleet.
func (s *Store) Keys(ctx context.Context, q engine.KeyQuery) (engine.KeyPage, error) {
	l, err := s.replica.Limit(q.Limit)
	m := s.currentLayout().byName[q.Limit]
	switch {
	case err != nil || m == nil:
	case len(q.Match) == len(l.Per):
		err = s.visitCells(ctx, []engine.Cell{{Meter: m.ID, Key: m.Key(q.Match)}}, nil)
	case q.Live:
		err = s.surveyLately(ctx)
	default:
		err = s.survey(ctx)
	}
	if err != nil {
		return engine.KeyPage{}, err
	}
	page, err := s.replica.Keys(ctx, q)
	if err != nil || !q.Live || m == nil {
		return page, err
	}
	// The ranking may be old, but the rows are read anew.
	var shown []engine.Cell
	for _, row := range page.Keys {
		shown = append(shown, engine.Cell{Meter: m.ID, Key: m.Key(row.Key)})
	}
	if q.Follow != nil {
		shown = append(shown, engine.Cell{Meter: m.ID, Key: m.Key(q.Follow)})
	}
	if err := s.visitCells(ctx, shown, nil); err != nil {
		return engine.KeyPage{}, err
	}
	return s.replica.Keys(ctx, q)
}

// LimitStatuses returns the limits with the fleet's counts, or the last known
// ones while the store is failing.
func (s *Store) LimitStatuses(ctx context.Context) ([]engine.LimitStatus, error) {
	if s.trouble.Load() == nil {
		_ = s.surveyLately(ctx)
	}
	return s.replica.LimitStatuses(ctx)
}

// Counts returns the sizes of the state as of the last scan.
func (s *Store) Counts() engine.Counts {
	n := s.replica.Counts()
	s.surveyed.mu.Lock()
	defer s.surveyed.mu.Unlock()
	n.IDs = s.surveyed.ids
	return n
}
