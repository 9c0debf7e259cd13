package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// OverrideQuery asks for one page of overrides, sorted by limit and match.
type OverrideQuery struct {
	// Limit may be empty for all limits whose keys have the attributes of Match and Like.
	Limit string `json:"limit,omitempty"`
	// Match keeps the overrides that could apply to a key with these values.
	Match Attrs `json:"match,omitempty"`
	// Like keeps those that could apply to a key that matches these patterns.
	Like   Attrs `json:"like,omitempty"`
	Offset int   `json:"offset,omitempty"`
	Count  int   `json:"count,omitempty"`
}

// OverridePage answers an [OverrideQuery].
type OverridePage struct {
	Overrides []Override `json:"overrides"`
	Total     int        `json:"total"`
}

type listedLayer struct {
	meter *meter
	group *overrideGroup
	key   string
	// depth is the place in its stack.
	depth int
	layer *layer
}

func compareListed(a, b listedLayer) int {
	if a.group != b.group {
		return cmp.Or(strings.Compare(a.meter.name, b.meter.name), slices.Compare(a.group.names, b.group.names))
	}
	return cmp.Or(strings.Compare(a.key, b.key), b.depth-a.depth)
}

// Overrides returns one page of the overrides in force, from the file and from run time.
func (e *Engine) Overrides(ctx context.Context, q OverrideQuery) (page OverridePage, err error) {
	count, err := PageSize(q.Offset, q.Count)
	if err != nil {
		return page, err
	}
	meters := e.rules.Load().meters
	if q.Limit != "" {
		m, err := e.meter(q.Limit)
		if err != nil {
			return page, err
		}
		if _, err := m.selector(q.Match, q.Like); err != nil {
			return page, err
		}
		meters = []*meter{m}
	}
	first := topOf[listedLayer]{n: q.Offset + count, compare: compareListed}
	now := e.Now()
	for _, m := range meters {
		isUnknown := func(a Attr) bool { return !slices.Contains(m.per, a.Name) }
		if slices.ContainsFunc(slices.Concat(q.Match, q.Like), isUnknown) {
			continue
		}
		wanted, err := newSelector(m.definition().ByNetwork(q.Match), q.Like)
		if err != nil {
			return page, err
		}
		e.eachOverride(m, wanted, func(l listedLayer) {
			page.Total++
			if first.wants(l) {
				first.add(l)
			}
		}, first.trim)
		if err := ctx.Err(); err != nil {
			return page, err
		}
	}
	page.Overrides = []Override{}
	for _, l := range pageOf(first.sorted(), q.Offset, count) {
		match := inOrderOf(l.meter.per, keyAttrs(l.group.names, l.key))
		page.Overrides = append(page.Overrides, l.layer.override(l.meter.name, match, now))
	}
	return page, nil
}

// eachOverride visits the meter's overrides in force that could apply to a key
// that is wanted. It calls between whenever it holds no lock.
func (e *Engine) eachOverride(m *meter, wanted selector, visit func(listedLayer), between func()) {
	visitStack := func(s matchedStack, now Time) {
		for depth := range s.layers {
			if l := &s.layers[depth]; l.activeAt(now) {
				visit(listedLayer{m, s.group, s.key, depth, l})
			}
		}
	}
	var toScan []boundGroup
	e.readRules(func(_ *rules, now Time) {
		k := keyState{meter: m}
		for i := 0; i < len(m.groups) && !m.retired; i++ {
			g := &m.groups[i]
			if values, whole := g.valuesIn(wanted.match); whole {
				k.findIn(g, values, g.likes)
			} else {
				toScan = append(toScan, *g)
			}
		}
		for _, s := range k.stacks {
			visitStack(s, now)
		}
	})
	for _, g := range toScan {
		for shard := range shardCount {
			e.readRules(func(_ *rules, now Time) {
				for key, s := range g.stacks[shard] {
					if g.mayApply(key, wanted) {
						visitStack(matchedStack{s, g.overrideGroup}, now)
					}
				}
			})
			between()
		}
	}
}

// valuesIn returns the values for the group's names, and whether attrs has them all.
func (g *overrideGroup) valuesIn(attrs Attrs) (values []string, whole bool) {
	for _, name := range g.names {
		values = append(values, attrs.Get(strings.TrimSuffix(name, likeMark)))
	}
	return values, !slices.Contains(values, "")
}

// mayApply reports whether the stack with this key can apply to a key that is
// wanted. Two patterns count as meeting if one covers the other.
func (g *overrideGroup) mayApply(key string, wanted selector) bool {
	if len(wanted.match)+len(wanted.like) == 0 {
		return true
	}
	for i, own := range keyAttrs(g.names, key) {
		covers := func(value string) bool { return value == own.Value }
		if index := g.patterns[i]; index != nil && index.Find(own.Value) != nil {
			covers = index.Find(own.Value).Matches
		}
		name := strings.TrimSuffix(own.Name, likeMark)
		if value := wanted.match.Get(name); value != "" && !covers(value) {
			return false
		}
		for _, p := range wanted.like {
			if p.name == name && !p.Matches(own.Value) && !covers(p.Text) {
				return false
			}
		}
	}
	return true
}

// countOverrides is exact for a few. For many it counts matches, ended ones too.
func (e *Engine) countOverrides(m *meter) (n int64) {
	e.readRules(func(*rules, Time) {
		for _, g := range m.groups {
			n += int64(g.count)
		}
	})
	if n > 0 && n <= smallScan {
		n = 0
		e.eachOverride(m, selector{}, func(listedLayer) { n++ }, func() {})
	}
	return n
}
