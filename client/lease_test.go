package client_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

// pacer runs a lease's renewals one at a time, on the limiter's clock.
type pacer struct {
	t     *testing.T
	clock *engine.ManualClock
	waits chan time.Duration
	ticks chan time.Time
	next  time.Duration
	told  []string
}

func newPacer(t *testing.T, clock *engine.ManualClock) (*pacer, client.HoldOptions) {
	p := &pacer{t: t, clock: clock, waits: make(chan time.Duration, 1), ticks: make(chan time.Time)}
	return p, client.HoldOptions{
		Lost:     func(cause error) { p.told = append(p.told, "lost: "+string(engine.AsError(cause).Fault)) },
		Regained: func() { p.told = append(p.told, "regained") },
	}.PacedBy(func(d time.Duration) <-chan time.Time { p.waits <- d; return p.ticks })
}

func hold(ctx context.Context, t *testing.T, limiter engine.Limiter, clock *engine.ManualClock, req engine.Request) (*client.Lease, *pacer) {
	p, options := newPacer(t, clock)
	lease, _, err := client.Hold(ctx, limiter, req, options)
	if lease == nil {
		t.Fatalf("no lease: %v", err)
	}
	p.next = <-p.waits
	return lease, p
}

func (p *pacer) renewals(n int, told ...string) {
	p.t.Helper()
	p.told = nil
	for range n {
		p.clock.Advance(engine.Duration(p.next))
		p.ticks <- time.Time{}
		p.next = <-p.waits
	}
	if !slices.Equal(p.told, told) {
		p.t.Errorf("told %q, want %q", p.told, told)
	}
}

var clone = request("clone", "client=a")

func TestALeaseIsHeldUntilItIsClosed(t *testing.T) {
	n, clock := newNode()
	ctx, cancel := context.WithCancel(t.Context())
	lease, p := hold(ctx, t, connect(t, n, sound), clock, clone)
	cancel()
	p.renewals(20)
	if held := must.Get(n.Peek(t.Context(), clone)).Limits[0].Leases; len(held) != 1 || held[0].ExpiresIn != client.ShortLease {
		t.Errorf("held: %+v", held)
	}
	if err := errors.Join(lease.Close(), lease.Close()); err != nil || used(t, n, clone) != 0 {
		t.Errorf("after Close: %v, with %d held", err, used(t, n, clone))
	}
}

func TestALostLeaseIsTakenAgainOnceThereIsRoom(t *testing.T) {
	n, clock := newNode()
	lease, p := hold(t.Context(), t, n, clock, clone)
	clock.Advance(client.ShortLease) // as when the holder was suspended
	rival := must.Get(n.Take(t.Context(), clone))
	p.renewals(3, "lost: not_found")
	must.Get(n.Release(t.Context(), rival.ID))
	p.renewals(5, "regained")
	if used(t, n, clone) != 1 || lease.Close() != nil || used(t, n, clone) != 0 {
		t.Error("the new lease was not held and then released")
	}
}

func TestAnOutageIsALossOnlyOnceTheLeaseHasRunOut(t *testing.T) {
	n, clock := newNode()
	var down atomic.Bool
	lease, p := hold(t.Context(), t, connect(t, n, func(w http.ResponseWriter, r *http.Request, sluice http.Handler) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		sound(w, r, sluice)
	}), clock, clone)
	defer lease.Close()
	down.Store(true)
	p.renewals(1)
	down.Store(false)
	p.renewals(1)
	down.Store(true)
	p.renewals(2)
	p.renewals(4, "lost: unavailable")
	down.Store(false)
	p.renewals(1, "regained")
}

func TestNoSlotMeansNoLease(t *testing.T) {
	n, _ := newNode()
	must.Get(n.Take(t.Context(), clone))
	for req, allowed := range map[*engine.Request]bool{&clone: false, new(request("usage", "agent=ann")): true} {
		lease, d, err := client.Hold(t.Context(), n, *req, client.HoldOptions{})
		if lease != nil || lease.Close() != nil || err != nil || d.Allowed != allowed {
			t.Errorf("%s: %v, %+v, %v", req.Policy, lease, d, err)
		}
	}
}

func TestGivingUpDuringTheTakeLeavesNoSlotBehind(t *testing.T) {
	n, _ := newNode()
	ctx, giveUp := context.WithCancel(t.Context())
	limiter := connect(t, n, func(w http.ResponseWriter, r *http.Request, sluice http.Handler) {
		sound(w, r, sluice)
		giveUp() // the answer is still in the server's buffer
	})
	lease, _, err := client.Hold(ctx, limiter, clone, client.HoldOptions{})
	if lease != nil || !errors.Is(err, context.Canceled) || used(t, n, clone) != 0 {
		t.Errorf("got %v and %v, with %d held", lease, err, used(t, n, clone))
	}
}

// admittedLate gives a request its slot just as its wait is given up. Like a client, it makes no call whose context has ended.
type admittedLate struct {
	engine.Limiter
	giveUp func()
}

func (l admittedLate) Take(ctx context.Context, req engine.Request) (engine.Decision, error) {
	req.OnWait(engine.Waiting{})
	l.giveUp()
	<-ctx.Done()
	return l.Limiter.Take(context.WithoutCancel(ctx), req)
}

func (l admittedLate) Release(ctx context.Context, id string) (bool, error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	return l.Limiter.Release(ctx, id)
}

func TestGivingUpAsAWaitEndsLeavesNoSlotBehind(t *testing.T) {
	n, _ := newNode()
	ctx, giveUp := context.WithCancel(t.Context())
	req := clone
	req.Wait = engine.Hour
	_, _, err := client.Hold(ctx, admittedLate{n, giveUp}, req, client.HoldOptions{})
	if !errors.Is(err, context.Canceled) || used(t, n, clone) != 0 {
		t.Errorf("got %v, with %d held", err, used(t, n, clone))
	}
}
