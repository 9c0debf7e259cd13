package engine

import (
	"maps"
	"slices"
)

// forgetBy returns the time up to which changes to the named limit no longer
// matter, because all use from before them has run out.
func (e *Engine) forgetBy(limit string, now Time) Time { return now - Time(e.lifetime(limit)) }

func (e *Engine) lifetime(limit string) (longest Duration) {
	var overrides extremes
	if set := e.overrides[limit]; set != nil {
		overrides = set.extremes
	}
	for _, m := range e.rules.Load().meters {
		if m.name == limit {
			longest = max(longest, m.lifetime(overrides))
		}
	}
	return longest
}

// Pruning needs everything locked, so it first looks whether there is anything to prune.

func (e *Engine) pruneMeters() {
	unused := func(m *meter) bool { return m.retired && m.upcoming == nil && len(m.past.list) == 0 }
	due := false
	e.readRules(func(r *rules, now Time) {
		due = slices.ContainsFunc(r.meters, func(m *meter) bool {
			return unused(m) || len(m.past.list) > 0 && m.past.endedBy(e.forgetBy(m.name, now))
		})
	})
	if !due {
		return
	}
	e.exclusively(func(now Time) {
		d := e.rules.Load().definitions
		for _, m := range d.meters {
			if len(m.past.list) > 0 {
				m.past.dropThrough(e.forgetBy(m.name, now))
			}
			if unused(m) {
				m.tables = [shardCount]usageTable{}
				m.memory.grow(-m.memory.bytes.Load())
			}
		}
		d.meters = slices.DeleteFunc(slices.Clone(d.meters), unused)
		e.install(d)
	})
}

func (e *Engine) pruneOverrides(shard int) {
	due := false
	e.inShard(shard, func(_ *rules, now Time) {
		e.shards[shard].dropUnwantedSummaries()
		for limit, set := range e.overrides {
			p := e.prunerOf(limit, now)
			due = due || slices.ContainsFunc(set.groups, func(g *overrideGroup) bool { return p.isDue(g, shard) })
		}
	})
	if !due {
		return
	}
	e.exclusively(func(now Time) {
		for limit, set := range e.overrides {
			p := e.prunerOf(limit, now)
			for _, g := range set.groups {
				p.prune(g, shard)
			}
			set.groups = slices.DeleteFunc(set.groups, func(g *overrideGroup) bool { return g.count == 0 })
		}
		maps.DeleteFunc(e.overrides, func(_ string, set *overrideSet) bool { return len(set.groups) == 0 })
		e.bindOverrides()
	})
}

func (s *shard) dropUnwantedSummaries() {
	for name, summary := range s.summaries {
		if !summary.wanted {
			delete(s.summaries, name)
		}
		summary.wanted = false
	}
}

// pruner tells what no longer matters among the overrides of one limit.
type pruner struct {
	now, forgetBy Time
	bearsOnExpiry func(before, after *Numbers) bool
}

func (e *Engine) prunerOf(limit string, now Time) pruner {
	return pruner{now, e.forgetBy(limit, now), e.rules.Load().bearsOnExpiry(limit)}
}

func (p pruner) isOver(l layer) bool {
	if l.activeAt(p.now) {
		return false
	}
	return l.until <= p.forgetBy || !p.bearsOnExpiry(new(l.Numbers), new(Numbers))
}

func (p pruner) hasWork(s *stack) bool {
	return s.past.endedBy(p.forgetBy) || slices.ContainsFunc(s.layers, p.isOver)
}

func (p pruner) isDue(g *overrideGroup, shard int) bool {
	for _, s := range g.stacks[shard] {
		if p.hasWork(s) {
			return true
		}
	}
	return g.count == 0
}

func (p pruner) prune(g *overrideGroup, shard int) {
	for key, s := range g.stacks[shard] {
		if p.hasWork(s) {
			s.past.dropThrough(p.forgetBy)
			s.layers = slices.DeleteFunc(slices.Clone(s.layers), p.isOver)
			g.dropIfEmpty(shard, key)
		}
	}
}
