package fleet

import (
	"slices"
	"time"
)

// finishRound takes in the store's answers. Postponed groups keep their cells
// for a pause first, so that later calls neither overtake them nor spin.
func (s *Store) finishRound(groups []*group) {
	var moving []*group
	answered := groups[:0]
	for _, g := range groups {
		if g.swap.outcome == postponed {
			moving = append(moving, g)
		} else {
			answered = append(answered, g)
		}
	}
	s.finishGroups(answered)
	if len(moving) > 0 {
		s.workers.Go(func() {
			time.Sleep(movePause)
			s.finishGroups(moving)
			s.inbox.signal()
		})
	}
}

func (s *Store) finishGroups(groups []*group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var again []*task
	for _, g := range groups {
		err := s.unavailable(s.updateCells(g))
		again = g.finishTasks(err, again)
		g.recycle()
	}
	if len(again) > 0 {
		s.queue = append(again, s.queue...)
	}
	if s.inbox.isClosed() { // the senders may be gone
		fail(s.queue, errClosed)
		s.queue = nil
	}
}

// updateCells brings the cache in line with a swap's outcome, and returns the group's error.
func (s *Store) updateCells(g *group) error {
	err := g.swap.err
	if g.swap.outcome == unconfirmed || g.swap.outcome == unknown {
		s.takeBackUncertain(g)
	}
	for i, c := range g.cells {
		switch g.swap.outcome {
		case stored:
			s.keepWrite(c, g.swap.changes[i].write)
		case outdated:
			if loadErr := s.learn(c, g.swap.newer[i], g.swap.reservation); loadErr != nil {
				err = loadErr
			}
		case postponed, refused:
			_ = s.reload(c) // a log that fails to load is forgotten
		case unconfirmed, unknown:
			s.forget(c)
		}
		c.group = nil
		c.changed, c.rewrite, c.touched = false, false, false
		c.added = nil
		s.updateSize(c)
	}
	return err
}

// finishTasks finishes a group's tasks, and appends those that must be repeated.
func (g *group) finishTasks(err error, again []*task) []*task {
	// Reservations are writes too, but counting them would keep them going for ever.
	beaten := slices.ContainsFunc(g.swap.newer, newerLog.changesState)
	for _, t := range g.tasks {
		switch {
		case g.swap.outcome == postponed && t.pauses < maxMovePauses:
			t.pauses++
			again = append(again, t)
		case err != nil || t.run == nil || t.ran && g.swap.outcome == stored:
			t.stored = t.ran && g.swap.outcome == stored
			t.finish(err)
		default:
			if beaten {
				t.conflicts++
			}
			again = append(again, t)
		}
	}
	return again
}
