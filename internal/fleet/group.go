package fleet

import (
	"slices"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// group has the tasks of a round that share cells.
type group struct {
	tasks []*task
	cells []*cached
	sent  bool
	// swap has a change for each of the cells, in their order.
	swap swap
}

var spareGroups = sync.Pool{New: func() any { return new(group) }}

func (g *group) recycle() {
	clear(g.tasks)
	clear(g.cells)
	clear(g.swap.changes)
	*g = group{tasks: g.tasks[:0], cells: g.cells[:0], swap: swap{changes: g.swap.changes[:0]}}
	spareGroups.Put(g)
}

// join runs a task as part of the group that has its cells, merging groups if need be.
func (s *Store) join(groups []*group, t *task) []*group {
	var g *group
	for _, c := range t.cells {
		if other := c.group; g == nil {
			g = other
		} else if other != nil && other != g {
			g.absorb(other)
		}
	}
	if g == nil {
		g = spareGroups.Get().(*group)
		groups = append(groups, g)
	}
	g.tasks = append(g.tasks, t)
	for _, c := range t.cells {
		g.add(c)
	}
	if t.run == nil {
		return groups
	}
	if slices.ContainsFunc(t.cells, func(c *cached) bool { return s.roundAt.Before(c.yieldUntil) }) {
		s.holdUp(t) // the swap only tells whether the reservation has ended
		return groups
	}
	t.run(t)
	t.ran = true
	s.collect(g, t)
	return groups
}

func (g *group) add(c *cached) {
	if c.group != g {
		c.group = g
		g.cells = append(g.cells, c)
	}
}

func (g *group) absorb(other *group) {
	for _, c := range other.cells {
		g.add(c)
	}
	g.tasks = append(g.tasks, other.tasks...)
	other.tasks = nil
}

// collect notes what a task has changed in the replica.
func (s *Store) collect(g *group, t *task) {
	changed := false
	s.replica.Changes(func(id persist.Cell, entry []byte, whole bool) {
		c := s.cells[id]
		if c == nil { // the receipt of an id that the engine made up
			c, _ = s.cell(id, t.tag)
		}
		g.add(c)
		changed = true
		c.changed = true
		c.rewrite = c.rewrite || whole
		if !c.rewrite {
			c.added = append(c.added, entry...)
		}
	})
	// A receipt must live as long as the lease that was just renewed.
	for _, c := range t.cells {
		if changed && c.Meter == 0 {
			c.changed, c.rewrite = true, true
		}
	}
}

func (s *Store) buildSwap(g *group) {
	now := s.replica.Now()
	g.sent = true
	g.swap.purpose = g.purpose()
	g.swap.short = len(g.cells) <= maxShortKeys
	if slices.ContainsFunc(g.tasks, func(t *task) bool { return t.conflicts >= conflictsBeforeReserving }) {
		g.swap.reservation = s.stamps.appendFrame(nil, nil, now, markReserved)
	}
	for _, c := range g.cells {
		g.swap.changes = append(g.swap.changes, change{c.name, c.log, s.plan(c, now)})
		g.swap.short = g.swap.short && len(c.log) <= maxShortLog
	}
}

func (g *group) purpose() purpose {
	changes := slices.ContainsFunc(g.cells, func(c *cached) bool { return c.changed || c.touched })
	maintains := slices.ContainsFunc(g.tasks, func(t *task) bool { return t.ran && t.maintains })
	confirms := slices.ContainsFunc(g.tasks, func(t *task) bool { return t.ran && t.confirm })
	switch {
	case changes && !maintains:
		return toCharge
	case changes || confirms:
		return toMaintain
	}
	return toRead
}

// plan works out how to store the changes to a cell.
func (s *Store) plan(c *cached, now engine.Time) write {
	const slack = 512
	switch {
	case !c.changed && c.touched && len(c.log) == 0:
		return write{doSet, s.stamps.appendFrame(nil, nil, now, markWrite), takeBackWithin}
	case !c.changed && (c.touched || c.reserved): // a write of nothing also ends the reservation
		return write{action: doAppend, frame: s.stamps.appendFrame(nil, nil, now, markWrite)}
	case !c.changed:
		return write{}
	case c.Meter < 0:
		return write{doSet, s.stamps.appendFrame(nil, c.added, now, markWrite), withGrace(engine.IDLifetime)}
	}
	lifetime, live := s.replica.Lifetime(c.Cell)
	switch {
	case !live:
		return write{action: doDelete}
	case c.rewrite || c.log.outgrown(slack):
		s.scratch = s.replica.Log(s.scratch[:0], c.Cell)
		return write{doSet, s.stamps.rewrite(c.log, s.scratch, now), withGrace(lifetime)}
	}
	return write{doAppend, s.stamps.appendFrame(nil, c.added, now, markWrite), withGrace(lifetime)}
}
