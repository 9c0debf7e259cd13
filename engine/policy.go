package engine

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/engine/stats"
)

// policy is all that a plan is made from. It never changes.
type policy struct {
	rules *rules
	name  string
	// limits is in the order in which a denial names them, and all has a bit for each.
	limits []*planner
	all    limitSet
	// leasing are those of a kind with leases.
	leasing limitSet
	// forSent are those with SentPer in their Per.
	forSent limitSet
	// plainTrace is for the calls to which all limits apply, and that leave no strike.
	plainTrace *Trace
	// conditions is nil if every limit always applies.
	conditions *conditions
	// attrs and costs name all that the limits look at.
	attrs, costs []string
	ids          *account
}

// planner makes one limit's step.
type planner struct {
	meter *meter
	limit Limit
	place int
	// Neither is set if the limit counts a named cost.
	countsCost, countsCalls bool
	// tiers gives the limit's own copy of each name in Caps.
	tiers map[string]string
}

func (r *rules) compilePolicy(name string, meters []*meter) *policy {
	slices.SortFunc(meters, func(a, b *meter) int {
		return cmp.Or(slices.Index(kinds, a.spec)-slices.Index(kinds, b.spec), cmp.Compare(a.name, b.name))
	})
	pol := &policy{rules: r, name: name, ids: meters[0].engine.idAccount(name)}
	var limits []*Limit
	var names []string
	for i, m := range meters[:min(len(meters), MaxPolicyLimits)] {
		p := &planner{meter: m, limit: m.limit, place: i, countsCost: m.unit == CountsCost, countsCalls: m.unit == CountsCalls}
		for tier := range m.limit.Caps {
			put(&p.tiers, tier, tier)
		}
		if !p.countsCost && !p.countsCalls {
			pol.costs = appendNew(pol.costs, m.unit)
		}
		pol.attrs = appendNew(pol.attrs, m.limit.Attributes()...)
		pol.limits = append(pol.limits, p)
		names = append(names, m.name)
		pol.all |= 1 << i
		if m.spec.leases {
			pol.leasing |= 1 << i
		}
		if slices.Contains(m.per, SentPer) {
			pol.forSent |= 1 << i
		}
		limits = append(limits, &p.limit)
	}
	pol.plainTrace = &Trace{Applied: stats.Applied{Names: &names, Bits: uint64(pol.all)}}
	pol.conditions = compileConditions(limits)
	return pol
}
