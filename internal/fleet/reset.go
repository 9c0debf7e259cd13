package fleet

import (
	"context"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/node"
)

// reset clears each key together with its strikes, ban and warning.
func (s *Store) reset(ctx context.Context, r engine.Reset) (keys int, err error) {
	m := s.currentLayout().byName[r.Limit]
	if m == nil {
		return 0, node.ErrStale
	}
	scope, err := m.scope(r.Match, r.Like)
	if err != nil {
		return 0, err
	}
	err = s.eachCell(ctx, scope, m.withCompanions, func(found []persist.Cell) error {
		lists := make([][]persist.Cell, len(found))
		for i, cell := range found { // a key that is found twice counts once, since it is clear by then
			lists[i] = cellsOf(cell.Key, m.withCompanions)
		}
		n, err := s.count(ctx, lists, func(cells []*cached) bool { return s.clearKey(m, cells) })
		keys += n
		s.wakeWaiters()
		return err
	})
	if err != nil {
		return keys, err
	}
	// Keys that were gone already may owe that to a reset that was never confirmed.
	return keys, s.confirmEarlierWrites()
}

func (s *Store) wakeWaiters() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replica.WakeWaiters()
}

// clearKey reports whether the key was in use or banned.
func (s *Store) clearKey(m *meter, cells []*cached) (was bool) {
	for _, c := range cells {
		if s.isLive(c) {
			was = was || c.Meter == m.ID || c.Meter == m.bans
			s.replica.Drop(c.Cell)
			c.changed, c.rewrite = true, true
		}
	}
	return was
}
