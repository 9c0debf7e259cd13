package fleet

import (
	"slices"
	"time"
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
	conflictsBeforeReserving = 2
	reservationLasts         = 500 * time.Millisecond
	// A group whose keys are on their way between two masters is tried again
	// after each pause, for half a minute.
	movePause     = 25 * time.Millisecond
	maxMovePauses = int(30 * time.Second / movePause)
)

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
		s.finishRound(groups)
	}
}

func (s *Store) nextRound() (groups []*group, closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue, closed = s.inbox.moveTo(s.queue)
	err := s.outage()
	if closed {
		err = errClosed
	}
	if err != nil {
		fail(s.queue, err)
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
		s.buildSwap(g)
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
		// Each new call starts a round, so working out the needs of all that
		// wait for a hot key would take time with the square of their number.
		if slices.ContainsFunc(t.cells, s.busy) && t.ctx.Err() == nil {
			s.holdUp(t)
			waiting = append(waiting, t)
			continue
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

// busy reports whether a task that needs the cell must wait for a later round.
func (s *Store) busy(c *cached) bool { return c.group != nil && c.group.sent || c.heldUp == s.round }

// holdUp keeps later tasks of this round from overtaking a task that is put off.
func (s *Store) holdUp(t *task) {
	for _, c := range t.cells {
		c.heldUp = s.round
	}
}

func (s *Store) timeRound(d time.Duration) {
	s.roundTimes.Add(d)
	if s.opts.OnSync != nil {
		s.opts.OnSync(d)
	}
}
