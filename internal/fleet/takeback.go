package fleet

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// An error is not a charge. If a swap's callers got an error although the store
// may have it, the node looks for the swap's stamps in the keys that it wrote.
// If one is there, it gives the charges back, in a swap that holds only while
// that is still so: a failover may lose the charges meanwhile. If none is there,
// it changes a key's version, so that a swap that is still on its way fails.
//
// Where it cannot tell, the charge stays. Giving back too much would admit past a cap.
const (
	takeBackWithin = 10 * engine.Minute
	maxTakeBacks   = 10_000
	// The pause after a failed attempt doubles. None is made while the store is known to refuse it.
	maxTakeBackAttempts = 12
	firstTakeBackPause  = 5 * time.Millisecond
	// takeBackBeforeExit is how long a process that is about to exit goes on trying.
	takeBackBeforeExit = 3 * time.Second
)

// uncertainWrite is a cell that a swap of unknown outcome writes.
type uncertainWrite struct {
	cell   persist.Cell
	before []byte
	// written is nil if the swap deletes the key.
	written stamp
}

// takeBack is the task that gives back the charges of one swap. All of it belongs to Store.mu.
type takeBack struct {
	task
	admissions []*persist.Admission
	// charge is empty if the charges are known to be stored.
	charge []uncertainWrite
	// attempt is set after an attempt to give them back whose outcome is unknown.
	attempt []uncertainWrite

	hashSlot         uint16
	deadline, due    time.Time
	failures         int
	queued, finished bool
	// gaveBack is set if the last run did.
	gaveBack bool
}

// Done is called after each attempt.
func (b *takeBack) Done() {
	b.queued = false
	b.finished = b.err == nil
	b.due = time.Now().Add(firstTakeBackPause << b.failures)
	b.failures++
}

// takeBackUncertain is for a group whose callers get an error, although the store may keep its writes.
func (s *Store) takeBackUncertain(g *group) {
	var writes []uncertainWrite
	for i, c := range g.swap.changes {
		if c.action != doNothing {
			writes = append(writes, uncertainWrite{g.cells[i].Cell, bytes.Clone(c.known.version()), bytes.Clone(c.frame.version())})
		}
	}
	if len(writes) == 0 {
		return
	}
	b := &takeBack{charge: writes}
	for _, t := range g.tasks {
		if earlier, is := t.done.(*takeBack); is && t.ran && earlier.gaveBack {
			earlier.attempt = writes
		} else if t.ran && t.admission != nil {
			b.tag = t.tag
			b.admissions = append(b.admissions, t.admission)
		}
	}
	if len(b.admissions) > 0 {
		s.stamps.rename()
		s.addTakeBack(b)
	}
}

// takeBackStored is for a task that was stored, but whose caller gets an error after all.
func (s *Store) takeBackStored(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addTakeBack(&takeBack{task: task{tag: t.tag}, admissions: []*persist.Admission{t.admission}})
	s.inbox.signal()
}

func (s *Store) addTakeBack(b *takeBack) {
	if s.owed.Load() >= maxTakeBacks {
		s.logChargesStay(len(b.admissions))
		return
	}
	b.ctx = context.Background()
	b.maintains = true
	b.needs = func(*task) error { return s.needTakeBack(b) }
	b.run = func(*task) { s.runTakeBack(b) }
	b.done = b
	b.hashSlot = slotOf(string(b.tag))
	b.deadline = time.Now().Add(time.Duration(takeBackWithin))
	s.takeBacks = append(s.takeBacks, b)
	s.owed.Add(int64(len(b.admissions)))
}

// queueTakeBacks puts those that are due first, so that a caller's retry is not denied by its own charge.
func (s *Store) queueTakeBacks() {
	var due []*task
	s.takeBacks = slices.DeleteFunc(s.takeBacks, func(b *takeBack) bool {
		if b.queued {
			return false
		}
		if b.finished || b.failures == maxTakeBackAttempts || s.roundAt.After(b.deadline) {
			if !b.finished {
				s.logChargesStay(len(b.admissions))
			}
			s.owed.Add(-int64(len(b.admissions)))
			return true
		}
		b.queued = !s.roundAt.Before(b.due) && s.takesChanges(b.hashSlot)
		if b.queued {
			due = append(due, &b.task)
		}
		return false
	})
	s.queue = slices.Insert(s.queue, 0, due...)
}

func (s *Store) takesChanges(hashSlot uint16) bool {
	m := s.checked.Load().ownerOf(hashSlot)
	return s.outage() == nil && m != nil && s.refusal(m) == nil
}

func (s *Store) needTakeBack(b *takeBack) error {
	var cells []persist.Cell
	for _, w := range slices.Concat(b.charge, b.attempt) {
		cells = append(cells, w.cell)
	}
	for _, a := range b.admissions {
		for _, h := range a.Holds {
			cells = append(cells, h.Cell)
		}
	}
	// A meter is dropped, or placed anew, only once none of its use is left.
	cells = slices.DeleteFunc(cells, func(c persist.Cell) bool { return c.Meter > 0 && !s.layout.isUnder(c, b.tag) })
	err := s.needAll(&b.task, cells)
	for _, a := range b.admissions {
		if err == nil && a.ID != "" {
			err = s.needReceipt(&b.task, a.ID)
		}
	}
	return err
}

func (s *Store) runTakeBack(b *takeBack) {
	stored := len(b.charge) == 0 || slices.ContainsFunc(b.charge, b.wasWritten)
	// While its keys are as it found them, an earlier attempt and this one cannot both be stored.
	b.gaveBack = stored && b.areUnchanged(b.attempt)
	if b.gaveBack {
		for _, a := range b.admissions {
			s.replica.TakeBack(a)
		}
	} else if !stored && b.areUnchanged(b.charge) {
		b.cell(b.charge[0].cell).touched = true
	}
}

func (b *takeBack) wasWritten(w uncertainWrite) bool {
	c := b.cell(w.cell)
	return c != nil && len(w.written) > 0 && c.log.has(w.written)
}

func (b *takeBack) areUnchanged(writes []uncertainWrite) bool {
	return !slices.ContainsFunc(writes, func(w uncertainWrite) bool {
		c := b.cell(w.cell)
		return c == nil || !bytes.Equal(c.log.version(), w.before)
	})
}

// awaitTakeBacks is for a process that is about to exit, and so cannot wait for
// replicas to catch up. They get the write that gives a charge back after the
// charge itself, so a failover in between can only leave the charge in place.
func (s *Store) awaitTakeBacks() {
	s.sendsWhileBehind.Store(true)
	defer s.sendsWhileBehind.Store(false)
	for deadline := time.Now().Add(takeBackBeforeExit); s.owed.Load() > 0 && time.Now().Before(deadline); {
		s.inbox.signal()
		time.Sleep(firstTakeBackPause)
	}
	if owed := s.owed.Load(); owed > 0 {
		s.logChargesStay(int(owed))
	}
}

func (s *Store) logChargesStay(calls int) {
	s.log.Warn("calls that ended in an error may stay charged", "calls", calls, "store", s.location)
}
