package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show/spell"
)

// interpreter turns rows into calls.
type interpreter struct {
	Options
	players  []*player
	policies map[string]*needs
	// anyPolicy is for a settlement that names none, and usual for another line, if it is clear which that is.
	anyPolicy needs
	usual     *needs

	format                              *format
	policyName, plainCost, forwardedFor source
	preflight                           string
	timing
	numbers numbers
	// These tell what any line so far has had.
	sawAddressLists, sawFreeCall bool
}

var errOtherPolicy = errors.New("the line is for another policy")

func newInterpreter(o Options) (*interpreter, error) {
	in := &interpreter{Options: o, policies: map[string]*needs{}}
	in.stamps.Order, in.stamps.Zone = o.DateOrder, o.Zone
	in.numbers.mark = o.DecimalMark
	for _, set := range o.Sets {
		for _, limit := range set.Limits {
			if in.policies[limit.Policy()] == nil {
				in.policies[limit.Policy()] = &needs{policy: limit.Policy(), waits: slices.ContainsFunc(o.Overrides, hasWait)}
			}
			in.policies[limit.Policy()].add(limit)
			in.anyPolicy.add(limit)
		}
	}
	in.usual = in.policies[o.Policy]
	if o.Policy != "" && in.usual == nil {
		return nil, fmt.Errorf("--policy: %w", in.unknown(o.Policy))
	}
	if len(in.policies) == 1 {
		in.usual = in.policies[in.names()[0]]
	}
	if err := in.checkMap(); err != nil {
		return nil, fmt.Errorf("--map: %w", err)
	}
	return in, in.makePlayers()
}

func (in *interpreter) checkMap() error {
	mappable := in.anyPolicy.mappable()
	for _, m := range in.Map {
		if slices.Contains(mappable, m.Name) {
			continue
		}
		if cost, isCost := strings.CutPrefix(m.Name, costPrefix); isCost {
			return fmt.Errorf("no limit counts a cost %.80q%s", cost, spell.Hint(m.Name, mappable))
		}
		if slices.Contains(mappable, costPrefix+m.Name) {
			return fmt.Errorf("%s is a cost, so write --map %s%s=%.80s", m.Name, costPrefix, m.Name, m.Value)
		}
		return fmt.Errorf("no limit has an attribute %.80q%s", m.Name, spell.Hint(m.Name, mappable))
	}
	return nil
}

// hasTime tells a CSV file's header from the lines above it.
func (in *interpreter) hasTime(header fields) bool {
	trial := interpreter{Options: in.Options, format: table}
	if !trial.findTimes(header) {
		return false
	}
	_, ok, _ := cmp.Or(trial.start, trial.end).text(header)
	return ok
}

// use settles where a recording has each value.
func (in *interpreter) use(recording input) {
	in.format = recording.format
	in.numbers.semicolons = recording.separator == ';'
	if in.format == iis || in.format == w3c { // their times are UTC by definition
		in.stamps.Zone = nil
	}
	if in.format != table {
		in.numbers.learn('.')
	}
	if !in.format.isLog || in.Map.Get("policy") != "" {
		in.policyName = in.newSource("policy", "policy")
	}
	if !in.format.isLog || in.Map.Get("cost") != "" {
		in.plainCost = in.newSource("cost", "cost")
	}
	in.forwardedFor = in.sourceOf("forwarded_for")
	attrsPrefix := ""
	if in.format == events {
		attrsPrefix = "attrs."
	}
	in.preflight = attrsPrefix + engine.Preflight
	for _, n := range append(slices.Collect(maps.Values(in.policies)), &in.anyPolicy) {
		for i, attr := range n.attrs {
			n.attrs[i].source = in.newSource(attr.name, attrsPrefix+attr.name)
		}
		for i, cost := range n.costs {
			n.costs[i].source = in.newSource(costPrefix+cost.unit, cost.unit)
			if in.format == events && n.costs[i].mapped == "" {
				n.costs[i].origin = anywhereInEvent(cost.unit)
			}
		}
	}
}

func (in *interpreter) names() []string { return slices.Sorted(maps.Keys(in.policies)) }

func (in *interpreter) unknown(policy string) error {
	return fmt.Errorf("there is no policy %.80q%s", policy, spell.Hint(policy, in.names()))
}

// interpret overwrites c with the call of a row, whose text it shares, and returns how long it has waited.
func (in *interpreter) interpret(r *row, c *call) (waited engine.Duration, err error) {
	c.reset()
	c.line, c.action = r.line, admin.ActionTake
	var e event
	if in.format == events {
		e, err = readEvent(r.fields, c)
		if err != nil {
			return 0, err
		}
	}
	n, err := in.policy(r, c)
	if err != nil {
		return 0, err
	}
	c.Policy = n.policy
	isTake := c.action == admin.ActionTake && c.part.Of == 0
	c.at, c.hold, err = in.span(r, isTake && n.leases)
	if err != nil {
		return 0, err
	}
	if c.hold < 0 || !n.leases {
		c.hold = in.Hold
		c.released = !n.leases || c.ID != "" && !e.neverHeld
		c.holdAssumed = !c.released
	}
	c.LimitsWait = isTake && n.waits
	switch {
	case c.part.Of != 0:
		err = in.fillPart(r, c, n)
	case isTake || c.action == admin.ActionCharge:
		err = in.fillRequest(r, c, n, e.decided)
	case c.ID == "":
		err = fmt.Errorf("a %s needs an id", c.action)
	case c.action == admin.ActionSettle:
		err = in.fillCosts(r, c, n)
	}
	return e.waited, err
}

func (in *interpreter) policy(r *row, c *call) (*needs, error) {
	followsUp := c.action != admin.ActionTake && c.action != admin.ActionCharge && c.part.Of == 0
	name, ok, err := in.policyName.get(r.fields)
	switch {
	case followsUp && (name == "" || c.action != admin.ActionSettle):
		return &in.anyPolicy, nil
	case err != nil:
		return nil, err
	case !ok && in.policyName.mapped != "":
		return nil, in.missing(r, "", &in.policyName)
	case in.usual != nil && (name == "" || name == in.usual.policy):
		return in.usual, nil
	case in.Policy != "":
		return nil, errOtherPolicy
	case name == "":
		return nil, fmt.Errorf("it names no policy: add --policy with one of %s", strings.Join(in.names(), ", "))
	case in.policies[name] == nil:
		return nil, in.unknown(name)
	}
	return in.policies[name], nil
}
