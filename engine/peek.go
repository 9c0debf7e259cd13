package engine

import (
	"context"
	"slices"
)

// Peek gives the verdict of Take and the room as it is now. It never charges.
func (e *Engine) Peek(ctx context.Context, req Request) (x Explanation, err error) {
	if err := ctx.Err(); err != nil {
		return x, err
	}
	c := e.begin()
	defer c.end()
	_, repeated, err := c.open(&req)
	if err != nil {
		return x, err
	}
	defer c.unlock()
	c.judge(&req, repeated, &x.Decision)
	x.Remaining = Count{}
	c.room(&x.Decision)
	for i := range c.probes {
		p := &c.probes[i]
		v := Verdict{Usage: p.describe(c.now)}
		v.Sources = p.sources(v.Key, c.now)
		if code, wait := p.verdict(req.Cost, c.now, repeated); code != "" {
			v.Denial = new(p.denial(code, wait, req.Cost))
		}
		x.Limits = append(x.Limits, v)
	}
	return x, nil
}

// describe returns the state of a key that has been looked at.
func (p *probe) describe(now Time) Usage {
	spec := p.m.spec
	row := Usage{
		Limit: p.m.name, Kind: spec.kind, Key: keyAttrs(p.m.per, string([]byte(p.key))),
		Numbers: spec.withDefaults(p.Numbers), Used: p.used, Size: p.size,
		Off: p.off, Shadow: p.m.limit.Shadow, Exempt: p.exempt, Blocked: p.blockedUntil != 0,
		Overridden: slices.ContainsFunc(p.layers, func(l matchedLayer) bool { return l.activeBefore(endOf(now)) }),
	}
	if !p.live {
		return row
	}
	row.ResetsIn = p.usage.fallsTo(0, p.runs).Sub(now)
	if !p.off && !p.exempt && p.used >= p.size {
		row.OpensIn = p.usage.fallsTo(p.size-1, p.runs).Sub(now)
	}
	if d, ok := p.usage.(describer); ok {
		d.describe(&row, p.runs, now)
	}
	return row
}

// sources tells where each number in force comes from, and any block or exemption.
func (p *probe) sources(key Attrs, now Time) (sources []Source) {
	strongest := func(gives func(*layer) bool) *Override {
		for _, l := range p.layers {
			if l.activeBefore(endOf(now)) && gives(l.layer) {
				return new(l.override(p.m.name, inOrderOf(p.m.per, key.Pick(l.shape.names)), now))
			}
		}
		return nil
	}
	inForce, uses := p.m.spec.withDefaults(p.Numbers), p.m.spec.kind.Fields()
	for i, f := range inForce.Fields() {
		if slices.Contains(uses, f.Name) && (*f.Value != 0 || f.Name == "cap" || f.Name == "window") {
			sources = append(sources, Source{Field: f.Name, Override: strongest(func(l *layer) bool { return *l.Fields()[i].Value != 0 })})
		}
	}
	if p.blockedUntil != 0 {
		sources = append(sources, Source{Field: "block", Override: strongest(func(l *layer) bool { return l.block && l.until.At == p.blockedUntil })})
	}
	if p.exempt {
		sources = append(sources, Source{Field: "exempt", Override: strongest(func(l *layer) bool { return l.exempt })})
	}
	return sources
}

func inOrderOf(per []string, match Attrs) Attrs {
	slices.SortFunc(match, func(a, b Attr) int { return slices.Index(per, a.Name) - slices.Index(per, b.Name) })
	return match
}
