package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// Calls that wait are decided together on the cache and sent in one round
// trip. Those that share a cell form a group, which is one swap. A group whose
// swap finds newer cells is decided again on those.
const (
	senders = 2
	// A round is kept small enough that the store works on one while this
	// node decides the next.
	maxGroups = 128
	maxTasks  = 1000
	// After this many conflicts in a row a node reserves the cells, and the
	// others leave them alone until it has written. Without that, a node far
	// from the store would never win a hot key.
	patience         = 2
	reservationLasts = 500 * time.Millisecond
	// A group whose keys are on their way between two masters is tried again
	// after each pause, for half a minute.
	movePause     = 25 * time.Millisecond
	maxMovePauses = int(30 * time.Second / movePause)
)

// task is one call's visit to the store.
type task struct {
	ctx context.Context
	// needs names the cells through Store.need.
	needs func(*task) error
	// run makes the call on the replica, and may be repeated. It is nil for a
	// task that only brings its cells up to date.
	run func(*task)
	// maintains is set if the task must also work while the store is full.
	maintains bool
	// confirm is set if the answer must outlast a failover even when the task
	// writes nothing, because it may repeat one that was never confirmed.
	confirm bool

	// admission is what the last run charged, if anything. stored is set once the store has that run.
	admission *engine.Admission
	stored    bool

	cells []*cached
	// blocked is set when a cell cannot be had in this round, or the rules must be read first.
	blocked, ran bool
	// onlyRules is set if the task is to run although it needs no cell.
	onlyRules bool
	// aheadSince is when it first met a receipt from later rules than this node's.
	aheadSince time.Time
	tag        tag
	conflicts  int
	pauses     int
	err        error
	done       interface{ Done() }
}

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

// do returns once every task has its answer, or its err.
func (s *Store) do(tasks ...*task) {
	var done sync.WaitGroup
	done.Add(len(tasks))
	for _, t := range tasks {
		t.done = &done
	}
	if !s.inbox.put(tasks) {
		fail(tasks, errClosed)
	}
	done.Wait()
}

var errClosed = engine.Errorf(engine.ErrUnavailable, "the limiter is closed")

func (t *task) finish(err error) {
	if err != nil {
		t.err = err
	}
	t.done.Done()
}

func fail(tasks []*task, err error) {
	for _, t := range tasks {
		t.finish(err)
	}
}

// need adds a cell to a task's.
func (s *Store) need(t *task, id persist.Cell) error {
	c, err := s.cell(id, t.tag)
	if c == nil {
		t.blocked = true
	} else if !slices.Contains(t.cells, c) {
		t.cells = append(t.cells, c)
	}
	return err
}

// sendRounds makes round after round until the store is closed.
func (s *Store) sendRounds() {
	defer s.inbox.signal() // for the next sender to see that it is closed
	for {
		groups, closed := s.nextRound()
		if closed {
			return
		}
		if len(groups) == 0 {
			<-s.inbox.wake
			continue
		}
		swaps := make([]*swap, len(groups))
		for i, g := range groups {
			swaps[i] = &g.swap
		}
		started := time.Now()
		s.send(swaps...)
		s.timeRound(time.Since(started))
		s.settleRound(groups)
	}
}

func (s *Store) nextRound() (groups []*group, closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue, closed = s.inbox.moveTo(s.queue)
	trouble := s.trouble.Load()
	if closed {
		trouble = &errClosed
	}
	if trouble != nil {
		fail(s.queue, *trouble)
		s.queue = nil
	}
	s.round++
	s.roundAt = time.Now()
	s.endTrials()
	s.trim()
	if !closed {
		s.queueTakeBacks()
	}
	groups = slices.DeleteFunc(s.decideQueue(), func(g *group) bool { return len(g.tasks) == 0 })
	for _, g := range groups {
		s.seal(g)
	}
	return groups, closed
}

// decideQueue runs the tasks whose cells are free, and leaves the others in the queue.
func (s *Store) decideQueue() (groups []*group) {
	waiting := s.queue[:0]
	joined := 0
	for i, t := range s.queue {
		if len(groups) == maxGroups || joined == maxTasks {
			waiting = append(waiting, s.queue[i:]...)
			s.inbox.signal()
			break
		}
		t.cells = t.cells[:0]
		t.blocked, t.ran, t.stored = false, false, false
		t.admission = nil
		t.err = nil
		err := t.ctx.Err()
		if err == nil {
			err = t.needs(t)
		}
		switch {
		case err == nil && t.onlyRules && !t.blocked:
			t.run(t)
			t.finish(nil)
		case err != nil || len(t.cells) == 0 && !t.blocked:
			t.finish(err)
		case t.blocked || slices.ContainsFunc(t.cells, s.busy):
			s.holdUp(t)
			waiting = append(waiting, t)
		default:
			groups = s.join(groups, t)
			joined++
		}
	}
	clear(s.queue[len(waiting):])
	s.queue = waiting
	return groups
}

func (s *Store) busy(c *cached) bool { return c.group != nil && c.group.sent || c.heldUp == s.round }

func (s *Store) holdUp(t *task) {
	for _, c := range t.cells {
		c.heldUp = s.round
	}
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

func (s *Store) seal(g *group) {
	now := s.replica.Now()
	g.sent = true
	g.swap.purpose = g.purpose()
	g.swap.short = len(g.cells) <= maxShortKeys
	if slices.ContainsFunc(g.tasks, func(t *task) bool { return t.conflicts >= patience }) {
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
