package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/wire"
)

const (
	// ShortLease is what [Hold] asks for when the request names no lease. It is
	// how long a slot outlives a holder that was killed.
	ShortLease = 10 * engine.Second

	// A lease survives two failed renewals in a row.
	renewalsPerLease = 3
	leaseCallTimeout = 5 * time.Second
	// answerGrace is how long a take that was given up still waits for its answer.
	answerGrace = time.Second
)

// HoldOptions tune [Hold]. The zero value is ready to use. The functions are
// called from the goroutine that renews, so they must not call [Lease.Close].
type HoldOptions struct {
	// Lost is told why the slots are no longer held: the lease ended or was
	// revoked, or the limiter has not answered for as long as the lease lasts.
	Lost func(cause error)
	// Regained is told when slots are held again after a loss.
	Regained func()

	// after lets tests pace the renewals.
	after func(time.Duration) <-chan time.Time
}

// Lease keeps a request's slots until it is closed. A nil Lease holds nothing,
// and may be closed too.
type Lease struct {
	limiter  engine.Limiter
	request  engine.Request
	hasSlots bool
	options  HoldOptions

	// Only the renewing goroutine touches these until it is done.
	id       string // empty once the lease is known to have ended
	retaken  bool   // id no longer names the request that was first admitted
	lasts    engine.Duration
	failures int
	lost     bool

	stop, done chan struct{}
	ctx        context.Context
	closing    sync.Once
	closeErr   error
}

// Hold takes req and, if that holds slots, renews them until the lease is
// closed. A lost lease is taken again as soon as there is room, which charges
// no other limit. The lease is nil when the request is denied or takes no slot.
//
// ctx bounds only the first take. If it ends meanwhile, a request that waits for
// room leaves its line. For any other, Hold waits up to a second more for the
// answer, so that it can release what was admitted.
func Hold(ctx context.Context, limiter engine.Limiter, req engine.Request, options HoldOptions) (*Lease, engine.Decision, error) {
	req.Lease = cmp.Or(req.Lease, ShortLease)
	decision, err := takeOrRelease(ctx, limiter, req)
	if err != nil || !decision.Allowed || decision.Lease == 0 {
		return nil, decision, err
	}
	return keepAlive(ctx, limiter, req, &decision, options), decision, nil
}

// keepAlive starts to renew an admitted request's slots or, if it has none, its id.
func keepAlive(ctx context.Context, limiter engine.Limiter, req engine.Request, d *engine.Decision, options HoldOptions) *Lease {
	if options.after == nil {
		options.after = time.After
	}
	l := &Lease{
		limiter: limiter, request: req, hasSlots: d.Lease > 0, options: options,
		id: d.ID, lasts: cmp.Or(d.Lease, engine.IDLifetime),
		stop: make(chan struct{}), done: make(chan struct{}), ctx: context.WithoutCancel(ctx),
	}
	go l.keep()
	return l
}

// takeOrRelease leaves no slot or estimate behind when ctx ends before the answer comes.
func takeOrRelease(ctx context.Context, limiter engine.Limiter, req engine.Request) (engine.Decision, error) {
	if ctx.Done() == nil || ctx.Err() != nil {
		return limiter.Take(ctx, req)
	}
	call, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(answerGrace, cancel) })()
	whileWanted, done := wire.EndWaitWith(call, ctx, &req)
	defer done()
	decision, err := limiter.Take(whileWanted, req)
	if ctx.Err() == nil {
		return decision, err
	}
	// A replayed request is an earlier caller's. If these calls fail, what it holds runs out.
	switch ours := err == nil && decision.Allowed && !decision.Replayed; {
	case ours && decision.ID != "" && len(req.Costs) > 0:
		_, _ = limiter.Settle(call, engine.Settlement{ID: decision.ID, Costs: zeroed(req.Costs)})
	case ours && decision.Lease > 0:
		_, _ = limiter.Release(call, decision.ID)
	}
	return engine.Decision{}, &brokenCall{"gave up waiting for the limiter: " + ctx.Err().Error(), ctx.Err(), true}
}

func zeroed(costs engine.Costs) engine.Costs {
	zeros := make(engine.Costs, len(costs))
	for name := range costs {
		zeros[name] = 0
	}
	return zeros
}

// Close releases the slots. If that fails they come free when the lease runs out.
func (l *Lease) Close() error {
	if l == nil {
		return nil
	}
	l.closing.Do(func() {
		l.stopRenewing()
		l.closeErr = l.release()
	})
	return l.closeErr
}

// stopRenewing lets a call that is under way finish: it may be taking a new lease.
func (l *Lease) stopRenewing() {
	close(l.stop)
	<-l.done
}

func (l *Lease) release() error {
	if l.id == "" || !l.hasSlots {
		return nil
	}
	ctx, cancel := context.WithTimeout(l.ctx, leaseCallTimeout)
	defer cancel()
	_, err := l.limiter.Release(ctx, l.id)
	return err
}

func (l *Lease) keep() {
	defer close(l.done)
	for {
		select {
		case <-l.stop:
			return
		case <-l.options.after(time.Duration(l.lasts / renewalsPerLease)):
		}
		call, cancel := context.WithTimeout(l.ctx, leaseCallTimeout)
		if l.id != "" {
			l.renew(call)
		}
		held := l.id != "" || l.hasSlots && l.retake(call)
		cancel()
		if !held {
			return
		}
	}
}

func (l *Lease) renew(ctx context.Context) {
	lasts, err := l.limiter.Renew(ctx, l.id)
	switch {
	case err == nil:
		l.holds(l.id, lasts)
	case errors.Is(err, engine.ErrNotFound):
		l.id = ""
		l.loses(err)
	default:
		l.failures++
		if l.failures >= renewalsPerLease {
			l.loses(err)
		}
	}
}

// retake reports false when the policy no longer has slots to hold.
func (l *Lease) retake(ctx context.Context) bool {
	l.retaken = true
	req := l.request
	req.SlotsOnly = true
	req.Wait, req.LimitsWait = 0, false // Close must not have to wait
	decision, err := l.limiter.Take(ctx, req)
	if err != nil || !decision.Allowed {
		return true
	}
	if decision.Lease == 0 {
		return false
	}
	l.holds(decision.ID, decision.Lease)
	return true
}

func (l *Lease) holds(id string, lasts engine.Duration) {
	if l.lost && l.options.Regained != nil {
		l.options.Regained()
	}
	l.id = id
	l.failures = 0
	l.lost = false
	if lasts > 0 {
		l.lasts = lasts
	}
}

func (l *Lease) loses(cause error) {
	if !l.lost && l.options.Lost != nil {
		l.options.Lost(cause)
	}
	l.lost = true
}
