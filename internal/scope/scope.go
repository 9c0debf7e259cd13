// Package scope holds a call to the policies that its token names. The list
// travels in the context, since only the engine knows which policy an id belongs to.
package scope

import (
	"context"
	"slices"
)

// Policies are those that a call may use. With none, it may use all.
type Policies []string

// Allow reports whether the policy may be used.
func (p Policies) Allow(policy string) bool { return len(p) == 0 || slices.Contains(p, policy) }

type key struct{}

// With returns a context whose calls are held to the policies.
func With(ctx context.Context, policies Policies) context.Context {
	if len(policies) == 0 {
		return ctx
	}
	return context.WithValue(ctx, key{}, policies)
}

// Of returns the policies that a call is held to.
func Of(ctx context.Context) Policies {
	policies, _ := ctx.Value(key{}).(Policies)
	return policies
}
