package fleet

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// scope is some keys of a meter, and the same keys of its companions.
type scope struct {
	label string
	has   func(key string) bool
	// single is set if it can have no other key than onlyKey.
	single  bool
	onlyKey string
}

func (m *meter) scope(match, like engine.Attrs) (scope, error) {
	has, err := m.Select(match, like)
	return scope{m.label, has, len(match) == len(m.Limit.Per), m.Key(m.Limit.ByNetwork(match))}, err
}

// eachCell visits, a page at a time, the cells in the store that some meters have in a scope.
func (s *Store) eachCell(ctx context.Context, scope scope, meters []int64, visit func([]persist.Cell) error) error {
	if scope.single {
		return visit(cellsOf(scope.onlyKey, meters))
	}
	pattern := "use:*"
	if len(meters) == 1 {
		pattern += "}" + scope.label + ":*"
	}
	l := s.currentLayout()
	return s.scan(ctx, pattern, func(names []string) error {
		var cells []persist.Cell
		for _, name := range names {
			if cell, ok := l.usageCell(name); ok && slices.Contains(meters, cell.Meter) && scope.has(cell.Key) {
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
			s.planned = append(s.planned[:0], cells...)
			s.planned = slices.DeleteFunc(s.planned, func(c persist.Cell) bool { return s.layout.meters[c.Meter] == nil })
			return s.needAll(t, s.planned)
		}}
		if run != nil {
			tasks[i].run = func(t *task) { run(i, t.cells) }
		}
	}
	return s.do(tasks...)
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
	everyKey, _ := m.scope(nil, nil) // which fits any meter
	err = s.eachCell(ctx, everyKey, []int64{m.ID}, func(cells []persist.Cell) error {
		n, err := s.count(ctx, oneByOne(cells), func(one []*cached) bool { return s.isLive(one[0]) })
		live += n
		return err
	})
	return live, err
}
