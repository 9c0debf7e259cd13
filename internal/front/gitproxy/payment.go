package gitproxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/wire"
)

const (
	// lease is how long the slots of a killed proxy stay taken.
	lease = 6 * engine.Second
	// followUpWait is for an operation that has been charged and is half done,
	// which gets to wait for a slot even where a new one would not.
	followUpWait = 5 * engine.Minute
)

// A payment is what the limiter has granted an operation.
type payment struct {
	class class
	// followUp is the credit that stands in for a charge, if one does. Then only slots are taken.
	followUp *credit
	// rounds counts the requests that got no pack.
	rounds int
	slots  *client.Lease
	// held is how another process can take slots over.
	held heldSlots
	// decision is nil after the first answer.
	decision *engine.Decision
}

func (p *Proxy) release(paid *payment) {
	if err := paid.slots.Close(); err != nil {
		p.Log.Warn("git proxy could not release a slot, so it is left to run out", "error", err)
	}
	paid.slots = nil
}

// waiting says whether a request may join a queue.
type waiting struct {
	allowed bool
	// begins may be nil.
	begins func()
}

// pay gives up the transfer's slots, and asks the limiter for what is due.
func (t *transfer) pay(due payment, wait waiting) error {
	t.release(&t.paid)
	ctx := t.r.Context()
	request := t.limiterRequest(due, wait.allowed)
	request.OnWait = func(w engine.Waiting) {
		if wait.begins != nil {
			wait.begins()
		}
		t.w.keepAlive(fmt.Sprintf("sluice: waiting up to %s for %s, with %s ahead", show.Wait(w.AtMost), w.Limit, show.Count(w.Ahead)))
	}
	untilStop, done := wire.EndWaitWith(ctx, t.stopped, &request)
	defer done()
	slots, decision, err := client.Hold(untilStop, t.Limiter, request, t.holdOptions(request))
	switch {
	case due.class == fetch && errors.Is(err, engine.ErrNotFound):
		decision = engine.Decision{Allowed: true} // that policy is optional
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, engine.ErrWaitStopped), err != nil && untilStop.Err() != nil:
		return t.refuse(http.StatusServiceUnavailable, "sluice is stopping: try again")
	case err != nil:
		t.Log.Error("git proxy refused a request that it could not count", "policy", due.class, "client", t.client, "error", err)
		return t.refuse(http.StatusServiceUnavailable, fmt.Sprintf("the limiter could not decide on this %s; its log says why", due.class))
	case !decision.Allowed:
		return t.deny(&decision)
	}
	due.slots = slots
	due.held = heldSlots{request, decision.ID}
	due.held.Request.OnWait = nil // a credit must not keep the transfer in memory
	due.decision = &decision
	t.paid = due
	return nil
}

func (p *Proxy) holdOptions(request engine.Request) client.HoldOptions {
	return client.HoldOptions{Lost: func(cause error) {
		p.Log.Warn("git proxy lost a slot; the transfer goes on", "client", request.Attrs.Get("client"), "repo", request.Note, "cause", cause)
	}}
}

func (t *transfer) limiterRequest(due payment, mayWait bool) engine.Request {
	request := engine.Request{
		Policy: string(due.class),
		// Servers find app.git under the name app too.
		Attrs: engine.Attrs{{Name: "client", Value: t.client}, {Name: "repo", Value: cmp.Or(strings.TrimSuffix(t.repo, ".git"), t.repo)}},
		Cost:  1, Lease: lease, Note: t.repo, WithRooms: true,
		LimitsWait: mayWait, SlotsOnly: due.followUp != nil,
	}
	if request.SlotsOnly {
		request.Wait = followUpWait
	}
	return request
}

func (t *transfer) deny(d *engine.Decision) error {
	if !t.w.begun {
		wire.Deny(t.w, d)
		return errAnswered
	}
	why := d.Limit
	if d.Waited >= engine.Second {
		// Rounded up, it would be longer than the limit's wait.
		why += ", after waiting " + (d.Waited - d.Waited%engine.Second).String()
	}
	return t.refuse(http.StatusTooManyRequests, fmt.Sprintf("%s (%s)", cmp.Or(d.Message, "rate limit exceeded"), why))
}
