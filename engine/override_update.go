package engine

import (
	"context"
	"slices"
)

// Override adds a run-time override as [OverrideStack.With] describes. To
// clear one, apply an empty stack.
func (e *Engine) Override(ctx context.Context, o Override) error {
	return e.update(ctx, func() {}, func(c *call) error {
		m, err := c.rules.meter(o.Limit)
		if err != nil {
			return err
		}
		if err := o.Validate(m.limit); err != nil {
			return err
		}
		c.setStack(e.runTimeStack(o.Limit, m.limit.ByNetwork(o.Match), o.Like, c.now).With(o))
		return nil
	})
}

// OverrideStack returns the run-time overrides with exactly these values and patterns.
func (e *Engine) OverrideStack(limit string, match, like Attrs) (s OverrideStack) {
	e.readRules(func(_ *rules, now Time) { s = e.runTimeStack(limit, match, like, now) })
	return s
}

func (e *Engine) runTimeStack(limit string, match, like Attrs, now Time) OverrideStack {
	found, joined := OverrideStack{Limit: limit, Match: match, Like: like, At: now}, match.JoinLike(like)
	if s := e.findStack(limit, joined); s != nil {
		for _, l := range s.layers {
			if l.origin != fromFile && l.activeAt(now) {
				found.Overrides = append(found.Overrides, l.override(limit, joined, now))
			}
		}
	}
	return found
}

func (c *call) setStack(s OverrideStack) {
	at := c.nextMoment()
	var want []layer
	for _, o := range s.Overrides {
		if o.For == 0 {
			want = append(want, newLayer(&o, permanent, never))
		} else if until := s.At.Add(o.For); until > at.at {
			want = append(want, newLayer(&o, timed, until))
		}
	}
	c.replaceLayers(s.Limit, s.Match.JoinLike(s.Like), false, want, at)
}

// fileOverride is what the policies file now has for a match: one layer, or none.
type fileOverride struct {
	limit  string
	match  Attrs
	layers []layer
}

// changedFileOverrides compares the overrides of some limits with those in
// force. It holds up no decision, however many there are.
func (e *Engine) changedFileOverrides(limits []Limit) (changed []fileOverride) {
	wanted := map[*stack]bool{}
	for _, l := range limits {
		for some := range slices.Chunk(l.Overrides, 256) {
			e.readRules(func(*rules, Time) {
				for i := range some {
					match := l.ByNetwork(some[i].Match).JoinLike(some[i].Like)
					s, want := e.findStack(l.Name, match), newLayer(&some[i], fromFile, never)
					wanted[s] = true
					if s == nil || !slices.Contains(s.layers, want) {
						changed = append(changed, fileOverride{l.Name, match, []layer{want}})
					}
				}
			})
		}
	}
	for shard := range shardCount {
		e.readRules(func(*rules, Time) {
			e.eachStack(shard, func(limit string, g *overrideGroup, key string, s *stack) {
				if len(s.layers) > 0 && s.layers[0].origin == fromFile && !wanted[s] {
					changed = append(changed, fileOverride{limit: limit, match: keyAttrs(g.names, key)})
				}
			})
		})
	}
	return changed
}

func (c *call) replaceLayers(limit string, match Attrs, inFile bool, want []layer, at moment) {
	var changed *stack
	var since moment
	shard := c.e.changeStack(limit, match, func(s *stack) {
		old := s.layers
		since = s.past.end()
		s.replace(inFile, want, at, c.rules.bearsOnExpiry(limit))
		if !slices.Equal(old, s.layers) {
			changed = s
		}
	})
	if changed != nil && c.e.journal != nil {
		c.record = appendStack(c.record, shard, limit, match, changed, since)
	}
}

// bearsOnExpiry returns a test of whether a step from some numbers to others
// changes how long use of a limit lasts.
func (r *rules) bearsOnExpiry(limit string) func(before, after *Numbers) bool {
	return func(before, after *Numbers) bool {
		return slices.ContainsFunc(r.meters, func(m *meter) bool {
			return m.name == limit && m.spec.lasting(before) != m.spec.lasting(after)
		})
	}
}
