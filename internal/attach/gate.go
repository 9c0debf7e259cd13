package attach

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/wire"
)

// servedLimiter is what a server's ports ask of their limiter.
type servedLimiter interface {
	admin.Service
	TakeJoint(context.Context, engine.Joint) ([]engine.Decision, error)
	StopWaiting()
	Close() error
}

// A target is where a server's calls go, from one change of hands to the next.
type target struct {
	servedLimiter
	// node is nil if the calls go to another process.
	node  *node.Node
	close func() error
	// calls is held for reading by each call, and for good by pause.
	calls sync.RWMutex
	// paused ends when pause begins, and replaced is closed once there is a next target.
	paused   context.Context
	setPause func()
	replaced chan struct{}

	mu       sync.Mutex
	recalled []*recalled
}

func newTarget(limiter servedLimiter) *target {
	t := &target{servedLimiter: limiter, close: sync.OnceValue(limiter.Close), replaced: make(chan struct{})}
	t.paused, t.setPause = context.WithCancel(context.Background())
	return t
}

func localTarget(n *node.Node) *target {
	t := newTarget(n)
	t.node = n
	return t
}

func (t *target) leave() { t.calls.RUnlock() }

// recalled is a request that was taken out of its line by a pause.
type recalled struct {
	arrival int64
	// next brings a target that has been entered for it. placed is closed once it is in line there, or answered.
	next   chan *target
	placed chan struct{}
}

// gate lets a server change its target between calls.
type gate struct {
	wire.Forwarder
	current atomic.Pointer[target]
	// arrivals numbers the requests that may wait.
	arrivals atomic.Int64
}

func (g *gate) open(first *target) {
	g.Forwarder = g.forward
	g.current.Store(first)
}

// enter waits out any pause. The caller must leave the target.
func (g *gate) enter(ctx context.Context) (*target, error) {
	for {
		t := g.current.Load()
		if t.calls.TryRLock() {
			return t, nil
		}
		select {
		case <-t.replaced:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// pause returns once no call is under way on the node, and none can begin.
func (g *gate) pause() {
	t := g.current.Load()
	t.setPause()
	t.node.RecallWaiters()
	t.calls.Lock()
}

// resume ends a pause. First the waiters get in line at next, one by one in their old order.
func (g *gate) resume(next *target) (waiters int) {
	last := g.current.Load()
	slices.SortFunc(last.recalled, func(a, b *recalled) int { return cmp.Compare(a.arrival, b.arrival) })
	for _, w := range last.recalled {
		next.calls.RLock()
		w.next <- next
		<-w.placed
	}
	g.current.Store(next)
	close(last.replaced)
	return len(last.recalled)
}

// Take keeps a request's place in line, and its deadline, through any number of pauses.
func (g *gate) Take(ctx context.Context, req engine.Request) (engine.Decision, error) {
	if !req.MayWait() {
		return through(ctx, g, servedLimiter.Take, req)
	}
	t, err := g.enter(ctx)
	if err != nil {
		return engine.Decision{}, err
	}
	arrival, began := g.arrivals.Add(1), time.Now()
	d, err := t.Take(ctx, req)
	for errors.Is(err, engine.ErrWaitStopped) && t.paused.Err() != nil {
		w := t.recall(arrival)
		t.leave()
		t = <-w.next
		again := req
		again.WaitedBefore += engine.Duration(time.Since(began))
		d, err = w.takeAgain(ctx, t, again)
	}
	t.leave()
	return d, err
}

func (t *target) recall(arrival int64) *recalled {
	w := &recalled{arrival: arrival, next: make(chan *target), placed: make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recalled = append(t.recalled, w)
	return w
}

func (w *recalled) takeAgain(ctx context.Context, t *target, req engine.Request) (engine.Decision, error) {
	place := sync.OnceFunc(func() { close(w.placed) })
	defer place()
	tell := req.OnWait
	req.OnWait = func(waiting engine.Waiting) {
		place()
		if tell != nil {
			tell(waiting)
		}
	}
	d, err := t.Take(ctx, req)
	d.Waited = max(d.Waited, req.WaitedBefore) // it may not have to wait again
	return d, err
}
