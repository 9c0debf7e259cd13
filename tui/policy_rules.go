package tui

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// policyRules tell what the calls to one policy are made of.
type policyRules struct {
	limits []engine.Limit
	// engine has the limits and no usage. It is nil unless planning made it.
	engine *engine.Engine
}

func rulesOf(s admin.Status, policy string) (p policyRules) {
	for _, l := range s.Limits {
		if l.Policy() == policy {
			p.limits = append(p.limits, l.Limit)
		}
	}
	return p
}

// planning adds an engine, so that the limiter's own code says which limits
// apply to a call, with no need to ask the limiter.
func (p policyRules) planning() policyRules {
	p.engine, _ = engine.New(engine.Options{Limits: p.limits}) // it fails only for the limits of a newer server
	return p
}

func policies(s admin.Status) (names []string) {
	for _, l := range s.Limits {
		names = appendNew(names, l.Policy())
	}
	return names
}

func (p policyRules) gather(namesOf func(engine.Limit) []string) (names []string) {
	for _, l := range p.limits {
		names = appendNew(names, namesOf(l)...)
	}
	return names
}

// keyAttrs names the attributes that keys are made of.
func (p policyRules) keyAttrs() []string {
	return p.gather(func(l engine.Limit) []string { return l.Per })
}

// conditionAttrs names those that choose limits and caps.
func (p policyRules) conditionAttrs() []string {
	return p.gather(func(l engine.Limit) []string {
		return slices.Concat(slices.Sorted(maps.Keys(l.When)), slices.Sorted(maps.Keys(l.Unless)), []string{l.Tier})
	})
}

func (p policyRules) attrs() []string { return appendNew(p.keyAttrs(), p.conditionAttrs()...) }

func (p policyRules) costNames() []string {
	return p.gather(func(l engine.Limit) []string { return []string{costName(l.Unit())} })
}

// costName is empty for a unit that is not a named cost.
func costName(unit string) string {
	if unit == engine.CountsCost || unit == engine.CountsCalls {
		return ""
	}
	return unit
}

// leastCost is the smallest amount of a named cost, or of the plain one, that every limit admits.
func (p policyRules) leastCost(unit string) int64 {
	least := int64(1)
	for _, l := range p.limits {
		if costName(l.Unit()) == costName(unit) {
			least = max(least, l.MinCost)
		}
	}
	return least
}
