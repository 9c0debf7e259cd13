package engine

import (
	"slices"
	"strings"
)

// minSweepInserts keeps a small shard from being swept for every new key.
const minSweepInserts = 16

// Sweep drops one part's idle keys and ids, and rules that no longer matter.
// It changes no decision and writes nothing. Adding keys sweeps too, so an
// owner needs to call it only to get memory back when traffic stops.
func (e *Engine) Sweep(part int) { e.sweep(part) }

// sweep returns how many keys and ids it kept.
func (e *Engine) sweep(part int) (kept int) {
	if part == rulesPart {
		e.whenDue(0, e.pruneMeters)
		return 0
	}
	defer e.whenDue(part, func(now Time, really bool) bool { return e.pruneOverrides(part, now, really) })
	if e.partial {
		return 0
	}
	var leases []string
	e.locked(part, func() {
		now, s := e.clock.Now(), &e.shards[part]
		for _, m := range e.rules.Load().meters {
			kept += e.eachLive(m, part, now, func(*probe) {})
		}
		if s.receipts != nil {
			var r receipt
			e.ids.Add(-int64(s.receipts.retain(func(id string, c *cell[sealedReceipt]) bool {
				if r.decode(&reader{rest: string(c.state)}); r.leased {
					leases = append(leases, strings.Clone(id))
				}
				return r.leased || now.Sub(r.at) < IDLifetime
			})))
			if kept += s.receipts.count; s.receipts.count == 0 {
				s.receipts = nil
			}
		}
		s.sweepIn = kept / 2
	})
	// Whether a lease is still held is known in the shards of its keys.
	c := e.begin()
	for _, id := range leases {
		if !c.lockReceipt(id) && !c.holdsSlot() {
			e.removeReceipt(id)
		}
		c.unlock()
	}
	c.end()
	return kept
}

// eachLive visits the meter's live keys in a locked shard, drops the others,
// and returns how many there are.
func (e *Engine) eachLive(m *meter, shard int, now Time, visit func(*probe)) int {
	if m.tables[shard] == nil {
		return 0
	}
	var p probe
	return m.filter(shard, func(key string, h *head, u usage) bool {
		p.focus(m, key, e.seed, now)
		if p.runs, p.live = p.settle(u, now); p.live {
			p.key, p.head, p.usage, p.used = key, h, u, u.used()
			visit(&p)
		}
		return p.live
	})
}

// makeRoom sweeps a bounded number of keys when the engine is at a bound, in
// case idle ones are in the way. It reports whether any went.
func (e *Engine) makeRoom() bool {
	before := e.Counts()
	for visited, n := 0, 0; visited < 2048 && n < shardCount; n++ {
		visited += e.sweep(int(e.sweepNext.Add(1) % shardCount))
	}
	after := e.Counts()
	return after.Keys < before.Keys || after.IDs < before.IDs
}

// whenDue asks under one lock whether there is anything to prune, and only
// then takes all of them.
func (e *Engine) whenDue(shard int, prune func(now Time, really bool) bool) {
	var due bool
	e.locked(shard, func() { due = prune(e.clock.Now(), false) })
	if due {
		e.lockAll()
		defer e.unlockAll()
		prune(e.clock.Now(), true)
	}
}

// lifetime returns the time after which a change to the named limit no longer
// matters, because all use from before it has run out.
func (e *Engine) lifetime(limit string) (longest Duration) {
	var overrides reach
	if b := e.books[limit]; b != nil {
		overrides = b.reach
	}
	for _, m := range e.rules.Load().meters {
		if m.name == limit {
			longest = max(longest, m.lifetime(overrides))
		}
	}
	return longest
}

func (e *Engine) pruneMeters(now Time, really bool) (due bool) {
	old := e.rules.Load()
	for _, m := range old.meters {
		if len(m.past) == 0 {
			continue
		}
		lifetime, over := e.lifetime(m.name), 0
		for over < len(m.past) && now.Sub(m.past[over].Until.At) >= lifetime {
			over++
		}
		if due = due || over > 0; really {
			m.past = slices.Delete(m.past, 0, over)
		}
	}
	if really {
		gone := func(m *meter) bool { return m.retired && len(m.past) == 0 }
		e.rules.Store(indexRules(slices.DeleteFunc(slices.Clone(old.meters), gone), old.lastID))
	}
	return due
}

func (e *Engine) pruneOverrides(shard int, now Time, really bool) (due bool) {
	for name, b := range e.books {
		lifetime := e.lifetime(name)
		over := func(l layer) bool {
			ended := now.Sub(l.until.At)
			return ended >= lifetime || ended >= 0 && !e.rules.Load().setsPace(name, &l)
		}
		for _, s := range b.shapes {
			for key, stack := range s.stacks[shard] {
				if !slices.ContainsFunc(stack, over) {
					continue
				}
				if due = true; really {
					b.store(stackRef{s, key}, slices.DeleteFunc(slices.Clone(stack), over), e.seed)
				}
			}
		}
		unused := func(s *shape) bool { return s.count == 0 }
		if !slices.ContainsFunc(b.shapes, unused) {
			continue
		}
		if due = true; really {
			if b.shapes = slices.DeleteFunc(b.shapes, unused); len(b.shapes) == 0 {
				delete(e.books, name)
			}
			e.bindShapes()
		}
	}
	return due
}

// Counts are the sizes of an engine's state, including what is idle but not yet swept.
type Counts struct {
	Keys, IDs int64
	// Overrides counts the matches that have any.
	Overrides int64
}

// Counts returns the sizes of the state.
func (e *Engine) Counts() (n Counts) {
	e.locked(0, func() {
		for _, m := range e.rules.Load().meters {
			n.Keys += m.keys.Load()
		}
		for _, b := range e.books {
			for _, s := range b.shapes {
				n.Overrides += int64(s.count)
			}
		}
	})
	n.IDs = e.ids.Load()
	return n
}
