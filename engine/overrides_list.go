package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

type listedLayer struct {
	m   *meter
	ref stackRef
	// depth is the place in its stack.
	depth int
	layer *layer
}

// Overrides returns one page of the overrides in force, from the file and from run time.
func (e *Engine) Overrides(ctx context.Context, q OverrideQuery) (page OverridePage, err error) {
	if q.Count, err = PageSize(q.Offset, q.Count); err != nil {
		return page, err
	}
	meters := e.rules.Load().meters
	if q.Limit != "" {
		m, err := e.rules.Load().meter(q.Limit)
		if err != nil {
			return page, err
		}
		if err := (Limit{Name: m.name, Per: m.per}).validateMatch(q.Match); err != nil {
			return page, err
		}
		meters = []*meter{m}
	}
	first := topOf[listedLayer]{n: q.Offset + q.Count, compare: func(a, b listedLayer) int {
		if a.ref.shape != b.ref.shape {
			return cmp.Or(strings.Compare(a.m.name, b.m.name), slices.Compare(a.ref.shape.names, b.ref.shape.names))
		}
		return cmp.Or(strings.Compare(a.ref.key, b.ref.key), b.depth-a.depth)
	}}
	now := e.Now()
	for _, m := range meters {
		e.eachOverride(m, q.Match, func(l listedLayer) {
			if page.Total++; first.wants(l) {
				first.add(l)
			}
		}, first.trim)
		if err := ctx.Err(); err != nil {
			return page, err
		}
	}
	page.Overrides = []Override{}
	for _, l := range pageOf(first.sorted(), q.Offset, q.Count) {
		page.Overrides = append(page.Overrides, l.layer.override(l.m.name, inOrderOf(l.m.per, l.ref.match()), now))
	}
	return page, nil
}

// eachOverride visits the meter's overrides in force that could apply to a
// key with these values. It calls between whenever it holds no lock.
func (e *Engine) eachOverride(m *meter, values Attrs, visit func(listedLayer), between func()) {
	var shapes []boundShape
	e.locked(0, func() {
		if !m.retired {
			shapes = m.shapes
		}
	})
	for _, s := range shapes {
		visitStack := func(key string, stack []layer, now moment) {
			for depth := range stack {
				if stack[depth].activeBefore(now) {
					visit(listedLayer{m, stackRef{s.shape, key}, depth, &stack[depth]})
				}
			}
		}
		given := slices.DeleteFunc(values.Pick(s.names), func(a Attr) bool { return a.Value == "" })
		if len(given) == len(s.names) {
			ref := stackRef{s.shape, keyOf(values, s.names)}
			e.locked(0, func() { visitStack(ref.key, ref.layers(e.seed), endOf(e.clock.Now())) })
			continue
		}
		for shard := range shardCount {
			e.locked(shard, func() {
				if len(s.stacks[shard]) == 0 {
					return
				}
				now := endOf(e.clock.Now())
				for key, stack := range s.stacks[shard] {
					if len(given) == 0 || keyAttrs(s.names, key).Has(given) {
						visitStack(key, stack, now)
					}
				}
			})
			between()
		}
	}
}

// countOverrides is exact for a few. For many it counts matches, ended ones too.
func (e *Engine) countOverrides(m *meter) (n int64) {
	e.locked(0, func() {
		for _, s := range m.shapes {
			n += int64(s.count)
		}
	})
	if n > 0 && n <= smallScan {
		n = 0
		e.eachOverride(m, nil, func(listedLayer) { n++ }, func() {})
	}
	return n
}
