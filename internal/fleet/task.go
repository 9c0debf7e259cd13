package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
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
	admission *persist.Admission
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

// do returns once every task has its answer, or its err. It returns the first of those.
func (s *Store) do(tasks ...*task) error {
	var done sync.WaitGroup
	done.Add(len(tasks))
	for _, t := range tasks {
		t.done = &done
	}
	if !s.inbox.put(tasks) {
		fail(tasks, errClosed)
	}
	done.Wait()
	for _, t := range tasks {
		if t.err != nil {
			return t.err
		}
	}
	return nil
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

// cell returns nil for one that the task does not need.
func (t *task) cell(id persist.Cell) *cached {
	if i := slices.IndexFunc(t.cells, func(c *cached) bool { return c.Cell == id }); i >= 0 {
		return t.cells[i]
	}
	return nil
}

func (s *Store) needAll(t *task, ids []persist.Cell) error {
	for _, id := range ids {
		if err := s.need(t, id); err != nil {
			return err
		}
	}
	return nil
}
