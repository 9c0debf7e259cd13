package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/shortid"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/wire"
)

// rejoinAfter spares a holder that is stopping a flood of calls.
const rejoinAfter = 10 * time.Millisecond

// waitingLimiter is [app.perCall] for a command whose take may wait.
type waitingLimiter struct {
	wire.Forwarder
	app *app
}

func (a *app) waitingLimiter() engine.Limiter { return waitingLimiter{a.perCall(), a} }

func (l waitingLimiter) Take(ctx context.Context, req engine.Request) (engine.Decision, error) {
	if !req.MayWait() {
		return l.Forwarder.Take(ctx, req)
	}
	for {
		began := time.Now()
		d, err := l.wait(ctx, req)
		// A command that is suspended stays in line, and its lease may be over when it is resumed.
		unseenFor := engine.Duration(time.Since(began)) - d.Waited
		if err != nil || d.Lease == 0 || d.Waited == 0 || unseenFor < d.Lease/2 {
			return d, err
		}
		if _, err := l.Renew(ctx, d.ID); !errors.Is(err, engine.ErrNotFound) {
			return d, nil // any other trouble is met again at the next renewal
		}
		req.SlotsOnly = true
	}
}

func (l waitingLimiter) wait(ctx context.Context, req engine.Request) (engine.Decision, error) {
	status := l.app.statusLine()
	defer status.clear()
	tell := req.OnWait
	req.OnWait = func(w engine.Waiting) {
		status.set(describeWaiting(w))
		if tell != nil {
			tell(w)
		}
	}
	if l.app.server != "" || attach.IsShared(l.app.fullDBPath()) {
		return l.Forwarder.Take(ctx, req)
	}
	// A batch never waits, so a request that fits does not disturb whoever has the database.
	results, err := l.Batch(ctx, []engine.Request{req})
	if err != nil {
		return engine.Decision{}, err
	}
	if first := results[0]; first.Err != nil || first.Decision.WouldWait == nil {
		return first.Decision, first.Err
	}
	return l.app.waitAtDatabase(ctx, req)
}

func describeWaiting(w engine.Waiting) string {
	text := "waiting for room in " + show.Text(w.Limit)
	if w.Ahead > 0 {
		text += " behind " + show.Plural(w.Ahead, "other")
	}
	return text + ", for up to " + show.Wait(w.AtMost)
}

// waitAtDatabase joins the line in the process that holds the database. If there
// is none, this one holds it meanwhile, so that commands wait in one line without a server.
func (a *app) waitAtDatabase(ctx context.Context, req engine.Request) (d engine.Decision, err error) {
	options, err := a.attachOptions()
	if err != nil {
		return d, err
	}
	options.Warn = func(string) {} // the first try has said it all
	session, err := attach.Hold(ctx, options)
	if err != nil {
		return d, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()

	// An id keeps the request's place when the database changes hands, and makes a repeat safe.
	ownID := req.ID == ""
	req.ID = cmp.Or(req.ID, shortid.New())
	d, err = takeThroughHandovers(ctx, session, req)
	if ownID {
		d.Replayed = false
		if d.Lease == 0 {
			d.ID = ""
		}
	}
	return d, err
}

func takeThroughHandovers(ctx context.Context, limiter engine.Limiter, req engine.Request) (engine.Decision, error) {
	deadline := time.Now().Add(time.Duration(req.Wait))
	for {
		d, err := limiter.Take(ctx, req)
		holderLeft := errors.Is(err, engine.ErrWaitStopped) || errors.Is(err, client.ErrNoAnswer)
		if !holderLeft || ctx.Err() != nil || req.Wait == 0 {
			return d, err
		}
		time.Sleep(rejoinAfter)
		req.Wait = engine.Duration(max(time.Until(deadline), 0))
	}
}
