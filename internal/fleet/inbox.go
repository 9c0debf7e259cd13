package fleet

import (
	"sync"

	"github.com/sluice/sluice/internal/nudge"
)

// inbox has a lock of its own, so that callers never wait for a round to be decided.
type inbox struct {
	mu     sync.Mutex
	tasks  []*task
	closed bool
	// wake tells a sender to look for work.
	wake chan struct{}
}

func (in *inbox) put(tasks []*task) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.closed {
		in.tasks = append(in.tasks, tasks...)
		in.signal()
	}
	return !in.closed
}

func (in *inbox) signal() { nudge.Send(in.wake) }

// moveTo appends the new tasks to a queue.
func (in *inbox) moveTo(queue []*task) (_ []*task, closed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	queue = append(queue, in.tasks...)
	clear(in.tasks)
	in.tasks = in.tasks[:0]
	return queue, in.closed
}

func (in *inbox) isClosed() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.closed
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.signal()
}
