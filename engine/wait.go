package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/nudge"
)

// A request that may wait is tried like any other. If it does not fit, it takes
// a place in the line of each key that has no room for it (line.go), and is
// tried again whenever that may have changed (waitlist.go).

// Waiting tells why a request has to wait.
type Waiting struct {
	// Limit is the one that its denial names.
	Limit string `json:"limit"`
	// Ahead is the number of requests before it in the longest of its lines.
	Ahead int64 `json:"ahead"`
	// AtMost is how long it may wait.
	AtMost Duration `json:"at_most_ms"`
}

// Waiter is a request that may wait, from its first try to its answer.
type Waiter struct {
	request Request
	// arrival orders the waiters of a line. until ends the request's own Wait.
	arrival      int64
	since, until Time
	// absent is set if the caller is expected back, and nothing is to be admitted meanwhile.
	absent bool
	// turn is signalled when the waiter is answered or, on a replica, is to be tried again.
	turn chan struct{}
	// answered, if set, is called in place of that signal.
	answered func(Decision, error)

	// trying lets one try be made at a time, and guards the fields below. It is taken before any shard.
	trying sync.Mutex
	places []*linePlace
	// waitedFor is the limit that it last waited for, and empty if it never has.
	waitedFor string
	// moves counts the times that it found another key full than before.
	moves  int
	answer *answer

	// appointment is its next try, and belongs to the waitlist.
	appointment
}

// answer is how a waiter's last try ended.
type answer struct {
	decision  Decision
	err       error
	end       persist.Position
	admission *persist.Admission
}

// MayWait reports whether the request asks to wait for room.
func (r *Request) MayWait() bool { return r.Wait > 0 || r.LimitsWait }

func (e *Engine) newWaiter(req *Request) *Waiter {
	since := e.Now() - Time(req.WaitedBefore)
	return &Waiter{request: req.copied(), since: since, until: since.Add(req.Wait), turn: make(chan struct{}, 1)}
}

// copied shares no memory with r, since keeping any would move every caller's Attrs to the heap.
// It leaves out Unclear and OnWait, which no try looks at.
func (r *Request) copied() Request {
	own := Request{
		Policy: strings.Clone(r.Policy), Attrs: make(Attrs, len(r.Attrs)), Cost: r.Cost, Costs: make(Costs, len(r.Costs)),
		ID: strings.Clone(r.ID), Lease: r.Lease, Note: strings.Clone(r.Note), Wait: r.Wait, LimitsWait: r.LimitsWait,
		SlotsOnly: r.SlotsOnly, WithRooms: r.WithRooms, WithTrace: r.WithTrace,
	}
	for i, a := range r.Attrs {
		own.Attrs[i] = Attr{strings.Clone(a.Name), strings.Clone(a.Value)}
	}
	for name, n := range r.Costs {
		own.Costs[strings.Clone(name)] = n
	}
	return own
}

func (e *Engine) takeWaiting(ctx context.Context, req *Request) (Decision, error) {
	w := e.newWaiter(req)
	if waiting := e.arrive(w); waiting != nil && req.OnWait != nil {
		req.OnWait(*waiting)
	}
	select {
	case <-w.turn:
	case <-ctx.Done():
		e.dismiss(w, ctx.Err())
		e.serveWaiters()
	}
	a := w.answer
	err := cmp.Or(a.err, e.wait(ctx, a.end))
	if a.admission != nil {
		err = cmp.Or(err, ctx.Err())
	}
	if err == nil {
		return a.decision, nil
	}
	if a.admission != nil {
		e.takeBack(a.admission)
	}
	return Decision{}, err
}

// Simulate is Take for an engine without a journal whose clock is a [ManualClock].
// It never blocks. A request that waits is answered later, from within the
// call or the alarm that ends its wait.
func (e Host) Simulate(req Request, answered func(Decision, error)) {
	w := e.newWaiter(&req)
	w.answered = answered
	e.arrive(w)
}

// arrive makes a waiter's first try, and returns nil unless it has to wait.
func (e *Engine) arrive(w *Waiter) *Waiting {
	absent := e.waitlist.takeOver(w)
	waiting := e.try(w)
	if absent != nil {
		e.dismiss(absent, nil)
	}
	if e.waitlist.lines.Load() > 0 {
		e.serveWaiters()
	}
	return waiting
}

// try answers a waiter, or returns why it waits on. The caller must serve the waiters that it wakes.
func (e *Engine) try(w *Waiter) *Waiting {
	w.trying.Lock()
	if w.answer != nil {
		w.trying.Unlock()
		return nil
	}
	c := e.begin()
	c.waiter = w
	a := answer{err: e.ready(context.Background())}
	if a.err == nil {
		a.end, a.err = c.take(&w.request, &a.decision)
		a.admission = c.admission()
	}
	c.wokeWaiters = false
	c.end()
	if a.err == nil && a.decision.WouldWait != nil {
		w.trying.Unlock()
		return a.decision.WouldWait
	}
	e.conclude(w, a)
	return nil
}

// dismiss answers a waiter with an error, unless it has its answer.
func (e *Engine) dismiss(w *Waiter, err error) {
	w.trying.Lock()
	if w.answer != nil {
		w.trying.Unlock()
		return
	}
	e.conclude(w, answer{err: err})
}

// conclude needs w.trying, and gives it up.
func (e *Engine) conclude(w *Waiter, a answer) {
	if a.err != nil {
		a.decision = Decision{}
		isExpectedBack := w.request.ID != "" || e.waitlist.recalled.Load()
		if isExpectedBack && errors.Is(a.err, ErrWaitStopped) {
			e.keepPlaces(w)
		}
	}
	e.leaveLines(w)
	w.answer = &a
	w.trying.Unlock()
	if w.answered != nil {
		w.answered(a.decision, a.err)
	} else {
		nudge.Send(w.turn)
	}
}

// Await is Take on a replica, for a request that may wait. try must make the call
// through [Replica.Admit], with the waiter that it is given.
func (r *Replica) Await(ctx context.Context, req *Request, try func(*Waiter) (Decision, error)) (Decision, error) {
	w := r.newWaiter(req)
	defer r.serveWaiters()
	defer r.dismiss(w, nil)
	for first := true; ; first = false {
		d, err := try(w)
		if first {
			d.Waited = 0 // it can only have waited on a stale cache
		}
		if err != nil || d.WouldWait == nil {
			return d, err
		}
		if first && req.OnWait != nil {
			req.OnWait(*d.WouldWait)
		}
		select {
		case <-w.turn:
		case <-ctx.Done():
			return Decision{}, ctx.Err()
		}
	}
}
