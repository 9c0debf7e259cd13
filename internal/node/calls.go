package node

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/scope"
)

// Take charges the request to all of its policy's limits, or to none.
func (n *Node) Take(ctx context.Context, req engine.Request) (d engine.Decision, err error) {
	if err := checkScope(ctx, req.Policy); err != nil {
		return engine.Decision{}, err
	}
	req.WithTrace = true
	d, err = n.store.Take(ctx, req)
	if err == nil {
		n.waits.add(&d)
		n.alertOnTake(req.Attrs, &d)
		n.traffic.Take(&req, &d)
		n.reportDenials(req.Attrs, &d)
	}
	return d, err
}

// StopWaiting answers the requests that wait for room, and all that would from now on.
func (n *Node) StopWaiting() { n.rules.StopWaiting() }

// RecallWaiters is StopWaiting for a server that puts the requests in line again itself.
func (n *Node) RecallWaiters() { n.rules.RecallWaiters() }

// Batch takes the requests in order, and waits for the store once.
func (n *Node) Batch(ctx context.Context, reqs []engine.Request) ([]engine.Result, error) {
	if len(scope.Of(ctx)) > 0 {
		return n.batchInScope(ctx, reqs)
	}
	return n.batch(ctx, slices.Clone(reqs))
}

// batch writes to reqs.
func (n *Node) batch(ctx context.Context, reqs []engine.Request) ([]engine.Result, error) {
	for i := range reqs {
		reqs[i].WithTrace = true
	}
	results, err := n.store.Batch(ctx, reqs)
	if err != nil {
		return nil, err
	}
	for i := range results {
		n.alertOnTake(reqs[i].Attrs, &results[i].Decision)
	}
	n.traffic.Batch(reqs, results)
	for i := range results {
		n.reportDenials(reqs[i].Attrs, &results[i].Decision)
	}
	return results, nil
}

// TakeJoint charges all parts of a request, or none.
func (n *Node) TakeJoint(ctx context.Context, j engine.Joint) ([]engine.Decision, error) {
	if err := checkScope(ctx, j.Policy); err != nil {
		return nil, err
	}
	j.WithTrace = true
	decisions, err := n.store.TakeJoint(ctx, j)
	if err != nil {
		return nil, err
	}
	for i := range decisions {
		n.alertOnTake(j.Parts[i].Attrs, &decisions[i])
	}
	n.traffic.Joint(&j, decisions)
	for i := range decisions {
		n.reportDenials(j.Parts[i].Attrs, &decisions[i])
	}
	return decisions, nil
}

func (n *Node) reportDenials(attrs engine.Attrs, d *engine.Decision) {
	if n.onDenial == nil && n.alerts == nil || d.WouldWait != nil {
		return
	}
	if d.Limit != "" {
		n.reportDenial(d.Limit, attrs, false)
	}
	for _, shadow := range d.Shadow {
		n.reportDenial(shadow.Limit, attrs, true)
	}
}

func (n *Node) reportDenial(limit string, attrs engine.Attrs, shadow bool) {
	key := n.rules.Key(limit, attrs)
	if n.onDenial != nil {
		n.onDenial(limit, key, shadow)
	}
	if n.alerts != nil {
		n.alerts.Denied(limit, key, shadow)
	}
}

// Settle states the real costs of an admitted request, and ends its leases.
func (n *Node) Settle(ctx context.Context, s engine.Settlement) (engine.Recorded, error) {
	s.WithRequest = true
	out, err := n.store.Settle(ctx, s)
	if err == nil {
		n.traffic.Settle(&s, &out)
		n.alertOnCrossings(out.Attrs, out.Warnings)
	}
	out.Policy, out.Attrs, out.Changes = "", nil, nil // a served limiter has none to give
	return out, err
}

// Charge records use that has already happened.
func (n *Node) Charge(ctx context.Context, req engine.Request) (engine.Recorded, error) {
	if err := checkScope(ctx, req.Policy); err != nil {
		return engine.Recorded{}, err
	}
	req.WithTrace = true
	out, err := n.store.Charge(ctx, req)
	if err == nil {
		n.traffic.Charge(&req, &out)
		n.alertOnCrossings(req.Attrs, out.Warnings)
	}
	out.Changes = nil
	return out, err
}

// Renew restarts a lease and returns how long it now lasts, or keeps an id without one alive.
func (n *Node) Renew(ctx context.Context, id string) (engine.Duration, error) {
	left, err := n.store.Renew(ctx, id)
	if err == nil {
		n.traffic.FollowUp(admin.ActionRenew, id)
	}
	return left, err
}

// Release ends a lease and reports whether it was held.
func (n *Node) Release(ctx context.Context, id string) (bool, error) {
	held, err := n.store.Release(ctx, id)
	if err == nil && held {
		n.traffic.FollowUp(admin.ActionRelease, id)
	}
	return held, err
}

// Refund gives back what a request still occupies and reports whether its id was known.
func (n *Node) Refund(ctx context.Context, id string) (bool, error) {
	known, err := n.store.Refund(ctx, id)
	if err == nil && known {
		n.traffic.FollowUp(admin.ActionRefund, id)
	}
	return known, err
}
