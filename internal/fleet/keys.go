package fleet

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/node"
)

func (s *Store) currentLayout() *layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endTrials()
	return s.layout
}

// eachCell visits, a page at a time, the cells in the store that some meters have in a scope.
func (s *Store) eachCell(ctx context.Context, scope engine.Scope, meters []int64, visit func([]persist.Cell) error) error {
	if key, is := scope.OnlyKey(); is {
		return visit(cellsOf(key, meters))
	}
	pattern := "use:*"
	if len(meters) == 1 {
		pattern += "}" + labelOf(scope.Meter) + ":*"
	}
	l := s.currentLayout()
	return s.scan(ctx, pattern, func(names []string) error {
		var cells []persist.Cell
		for _, name := range names {
			if cell, ok := l.usageCell(name); ok && slices.Contains(meters, cell.Meter) && scope.Has(cell.Key) {
				cells = append(cells, cell)
			}
		}
		return visit(cells)
	})
}

func cellsOf(key string, meters []int64) []persist.Cell {
	cells := make([]persist.Cell, len(meters))
	for i, id := range meters {
		cells[i] = persist.Cell{Meter: id, Key: key}
	}
	return cells
}

// visit runs a task on each list of cells, which share a hash slot, or with a
// nil run just reads them. It passes over cells whose meter is gone.
func (s *Store) visit(ctx context.Context, lists [][]persist.Cell, run func(i int, cells []*cached)) error {
	tasks := make([]*task, len(lists))
	for i, cells := range lists {
		tasks[i] = &task{ctx: ctx, maintains: true, needs: func(t *task) error {
			s.ids = slices.DeleteFunc(append(s.ids[:0], cells...), func(c persist.Cell) bool { return s.layout.meters[c.Meter] == nil })
			return s.needAll(t, s.ids)
		}}
		if run != nil {
			tasks[i].run = func(t *task) { run(i, t.cells) }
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

func oneByOne(cells []persist.Cell) [][]persist.Cell { return slices.Collect(slices.Chunk(cells, 1)) }

// read brings cells up to date in the cache.
func (s *Store) read(ctx context.Context, cells []persist.Cell) error {
	return s.visit(ctx, oneByOne(cells), nil)
}

// count returns for how many lists of cells run has reported true.
func (s *Store) count(ctx context.Context, lists [][]persist.Cell, run func([]*cached) bool) (int, error) {
	counts := make([]bool, len(lists))
	err := s.visit(ctx, lists, func(i int, cells []*cached) { counts[i] = run(cells) })
	return len(slices.DeleteFunc(counts, func(is bool) bool { return !is })), err
}

func (s *Store) isLive(c *cached) bool {
	_, live := s.replica.Lifetime(c.Cell)
	return live
}

func (s *Store) countLive(ctx context.Context, m *meter) (live int, err error) {
	err = s.eachCell(ctx, engine.Scope{Meter: m.Meter}, []int64{m.ID}, func(cells []persist.Cell) error {
		n, err := s.count(ctx, oneByOne(cells), func(one []*cached) bool { return s.isLive(one[0]) })
		live += n
		return err
	})
	return live, err
}

// reset clears each key together with its strikes, ban and warning.
func (s *Store) reset(ctx context.Context, r engine.Reset) (keys int, err error) {
	m := s.currentLayout().byName[r.Limit]
	if m == nil {
		return 0, node.ErrStale
	}
	scope, err := m.Scope(r.Match, r.Like)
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
