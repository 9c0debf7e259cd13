package engine

import (
	"context"
	"slices"
)

// Override adds a run-time override as [OverrideStack.With] describes. To
// clear one, apply an empty stack.
func (e *Engine) Override(ctx context.Context, o Override) error {
	return e.change(ctx, func(c *call) error {
		m, err := c.rules.meter(o.Limit)
		if err != nil {
			return err
		}
		if err := o.Validate(m.limit); err != nil {
			return err
		}
		c.setStack(e.stack(o.Limit, o.Match, c.now).With(o), e.nextMoment(c.now))
		return nil
	})
}

// checkStacks refuses a match that no key could have. It lets the rest of an
// override pass, since one that was valid when made must stay restorable.
func checkStacks(u Update) error {
	for _, s := range u.Overrides {
		names := sortedNames(s.Match)
		if len(names) > maxPer {
			return Errorf(ErrInvalid, "an override matches at most %d attributes", maxPer)
		}
		if err := (Limit{Name: s.Limit, Per: names}).validateMatch(s.Match); err != nil {
			return err
		}
		for _, o := range s.Overrides {
			for _, f := range o.Fields() {
				if *f.Value < 0 {
					return fieldError(f.Name, "%s cannot be negative", f.Name)
				}
			}
		}
	}
	return nil
}

func (c *call) setFileOverrides(limits []Limit, at moment) {
	wanted := map[stackRef]bool{}
	for _, l := range limits {
		for _, o := range l.Overrides {
			b, ref := c.e.locate(l.Name, o.Match)
			wanted[ref] = true
			c.restack(l.Name, b, ref, []layer{newLayer(o, fromFile, forever)}, true, at)
		}
	}
	for name, b := range c.e.books {
		for ref := range b.inFile {
			if !wanted[ref] {
				c.restack(name, b, ref, nil, true, at)
			}
		}
	}
}

func (c *call) setStack(s OverrideStack, at moment) {
	var want []layer
	for _, o := range s.Overrides {
		if o.For == 0 {
			want = append(want, newLayer(o, permanent, forever))
		} else if until := (moment{At: s.At.Add(o.For)}); at.before(until) {
			want = append(want, newLayer(o, timed, until))
		}
	}
	b, ref := c.e.locate(s.Limit, s.Match)
	c.restack(s.Limit, b, ref, want, false, at)
}

func (c *call) restack(limit string, b *book, ref stackRef, want []layer, file bool, at moment) {
	old := ref.layers(c.e.seed)
	stack := restack(old, want, file, at, func(l *layer) bool { return c.rules.setsPace(limit, l) })
	if !slices.Equal(old, stack) {
		b.store(ref, stack, c.e.seed)
		c.record = appendStack(c.record, placeOf(ref.key, c.e.seed).shard(), limit, ref, stack)
	}
}

// setsPace reports whether a layer bears on how fast use runs out, and so
// still matters after it has ended.
func (r *rules) setsPace(limit string, l *layer) bool {
	refills := func(m *meter) bool { return m.name == limit && m.spec.refills }
	return l.Window != 0 || l.Lease != 0 || (l.Cap != 0 || l.Burst != 0) && slices.ContainsFunc(r.meters, refills)
}

// OverrideStack returns the run-time overrides with exactly this match.
func (e *Engine) OverrideStack(limit string, match Attrs) (s OverrideStack) {
	e.locked(0, func() { s = e.stack(limit, match, e.clock.Now()) })
	return s
}

func (e *Engine) stack(limit string, match Attrs, now Time) OverrideStack {
	s := OverrideStack{Limit: limit, Match: match, At: now}
	names := sortedNames(match)
	if b := e.books[limit]; b != nil && b.shape(names) != nil {
		for _, l := range (stackRef{b.shape(names), keyOf(match, names)}).layers(e.seed) {
			if l.origin != fromFile && l.activeBefore(endOf(now)) {
				s.Overrides = append(s.Overrides, l.override(limit, match, now))
			}
		}
	}
	return s
}
