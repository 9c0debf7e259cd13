package traffic

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// A Player makes recorded calls again, on a virtual clock. Previews and replay both use it.
//
// It must be given each call at the time that the call would have had if nobody
// had waited; see [Arrivals]. If a take waits here, the calls that follow it up are made that much later.
type Player struct {
	engine.Host
	Clock engine.ManualClock
	// epoch is the clock's reading at the start of Unix time.
	epoch engine.Time
	// delayed has the takes that wait or have waited, by the ids that they came with.
	delayed map[string]*delay
	waiting int
}

type delay struct {
	// by is zero until the take is admitted. Meanwhile its follow-ups are held back.
	by       engine.Duration
	heldBack []followUp
	// forget stops the alarm that would drop this.
	forget func()
}

type followUp struct {
	at   engine.Time
	play func()
}

// NewPlayer returns a player whose engine has these options, and its clock.
func NewPlayer(o engine.Options) (*Player, error) {
	p := &Player{delayed: map[string]*delay{}}
	p.epoch = p.Clock.Now()
	o.Clock = &p.Clock
	o.Wall = func() time.Time { return time.Unix(0, int64(p.Now().Sub(p.epoch))) }
	e, err := engine.New(o)
	p.Host = e.Host()
	return p, err
}

// AdvanceTo moves the clock to a date, unless it is past that.
func (p *Player) AdvanceTo(unixNanos int64) {
	p.Clock.Advance(p.epoch.Add(engine.Duration(unixNanos)).Sub(p.Now()))
}

// Finish lets time pass until every take has its answer.
func (p *Player) Finish() {
	for step := engine.Second; p.waiting > 0; step = min(2*step, engine.Day) {
		p.Clock.Advance(step)
	}
}

// Play makes a take, and calls answered at once or when its wait is over.
func (p *Player) Play(ctx context.Context, req *engine.Request, answered func(engine.Decision, error)) {
	if !req.MayWait() {
		answered(p.Take(ctx, *req))
		return
	}
	id, own := req.ID, new(delay)
	if id != "" && p.delayed[id] == nil {
		p.delayed[id] = own
	}
	p.waiting++
	p.Simulate(*req, func(d engine.Decision, err error) {
		p.waiting--
		if p.delayed[id] == own {
			p.endDelay(id, own, &d)
		}
		answered(d, err)
	})
}

func (p *Player) endDelay(id string, own *delay, d *engine.Decision) {
	if !d.Allowed || d.Waited == 0 && own.heldBack == nil {
		delete(p.delayed, id)
		return
	}
	own.by = max(d.Waited, 1)
	for _, f := range own.heldBack {
		p.Clock.At(f.at.Add(own.by), f.play)
	}
	own.heldBack = nil
	p.remember(id, own, max(d.Lease, engine.IDLifetime))
}

func (p *Player) remember(id string, own *delay, lasts engine.Duration) {
	own.forget = p.Clock.At(p.Now().Add(lasts), func() { delete(p.delayed, id) })
}

// FollowUp repeats a recorded call about an earlier take, now or as much later as
// that has waited. Only a settlement needs more of s than its ID. It is no error if
// the take was denied this time, precedes the recording, or has been settled by a [Guesser].
func (p *Player) FollowUp(ctx context.Context, action admin.Action, s engine.Settlement, done func(engine.Recorded, error)) {
	own := p.delayed[s.ID]
	if own == nil {
		done(p.followUpNow(ctx, action, s))
		return
	}
	s.Costs = maps.Clone(s.Costs) // the caller may reuse it
	play := func() { done(p.followUpNow(ctx, action, s)) }
	if own.by == 0 {
		own.heldBack = append(own.heldBack, followUp{p.Now(), play})
	} else {
		p.Clock.At(p.Now().Add(own.by), play)
	}
}

func (p *Player) followUpNow(ctx context.Context, action admin.Action, s engine.Settlement) (out engine.Recorded, err error) {
	lasts := engine.IDLifetime
	switch action {
	case admin.ActionSettle:
		out, err = p.Settle(ctx, s)
	case admin.ActionRenew:
		lasts, err = p.Renew(ctx, s.ID)
	case admin.ActionRelease:
		_, err = p.Release(ctx, s.ID)
	case admin.ActionRefund:
		_, err = p.Refund(ctx, s.ID)
	}
	if own := p.delayed[s.ID]; own != nil && own.by > 0 {
		own.forget()
		if action == admin.ActionRenew && err == nil {
			p.remember(s.ID, own, max(lasts, engine.IDLifetime))
		} else {
			delete(p.delayed, s.ID)
		}
	}
	if errors.Is(err, engine.ErrNotFound) || errors.Is(err, engine.ErrConflict) {
		return out, nil
	}
	return out, err
}

// Arrivals takes the waits out of a recording, which has each call at the time of its answer.
type Arrivals struct {
	// waited is by id. An id that is never ended leaves with the older half.
	waited, older map[string]engine.Duration
}

const mostWaitsRemembered = 100_000

// Earlier returns how much earlier a call would have come if its take had not waited.
// It must see the calls in order. waited is that of a take's decision.
func (a *Arrivals) Earlier(action admin.Action, id string, waited engine.Duration) engine.Duration {
	if id == "" || waited == 0 && a.waited == nil {
		return waited
	}
	if action != admin.ActionTake {
		waited = cmp.Or(a.waited[id], a.older[id])
	}
	delete(a.waited, id)
	delete(a.older, id)
	if goesOn := action == admin.ActionTake || action == admin.ActionRenew; goesOn && waited > 0 {
		if a.waited == nil || len(a.waited) == mostWaitsRemembered {
			a.older, a.waited = a.waited, map[string]engine.Duration{}
		}
		a.waited[strings.Clone(id)] = waited
	}
	return waited
}
