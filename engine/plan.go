package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/codec"
)

// A request becomes a plan once: a step for each limit that applies to it.
// Taking, peeking, receipts and the shared store all work from that.

// Step is one limit's part in a request: the key that it charges, and how much.
type Step struct {
	Limit string `json:"limit"`
	Kind  Kind   `json:"kind"`
	Key   Attrs  `json:"key"`
	Units int64  `json:"units"`
	// Tier is empty unless the request is in one that has a cap of its own.
	Tier string `json:"tier,omitempty"`
}

// step is a Step as a call works on it.
type step struct {
	keyState
	// cost is what the limit's bounds apply to, and units what the key is charged.
	cost, units int64
	// judge finds whether the limit denies, and whether the key takes the charge.
	denies, charges bool
	// In a joint call, a step may give its units back. previous is the number, from 1, of the last before it with its key.
	returns  bool
	previous int32
	// wantedTier is the request's, and strike the companion in which judge has found that a take leaves one.
	wantedTier string
	strike     *meter
	// line is nil unless requests wait for the key, and then position counts those ahead.
	line     *line
	position int
	// refusal means something only while the step denies.
	refusal verdict
}

// Plan returns what a request would be charged to. It takes no lock and looks
// at no usage. An error about an attribute names it in its Field.
func (e *Engine) Plan(ctx context.Context, req Request) ([]Step, error) {
	if err := cmp.Or(ctx.Err(), req.validate(false)); err != nil {
		return nil, err
	}
	if r := e.rules.Load(); r.trialEnd != never && e.trialIsOver(r, e.Now()) {
		e.endTrials()
	}
	if err := e.rules.Load().policies[req.Policy].checkUnclear(req.Unclear); err != nil {
		return nil, err
	}
	steps := []Step{}
	err := e.eachStep(&req, false, func(s *step) {
		steps = append(steps, Step{s.meter.name, s.meter.spec.kind, s.attrs(), s.units, s.wantedTier})
	})
	if err != nil {
		return nil, err
	}
	return steps, nil
}

// eachStep visits the plan of a take or a charge, and takes no lock.
func (e *Engine) eachStep(req *Request, charging bool, visit func(*step)) error {
	c := e.begin()
	defer c.end()
	c.start()
	c.charging = charging
	if _, err := c.makePlan(req); err != nil {
		return err
	}
	for i := range c.plan {
		visit(&c.plan[i])
	}
	return nil
}

// checkUnclear leaves a policy that does not exist to makePlan.
func (pol *policy) checkUnclear(unclear []string) error {
	if pol == nil {
		return nil
	}
	for _, name := range pol.attrs {
		if slices.Contains(unclear, name) {
			return fieldError(name, "cannot tell attribute %q, which policy %s looks at", name, pol.name)
		}
	}
	return nil
}

// makePlan fills in c.plan, and notes the shards that it needs.
func (c *call) makePlan(req *Request) (*policy, error) {
	pol := c.findPolicy(req.Policy)
	if pol == nil {
		return nil, unknownName("policy", "policies", strings.Clone(req.Policy), c.rules.policies)
	}
	applying := pol.candidates(req.Attrs)
	if pol.conditions != nil {
		holding, replaced := pol.conditions.evaluate(applying, req.Attrs, &c.matched)
		applying = holding &^ replaced
	}
	if req.SlotsOnly {
		applying &= pol.leasing
		c.resumes = true
	}
	c.applying = applying
	for ; applying != 0; applying &= applying - 1 {
		if err := c.addStep(pol.limits[applying.first()], req); err != nil {
			return nil, err
		}
	}
	return pol, nil
}

func (c *call) addStep(p *planner, req *Request) error {
	m := p.meter
	cost, given := req.plainCost(), req.Cost > 0 && p.countsCost
	if !p.countsCost && !p.countsCalls {
		cost, given = req.Costs[m.unit]
		if !given && !c.charging {
			return fieldError(m.unit, "missing cost %q, which limit %s counts; it may be 0 if it is not known yet", m.unit, m.name)
		}
	}
	if c.charging && !given {
		return nil
	}
	var key string
	if len(m.per) == 1 && p.limit.Prefix == nil {
		key = req.Attrs.Get(m.per[0]) // a single value is its own key
	}
	if key == "" {
		var err error
		key, err = c.keyUnder(p, req.Attrs)
		if err != nil {
			return err
		}
	}
	s := extend(&c.plan)
	s.aim(m, key)
	s.cost, s.units = cost, cost
	if p.countsCalls {
		s.units = 1
	}
	s.wantedTier = ""
	if p.tiers != nil {
		s.wantedTier = p.tiers[req.Attrs.Get(p.limit.Tier)]
	}
	c.leases = c.leases || m.spec.leases
	c.need(s.place.shard())
	return nil
}

// findPolicy spares most calls a lookup: they tend to ask what the one before did.
func (c *call) findPolicy(name string) *policy {
	if p := c.lastPolicy; p == nil || p.rules != c.rules || p.name != name {
		c.lastPolicy = c.rules.policies[name]
	}
	return c.lastPolicy
}

// extend returns one more element of a pooled list, with the buffers that it had before.
func extend[T any](list *[]T) *T {
	*list = slices.Grow(*list, 1)[:len(*list)+1]
	return &(*list)[len(*list)-1]
}

// keyUnder returns the key that attrs have under a limit. It is valid until the call ends.
func (c *call) keyUnder(p *planner, attrs Attrs) (string, error) {
	m := p.meter
	var room [maxPer]string
	for i, name := range m.per {
		value, err := m.value(attrs, name)
		if err != nil {
			return "", err
		}
		if lengths, byNetwork := p.limit.Prefix[name]; byNetwork {
			value = c.networkText(value, lengths)
		}
		room[i] = value
	}
	start := len(c.keys)
	c.keys = appendKey(c.keys, room[:len(m.per)])
	return codec.View(c.keys[start:]), nil
}

func (c *call) networkText(value string, lengths PrefixLengths) string {
	network, ok := lengths.widen(value)
	if !ok {
		return value
	}
	start := len(c.keys)
	c.keys = network.AppendTo(c.keys)
	return codec.View(c.keys[start:])
}

// value returns an attribute that the meter's limit needs.
func (m *meter) value(attrs Attrs, name string) (string, error) {
	value, given := attrs.lookup(name)
	switch {
	case value != "":
		return value, nil
	case given:
		return "", fieldError(name, "attribute %q is empty", name)
	}
	return "", fieldError(name, "missing attribute %q, which limit %s needs", name, m.name)
}

// attrs returns a copy of the key's values, with their names.
func (k *keyState) attrs() Attrs { return keyAttrs(k.meter.per, strings.Clone(k.key)) }
