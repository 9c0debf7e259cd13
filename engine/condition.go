package engine

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/pattern"
)

// Patterns gives, for each attribute, a list of which one must match.
type Patterns map[string][]string

// limitSet has a bit for each limit of a policy, by its place there.
type limitSet uint64

func (s limitSet) has(i int) bool { return s&(1<<i) != 0 }
func (s limitSet) first() int     { return bits.TrailingZeros64(uint64(s)) }

// conditions tell which limits of a policy apply to a request. They look at each
// of its attributes once, however many limits there are.
type conditions struct {
	byAttr map[string]*pattern.Index[votes]
	// needing[n] are the limits whose when has more than n attributes.
	needing [maxConditions]limitSet
	// replaces is by limit, and replacing are those that replace any.
	replaces  []limitSet
	replacing limitSet
}

// votes are what a pattern that matches means for the limits.
type votes struct {
	// when[n] are those whose nth attribute it satisfies.
	when   [maxConditions]limitSet
	unless limitSet
}

// compileConditions returns nil if all limits always apply.
func compileConditions(limits []*Limit) *conditions {
	c := &conditions{byAttr: map[string]*pattern.Index[votes]{}, replaces: make([]limitSet, len(limits))}
	for i, l := range limits {
		bit := limitSet(1) << i
		for n, name := range sortedKeys(l.When) {
			c.needing[n] |= bit
			c.vote(name, l.When[name], func(v *votes) { v.when[n] |= bit })
		}
		for name, patterns := range l.Unless {
			c.vote(name, patterns, func(v *votes) { v.unless |= bit })
		}
		for j, other := range limits {
			if l.replaces(other.Name) {
				c.replaces[i] |= 1 << j
				c.replacing |= bit
			}
		}
	}
	if len(c.byAttr) == 0 && c.replacing == 0 {
		return nil
	}
	return c
}

func (c *conditions) vote(attr string, patterns []string, cast func(*votes)) {
	if c.byAttr[attr] == nil {
		c.byAttr[attr] = new(pattern.Index[votes])
	}
	for _, text := range patterns {
		p, _ := parsePattern(text) // the limit is valid
		cast(&c.byAttr[attr].Entry(p).Value)
	}
}

// evaluate returns those of all whose conditions hold, and those that they replace. c may be nil.
func (c *conditions) evaluate(all limitSet, attrs Attrs, scratch *[]*pattern.Entry[votes]) (holding, replaced limitSet) {
	if c == nil {
		return all, 0
	}
	var sum votes
	matched := (*scratch)[:0]
	for i := range attrs {
		if index := c.byAttr[attrs[i].Name]; index != nil {
			matched = index.AppendMatches(matched, attrs[i].Value)
		}
	}
	*scratch = matched
	for _, e := range matched {
		sum.unless |= e.Value.unless
		for n := 0; n < maxConditions && c.needing[n] != 0; n++ {
			sum.when[n] |= e.Value.when[n]
		}
	}
	holding = all &^ sum.unless
	for n := 0; n < maxConditions && c.needing[n] != 0; n++ {
		holding &^= c.needing[n] &^ sum.when[n]
	}
	for rest := holding & c.replacing; rest != 0; rest &= rest - 1 {
		replaced |= c.replaces[rest.first()]
	}
	return holding, replaced
}

// replaces takes a limit's whole name. Replaces may have that or the part after the dot.
func (l *Limit) replaces(name string) bool {
	return slices.Contains(l.Replaces, name) || slices.Contains(l.Replaces, strings.TrimPrefix(name, l.Policy()+"."))
}

// LeftOut is a limit that does not apply to a request.
type LeftOut struct {
	Limit string `json:"limit"`
	// Field is "when", "unless", "replaces" or "per", and Reason a phrase such as "org is not given".
	Field  string `json:"field"`
	Reason string `json:"reason"`
}

// leftOut explains the limits that are not in the plan.
func (c *call) leftOut(pol *policy, attrs Attrs) (all []LeftOut) {
	holding, replaced := pol.conditions.evaluate(pol.candidates(attrs), attrs, &c.matched)
	for i, p := range pol.limits {
		if !holding.has(i) {
			all = append(all, p.limit.whyNot(attrs))
		} else if replaced.has(i) {
			by := slices.IndexFunc(pol.limits, func(other *planner) bool { return holding.has(other.place) && other.limit.replaces(p.limit.Name) })
			all = append(all, LeftOut{p.limit.Name, "replaces", pol.limits[by].limit.Name + " replaces it"})
		}
	}
	return all
}

func (l *Limit) whyNot(attrs Attrs) LeftOut {
	for _, name := range sortedKeys(l.When) {
		value := attrs.Get(name)
		if value == "" {
			return LeftOut{l.Name, "when", name + " is not given"}
		}
		if firstMatch(l.When[name], value) == "" {
			return LeftOut{l.Name, "when", fmt.Sprintf("%s does not match %s", Attrs{{name, value}}, describePatterns(l.When[name]))}
		}
	}
	for _, name := range sortedKeys(l.Unless) {
		if text := firstMatch(l.Unless[name], attrs.Get(name)); text != "" {
			return LeftOut{l.Name, "unless", fmt.Sprintf("%s matches %s", Attrs{{name, attrs.Get(name)}}, quoteUnlessPlain(text))}
		}
	}
	return LeftOut{l.Name, "per", "a CORS preflight has no " + l.missingKey(attrs)}
}

func firstMatch(patterns []string, value string) string {
	for _, text := range patterns {
		if p, err := parsePattern(text); err == nil && p.Matches(value) {
			return text
		}
	}
	return ""
}

func describePatterns(patterns []string) string {
	const shown = 4
	var words []string
	for _, text := range patterns[:min(len(patterns), shown)] {
		words = append(words, quoteUnlessPlain(text))
	}
	if more := len(patterns) - shown; more > 0 {
		words = append(words, fmt.Sprintf("%d more", more))
	}
	return strings.Join(words, " or ")
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
