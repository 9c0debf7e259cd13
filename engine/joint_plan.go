package engine

import (
	"iter"
	"math/bits"
	"strings"
)

// partPlan is what a joint call knows of one part.
type partPlan struct {
	// from and to bound its steps in the plan.
	from, to int
	applying limitSet
	// sent is nil unless the part brings its own limit.
	sent *sentLimit
	// standsAlone is set if limits that are meant for sent ones count it, and no others.
	standsAlone bool
	sharesKeys  bool
	evidence    Evidence
}

// planParts starts an attempt. It fills in the plan, and notes the shards that it needs.
func (c *jointCall) planParts() error {
	c.start()
	c.charging = false
	c.policy = c.findPolicy(c.Policy)
	if c.policy == nil {
		return unknownName("policy", "policies", strings.Clone(c.Policy), c.rules.policies)
	}
	replaced, err := c.findApplying()
	if err != nil {
		return err
	}
	for i := range c.parts {
		p := &c.parts[i]
		if !p.standsAlone {
			p.applying &^= replaced
		}
		if err := c.addPart(p, &c.Parts[i]); err != nil {
			return err
		}
	}
	if len(c.parts) > 1 {
		c.addUpSharedKeys()
	}
	return nil
}

// findApplying gives each part the limits whose conditions hold, and returns those that any replaces.
func (c *jointCall) findApplying() (replaced limitSet, err error) {
	pol := c.policy
	c.parts = append(c.parts[:0], make([]partPlan, len(c.Parts))...)
	for i, part := range c.Parts {
		p := &c.parts[i]
		var replaces limitSet
		p.applying, replaces = pol.conditions.evaluate(pol.all, part.Attrs, &c.matched)
		p.sent, err = sentLimitOf(part.Attrs)
		if err != nil {
			return 0, err
		}
		p.standsAlone = p.sent != nil && p.applying&pol.forSent != 0
		if p.standsAlone {
			p.applying &= pol.forSent
		} else {
			replaced |= replaces
		}
	}
	return replaced, nil
}

func (c *jointCall) addPart(p *partPlan, part *Part) error {
	pol := c.policy
	if leasing := p.applying & pol.leasing; leasing != 0 {
		return Errorf(ErrInvalid, "limit %s holds slots, which Envoy never releases: keep it from this descriptor with when or unless", pol.limits[leasing.first()].limit.Name)
	}
	req := Request{Attrs: part.Attrs}
	for _, name := range pol.costs {
		put((*map[string]int64)(&req.Costs), name, 0)
	}
	p.from = len(c.plan)
	for rest := p.applying; rest != 0; rest &= rest - 1 {
		if err := c.addStep(pol.limits[rest.first()], &req); err != nil {
			return err
		}
		s := &c.plan[len(c.plan)-1]
		s.returns, s.previous = part.Returns, 0
		s.setCost(part.Cost)
	}
	p.to = len(c.plan)
	return nil
}

// setCost lets a check, and the report that follows it, count as one call.
func (s *step) setCost(cost int64) {
	s.cost, s.units = cost, cost
	if s.meter.unit == CountsCalls {
		s.units = min(cost, 1)
	}
}

// addUpSharedKeys gives the steps that take from one key the sum of their costs.
func (c *jointCall) addUpSharedKeys() {
	for i := range c.parts {
		p := &c.parts[i]
		rest := p.applying
		for n := p.from; n < p.to; n++ {
			s := &c.plan[n]
			own := s.cost
			s.previous = c.lastWithKey(s, c.parts[:i], rest.first())
			rest &= rest - 1
			for earlier := range c.earlierOfKey(s) {
				p.sharesKeys = true
				if !s.returns && !earlier.returns {
					earlier.setCost(addSat(earlier.cost, own))
					s.setCost(earlier.cost)
				}
			}
		}
	}
}

// lastWithKey returns the number, from 1, of the parts' last step with the key of s. In each, only that of its limit can be.
func (c *jointCall) lastWithKey(s *step, parts []partPlan, limit int) int32 {
	for i := len(parts) - 1; i >= 0; i-- {
		p := &parts[i]
		n := p.from + bits.OnesCount64(uint64(p.applying&(1<<limit-1)))
		if p.applying.has(limit) && c.plan[n].place == s.place && c.plan[n].key == s.key {
			return int32(n + 1)
		}
	}
	return 0
}

// earlierOfKey yields the steps before s that have its key.
func (c *jointCall) earlierOfKey(s *step) iter.Seq[*step] {
	return func(yield func(*step) bool) {
		for n := s.previous; n != 0; n = c.plan[n-1].previous {
			if !yield(&c.plan[n-1]) {
				return
			}
		}
	}
}

// returnUse gives back the step's units, or as many as the key has in use. Calls are not given back.
func (c *jointCall) returnUse(s *step) {
	s.look(c.now)
	left := min(s.units, s.used)
	if left == 0 || s.meter.unit == CountsCalls {
		return
	}
	for left > 0 {
		c.charge = latestUse(s.usage, c.now)
		c.charge.stays = max(c.charge.units-left, 0)
		left -= c.charge.returned()
		c.subtract(&s.keyState)
	}
	s.refresh(c.now)
}

// latestUse describes a ring's newest entry, or else all use, as a charge that can be given back.
func latestUse(u usage, now Time) charge {
	switch u := u.(type) {
	case *ring:
		return charge{at: now, units: u.newest.cost(len(u.newest.times) - 1), mark: int64(u.newest.last())}
	case *bucket:
		return charge{at: u.at, units: u.missing, mark: int64(u.refilled)}
	}
	return charge{at: now, units: u.used()}
}
