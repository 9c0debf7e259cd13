package node

import (
	"context"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// Peek gives the verdict of Take and the room as it is now.
func (n *Node) Peek(ctx context.Context, req engine.Request) (engine.Explanation, error) {
	if err := checkScope(ctx, req.Policy); err != nil {
		return engine.Explanation{}, err
	}
	n.catchUpOnTrials(ctx)
	x, err := n.store.Peek(ctx, req)
	n.revisions().Explain(x.Limits, n.rules.Wall())
	return x, err
}

// Plan tells what a request would be charged to.
func (n *Node) Plan(ctx context.Context, req engine.Request) ([]engine.Step, error) {
	if err := checkScope(ctx, req.Policy); err != nil {
		return nil, err
	}
	return n.rules.Plan(ctx, req)
}

// Limits returns the limits in force.
func (n *Node) Limits(ctx context.Context) ([]engine.Limit, error) {
	n.catchUpOnTrials(ctx)
	return n.rules.Limits(), nil
}

// Health describes the store.
func (n *Node) Health(context.Context) (admin.StoreHealth, error) { return n.store.Health(), nil }

// Status returns the limits, their traffic and the node's health.
func (n *Node) Status(ctx context.Context) (admin.Status, error) {
	n.catchUpOnTrials(ctx)
	// The revision is read first: an edit based on it may then conflict without
	// need, but never overwrites limits that its author did not see.
	s, now := n.state(), n.rules.Now()
	limits, err := n.store.LimitStates(ctx)
	if err != nil {
		return admin.Status{}, err
	}
	status := admin.Status{
		Revision: s.Revision, Policies: n.file.location(), ReloadFailures: n.reloadFailures.Load(),
		Store: n.store.Health(), IDs: n.store.IDs(), Record: n.traffic.Health(ctx),
	}
	status.PoliciesReadOnly = n.file.isReadOnly()
	status.PoliciesError = n.loadError()
	status.Memory.Used, status.Memory.Most = n.store.Memory()
	n.file.describe(n, &status)
	if n.alerts != nil {
		status.Alerts = new(n.alerts.Health())
	}
	if n.listeners != nil {
		status.Listeners = n.listeners()
	}
	for _, l := range limits {
		status.Limits = append(status.Limits, admin.LimitStatus{LimitState: l, Revision: s.Changed[l.Name]})
	}
	for _, t := range s.Trials {
		if now < t.Until {
			status.Trials = append(status.Trials, admin.Trial{Limit: t.Limit, Fields: t.Fields, EndsIn: t.Until.Sub(now), Paused: t.Paused, Author: t.Author})
		}
	}
	n.traffic.Tally(&status)
	n.traffic.TallyAllNodes(ctx, &status)
	n.waits.fill(status.Limits)
	return status, nil
}

// Keys returns one page of a limit's live keys.
func (n *Node) Keys(ctx context.Context, q engine.KeyQuery) (engine.KeyPage, error) {
	return n.store.Keys(ctx, q)
}

// Overrides returns one page of the overrides in force.
func (n *Node) Overrides(ctx context.Context, q engine.OverrideQuery) (engine.OverridePage, error) {
	return n.rules.Overrides(ctx, q)
}

// Events returns one page of the record of recent traffic.
func (n *Node) Events(ctx context.Context, q admin.EventQuery) (admin.EventPage, error) {
	if q.AllNodes {
		return n.traffic.EventsOfAllNodes(ctx, q, n.rules.Limits())
	}
	return n.traffic.Events(q, n.rules.Limits())
}

// Denials ranks the keys denied in recent traffic, or in a past range.
func (n *Node) Denials(ctx context.Context, q admin.DenialQuery) (admin.DenialRanking, error) {
	return n.traffic.Denials(ctx, q, n.rules.Limits())
}
