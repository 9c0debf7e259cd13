// Package forwardauth decides on the requests that a reverse proxy asks about.
package forwardauth

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
)

// TokenHeader carries the proxy's token, since Authorization is the end user's.
const TokenHeader = "Sluice-Token"

// SetMessage repeats in a header what the body of a refusal says, since nginx drops that body.
func SetMessage(h http.Header, message string) {
	blankControl := func(letter rune) rune {
		if unicode.IsControl(letter) {
			return ' '
		}
		return letter
	}
	h.Set("Sluice-Message", strings.Map(blankControl, message))
}

// Decide charges a cost of 1 to the policy, and waits for room as its limits allow. Before that it
// refuses a request that lacks an attribute, or to which a limit applies that counts slots or a named cost.
func (s Sources) Decide(r *http.Request, limiter admin.Service, policy string, onWait func(engine.Waiting)) (engine.Decision, error) {
	// Taken for absent, a header that is sent twice would get around a limit's when.
	attrs, unclear := s.attributes(r)
	if isPreflight(r, attrs) {
		attrs = append(attrs, engine.Attr{Name: engine.Preflight, Value: "true"})
	}
	req := engine.Request{Policy: policy, Attrs: attrs, Unclear: unclear, Cost: 1, LimitsWait: true, WithRooms: true, OnWait: onWait}
	plan, err := limiter.Plan(r.Context(), req)
	if err != nil {
		return engine.Decision{}, s.explain(r, limiter, policy, err)
	}
	for _, step := range plan {
		if step.Kind.Leases() {
			return engine.Decision{}, engine.Errorf(engine.ErrInvalid,
				"%s counts slots, which forward auth cannot hold, since nothing tells it when a request ends: use the Go middleware, the git proxy or take and release", step.Limit)
		}
	}
	d, err := limiter.Take(r.Context(), s.withoutIdlePath(r.Context(), limiter, req, plan))
	if err != nil && engine.AsError(err).Field == access.PathAttr { // an edit has just brought in a limit that needs it
		return limiter.Take(r.Context(), req)
	}
	return d, err
}

// withoutIdlePath leaves out a path that has no part in the request's plan. Viewers
// see the attributes of calls, and a path may hold a secret that nobody chose to show them.
func (s Sources) withoutIdlePath(ctx context.Context, limiter admin.Service, req engine.Request, plan []engine.Step) engine.Request {
	if s.hasFlagFor(access.PathAttr) || req.Attrs.Get(access.PathAttr) == "" {
		return req
	}
	without := req
	without.Attrs = slices.DeleteFunc(slices.Clone(req.Attrs), func(a engine.Attr) bool { return a.Name == access.PathAttr })
	isSame := func(a, b engine.Step) bool { return a.Limit == b.Limit && a.Tier == b.Tier }
	if other, err := limiter.Plan(ctx, without); err == nil && slices.EqualFunc(plan, other, isSame) {
		return without
	}
	return req
}

// isPreflight goes by the method that the proxy reports, since an end user can add the headers to any request.
func isPreflight(r *http.Request, attrs engine.Attrs) bool {
	return attrs.Get("method") == http.MethodOptions && !lacks(r, "Origin") && !lacks(r, "Access-Control-Request-Method")
}

// explain says why an attribute or a cost is missing, of which the engine knows only the name.
func (s Sources) explain(r *http.Request, limiter admin.Service, policy string, planErr error) error {
	name := engine.AsError(planErr).Field
	if name == "" {
		return planErr
	}
	limits, err := limiter.Limits(r.Context())
	if err != nil {
		return err
	}
	looksAt := func(l engine.Limit) bool { return l.Policy() == policy && slices.Contains(l.Attributes(), name) }
	if slices.ContainsFunc(limits, looksAt) {
		_, err = s.attribute(r, name)
	}
	return cmp.Or(err, engine.Errorf(engine.ErrInvalid, "a limit counts %q, and forward auth has no named costs: use the Go middleware, or take and settle", name))
}
