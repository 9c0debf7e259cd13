package node

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/scope"
	"github.com/sluice/sluice/internal/show"
)

// checkScope answers alike whether or not the policy exists. The engine checks the calls that give only an id.
func checkScope(ctx context.Context, policy string) error {
	allowed := scope.Of(ctx)
	if allowed.Allow(policy) {
		return nil
	}
	return engine.Errorf(engine.ErrForbidden, "the token may not use policy %.140q, only %s", policy, show.List(allowed))
}

// batchInScope takes the requests that the token may make, and refuses each of the others in its place.
func (n *Node) batchInScope(ctx context.Context, reqs []engine.Request) ([]engine.Result, error) {
	allowed := scope.Of(ctx)
	isRefused := func(req engine.Request) bool { return !allowed.Allow(req.Policy) }
	taken, err := n.batch(ctx, slices.DeleteFunc(slices.Clone(reqs), isRefused))
	if err != nil {
		return nil, err
	}
	results := make([]engine.Result, len(reqs))
	for i, req := range reqs {
		results[i].Err = checkScope(ctx, req.Policy)
		if results[i].Err == nil {
			results[i] = taken[0]
			taken = taken[1:]
		}
	}
	return results, nil
}
