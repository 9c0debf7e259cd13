package tui

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// newValue fills in an attribute that a key lacks, such as the payer of an
// invoice. A real payer would bring along limits that are not the invoice's.
const newValue = "(new)"

// A subject names the calls to explain.
type subject struct {
	// Request has the policy and what is known of the call.
	engine.Request
	// limit, if set, is the one that the operator came from.
	limit string
	// isKey is set if the attributes are only a key of that limit, or a part of one.
	// They are then added to until the limit applies.
	isKey bool
	// like has patterns for more of the key, and tier is the key's.
	like engine.Attrs
	tier string
	// inPast starts at the calls under the cursor, and not at the next call.
	inPast bool
}

// A sampleCall is a whole request that stands for a subject.
type sampleCall struct {
	engine.Request
	// invented names the attributes whose values no caller has given.
	invented []string
}

func (c sampleCall) isInvented(a engine.Attr) bool {
	return slices.Contains(c.invented, a.Name) || strings.Contains(c.Attrs.Get(a.Name), newValue)
}

// with adds an attribute that the call lacks.
func (c sampleCall) with(name, value string) sampleCall {
	if value != "" && c.Attrs.Get(name) == "" {
		c.Attrs = append(slices.Clip(c.Attrs), engine.Attr{Name: name, Value: value})
	}
	return c
}

// matching gives each attribute that the call lacks a value that matches the
// nth of its patterns, or else the last.
func (c sampleCall) matching(patterns engine.Patterns, n int) sampleCall {
	for _, name := range slices.Sorted(maps.Keys(patterns)) {
		if c.Attrs.Get(name) == "" {
			c = c.with(name, instanceOf(patterns[name][min(n, len(patterns[name])-1)]))
			c.invented = append(slices.Clip(c.invented), name)
		}
	}
	return c
}

// instanceOf returns a value that a pattern matches. A network matches itself.
func instanceOf(pattern string) string {
	var value strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped || r != '*' && r != '\\':
			value.WriteRune(r)
		case r == '*':
			value.WriteString(newValue)
		}
		escaped = !escaped && r == '\\'
	}
	return value.String()
}

// candidates are the calls that could stand for a key of l, the most lifelike first.
func (p policyRules) candidates(l engine.Limit, s subject, recent []admin.Event) (calls []sampleCall) {
	wanted := engine.Patterns{}
	maps.Copy(wanted, l.When)
	for _, a := range s.like {
		wanted[a.Name] = []string{a.Value}
	}
	borrowed := slices.Concat(p.conditionAttrs(), slices.Sorted(maps.Keys(wanted)))
	key := sampleCall{Request: s.Request}
	for _, e := range slices.Backward(recent) {
		call := key
		for _, name := range borrowed {
			call = call.with(name, e.Attrs.Get(name))
		}
		// The call as it came is for a condition on an address, where the key has only its network.
		whole := sampleCall{Request: engine.Request{Policy: s.Policy, Attrs: e.Attrs}}
		call.Cost, whole.Cost = e.Cost.N, e.Cost.N
		call.Costs, whole.Costs = e.Costs, e.Costs
		calls = append(calls, call, whole)
	}
	const mostPatterns = 8
	for n := range mostPatterns {
		call := key.with(l.Tier, s.tier).matching(wanted, n)
		calls = append(calls, call)
		for _, other := range p.limits {
			if len(other.Replaces) > 0 && other.Name != l.Name {
				call = call.matching(other.Unless, n)
			}
		}
		calls = append(calls, call)
	}
	return calls
}

// sample makes a subject whole, from its recent calls if there are any. If no
// call makes the subject's limit apply, the explanation of this one says why.
func (p policyRules) sample(s subject, recent []admin.Event) sampleCall {
	if l, found := find(p.limits, func(l engine.Limit) bool { return l.Name == s.limit }); s.isKey && found {
		for _, candidate := range p.candidates(l, s, recent) {
			call, steps := p.complete(candidate)
			if slices.ContainsFunc(steps, func(step engine.Step) bool { return step.Limit == s.limit }) {
				return call
			}
		}
	}
	call, _ := p.complete(sampleCall{Request: s.Request})
	return call
}

// complete adds the costs and attributes without which a call is an error, and returns its plan.
func (p policyRules) complete(call sampleCall) (sampleCall, []engine.Step) {
	given := call.Costs
	call.Cost = cmp.Or(call.Cost, p.leastCost(engine.CountsCost))
	call.Costs = engine.Costs{}
	for _, name := range p.costNames() {
		call.Costs[name] = p.leastCost(name)
	}
	maps.Copy(call.Costs, given)
	for {
		steps, lacking := p.plan(call.Request)
		if lacking == "" {
			return call, steps
		}
		call = call.with(lacking, newValue)
	}
}

// plan returns a request's plan, or else an attribute that it lacks. Any other
// fault is left for the limiter to report.
func (p policyRules) plan(request engine.Request) (steps []engine.Step, lacking string) {
	if p.engine == nil {
		return nil, ""
	}
	steps, err := p.engine.Plan(context.Background(), request)
	if err == nil {
		return steps, ""
	}
	if name := engine.AsError(err).Field; request.Attrs.Get(name) == "" && slices.Contains(p.keyAttrs(), name) {
		return nil, name
	}
	return nil, ""
}
