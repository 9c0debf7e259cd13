package replay

import (
	"slices"

	"github.com/sluice/sluice/engine"
)

// needs is what the limits of one policy, in any set under test, want to know about a call.
type needs struct {
	policy string
	attrs  []neededAttr
	costs  []neededCost
	// plainCost is set if a limit counts or bounds the cost that has no name.
	plainCost, leases bool
	// waits is set if a limit or one of its overrides has a wait.
	waits bool
	// called is set once a line has been for the policy.
	called bool
}

type neededAttr struct {
	source
	// keyed is set if a limit counts per the attribute, and alwaysKeyed if one does so without testing it.
	keyed, alwaysKeyed bool
	// seen is set once a line has given it.
	seen bool
}

type neededCost struct {
	unit string
	source
}

const costPrefix = "cost."

func (n *needs) add(l engine.Limit) {
	n.leases = n.leases || l.Kind.Leases()
	n.waits = n.waits || l.Wait > 0 || slices.ContainsFunc(l.Overrides, hasWait)
	for _, name := range l.Attributes() {
		attr := n.attr(name)
		keyed := slices.Contains(l.Per, name)
		attr.keyed = attr.keyed || keyed
		attr.alwaysKeyed = attr.alwaysKeyed || keyed && l.When[name] == nil
	}
	switch unit := l.Unit(); unit {
	case engine.CountsCost:
		n.plainCost = true
	case engine.CountsCalls:
		n.plainCost = n.plainCost || l.MinCost > 0 || l.MaxCost > 0
	default:
		if !slices.ContainsFunc(n.costs, func(c neededCost) bool { return c.unit == unit }) {
			n.costs = append(n.costs, neededCost{unit: unit})
		}
	}
}

func hasWait(o engine.Override) bool { return o.Wait > 0 }

func (n *needs) attr(name string) *neededAttr {
	for i := range n.attrs {
		if n.attrs[i].name == name {
			return &n.attrs[i]
		}
	}
	n.attrs = append(n.attrs, neededAttr{source: source{name: name}})
	return &n.attrs[len(n.attrs)-1]
}

// mappable returns the names that --map can give a field to.
func (n *needs) mappable() []string {
	names := append([]string{"time", "end_time", "policy", "cost"}, durationNames...)
	for _, attr := range n.attrs {
		names = append(names, attr.name)
	}
	for _, cost := range n.costs {
		names = append(names, costPrefix+cost.unit)
	}
	return names
}

// unseen returns the attributes that no line of the policy has given.
func (n *needs) unseen() (all []UnseenAttr) {
	for _, attr := range n.attrs {
		if n.called && !attr.seen {
			all = append(all, UnseenAttr{n.policy, attr.name})
		}
	}
	return all
}
