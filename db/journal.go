package db

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/nudge"
)

const (
	// With this much pending, callers wait for the disk even under Options.Sync.
	backlogToWait = 4 << 20
	// Callers that give up waiting could still pile up more, so with this much
	// pending, changes are refused.
	backlogToRefuse = 64 << 20
)

var errBacklog = engine.Errorf(engine.ErrUnavailable, "the disk is not keeping up with the database; nothing is admitted until it does")

// A group is the callers that wait for one commit.
type group struct {
	end  persist.Position
	done chan struct{}
	err  error
	// waiters is done once all of them are running again.
	waiters sync.WaitGroup
	// size counts them. behind counts those who waited for the next commit when this one ended.
	size, behind int
	// full is closed when size reaches wanted.
	wanted int
	full   chan struct{}
}

func newGroup() *group { return &group{done: make(chan struct{})} }

// journal is the [persist.Journal]: the queue between callers and the writer.
type journal struct {
	answerEarly bool
	// wake tells the writer that there is work, hurry that it must not wait
	// for the sync interval.
	wake, hurry chan struct{}

	end, durable atomic.Uint64
	refusal      atomic.Pointer[error]

	mu      sync.Mutex
	pending []byte
	// next will wait for what is pending, and committing for the commit under way.
	next, committing *group
	failure          error
	closed           bool
}

func newJournal(end persist.Position, answerEarly bool) *journal {
	j := &journal{answerEarly: answerEarly, wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), next: newGroup()}
	j.end.Store(uint64(end))
	j.durable.Store(uint64(end))
	return j
}

func (j *journal) Append(record []byte) persist.Position {
	if len(record) == 0 {
		return persist.Position(j.end.Load())
	}
	j.mu.Lock()
	first := len(j.pending) == 0
	j.pending = append(j.pending, record...)
	end := j.end.Add(uint64(len(record)))
	if len(j.pending) > backlogToRefuse {
		j.updateRefusal()
	}
	j.mu.Unlock()
	if first {
		nudge.Send(j.wake)
	}
	return persist.Position(end)
}

func (j *journal) Wait(ctx context.Context, end persist.Position) error {
	if j.answerEarly && uint64(end) < j.durable.Load()+backlogToWait && j.Err() == nil {
		return nil
	}
	return j.waitForDisk(ctx, end)
}

func (j *journal) waitForDisk(ctx context.Context, end persist.Position) error {
	g, err := j.join(end)
	if g == nil {
		return err
	}
	defer g.waiters.Done()
	if ctx.Done() == nil {
		<-g.done // cheaper than a select
		return g.err
	}
	select {
	case <-g.done:
		return g.err
	case <-ctx.Done():
		return cannot("wait for", "the disk", ctx.Err())
	}
}

// join returns the group that will store the stream up to end, unless the
// answer is known already.
func (j *journal) join(end persist.Position) (*group, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	g := j.next
	switch {
	case uint64(end) <= j.durable.Load():
		return nil, nil
	case j.failure != nil:
		return nil, j.failure
	case j.committing != nil && end <= j.committing.end:
		g = j.committing
	case j.answerEarly:
		nudge.Send(j.hurry)
	}
	g.waiters.Add(1)
	g.size++
	if g.size == g.wanted {
		close(g.full)
	}
	return g, nil
}

// awaitCallers waits until the next commit has n callers, and returns how many it lacked before and after.
func (j *journal) awaitCallers(n int, patience time.Duration) (before, after int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	g := j.next
	before = n - g.size
	if before <= 0 {
		return 0, 0
	}
	g.wanted = n
	g.full = make(chan struct{})
	j.mu.Unlock()
	select {
	case <-g.full:
	case <-time.After(patience):
	}
	j.mu.Lock()
	return before, n - g.size
}

func (j *journal) Err() error {
	if err := j.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// updateRefusal needs the lock.
func (j *journal) updateRefusal() {
	switch {
	case j.closed:
		j.refusal.Store(&errClosed)
	case j.failure != nil:
		failure := j.failure
		j.refusal.Store(&failure)
	case len(j.pending) > backlogToRefuse:
		j.refusal.Store(&errBacklog)
	case j.refusal.Load() != nil:
		j.refusal.Store(nil)
	}
}

// take starts a commit. It returns unstored, which an earlier commit failed to
// store, followed by what is pending. An empty unstored lends its capacity.
func (j *journal) take(unstored []byte) []byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(unstored) == 0 {
		unstored, j.pending = j.pending, unstored
	} else {
		unstored = append(unstored, j.pending...)
		j.pending = j.pending[:0]
	}
	j.committing = j.next
	j.next = newGroup()
	j.committing.end = persist.Position(j.end.Load())
	j.updateRefusal()
	return unstored
}

// finish ends the commit that take started, and answers those who wait for it.
func (j *journal) finish(err error) *group {
	j.mu.Lock()
	g := j.committing
	g.behind = j.next.size
	j.committing = nil
	if err == nil {
		j.durable.Store(uint64(g.end))
	}
	j.setFailure(err)
	j.mu.Unlock()
	g.err = err
	close(g.done)
	return g
}

// setFailure needs the lock. Nobody is left waiting while the store fails.
func (j *journal) setFailure(err error) {
	j.failure = err
	j.updateRefusal()
	if err != nil {
		j.next.err = err
		close(j.next.done)
		j.next = newGroup()
	}
}

// refuseChanges comes before the last commit, and shut after it.
func (j *journal) refuseChanges() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	j.updateRefusal()
}

func (j *journal) shut() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.setFailure(errClosed)
}

func (j *journal) hasUnstored() bool { return j.end.Load() != j.durable.Load() }
