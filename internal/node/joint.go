package node

import (
	"context"

	"github.com/sluice/sluice/engine"
)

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
		n.alertOnTake(&engine.Request{Attrs: j.Parts[i].Attrs}, &decisions[i])
	}
	n.traffic.Joint(&j, decisions)
	for i := range decisions {
		n.reportDenials(&engine.Request{Policy: j.Policy, Attrs: j.Parts[i].Attrs}, &decisions[i])
	}
	return decisions, nil
}
