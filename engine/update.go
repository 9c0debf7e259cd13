package engine

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
)

// Update is a set of changes that take effect, and are stored, as one.
type Update struct {
	// Limits, unless nil, replace the limits and their overrides from the file.
	Limits []Limit
	// Since, unless zero, dates the update back, as when a trial ended while no
	// process was running.
	Since Time
	// Overrides each replace the run-time overrides with their match.
	Overrides []OverrideStack
	// Reset forgets usage. Its Author is unused.
	Reset *Reset
	// Release ends the lease with this id.
	Release string
	// Notes are stored for the engine's owner, unread. A nil value deletes one.
	Notes map[string][]byte
}

// SetLimits replaces the limits at once, and keeps usage.
func (e *Engine) SetLimits(ctx context.Context, limits []Limit) error {
	_, err := e.Apply(ctx, Update{Limits: append([]Limit{}, limits...)})
	return err
}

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

// Apply makes an update, or none of it if any part is invalid. It returns the
// number of live keys that were reset.
func (e *Engine) Apply(ctx context.Context, u Update) (keysReset int, err error) {
	if err := cmp.Or(ValidateLimits(u.Limits), checkStacks(u)); err != nil {
		return 0, err
	}
	err = e.change(ctx, func(c *call) error {
		if u.Reset != nil {
			if keysReset, err = c.reset(*u.Reset); err != nil {
				return err
			}
		}
		since := c.now
		if u.Since != 0 {
			since = min(u.Since, c.now)
		}
		if u.Release != "" && c.findReceipt(u.Release) {
			c.release()
		}
		if u.Limits != nil {
			c.setLimits(u.Limits, e.nextMoment(since))
		}
		for _, stack := range u.Overrides {
			c.setStack(stack, e.nextMoment(since))
		}
		for key, value := range u.Notes {
			e.setNote(key, value)
			c.record = appendNote(c.record, placeOf(key, e.seed).shard(), key, value)
		}
		return nil
	})
	return keysReset, err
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

// change runs f with every shard locked, and waits for what it records.
func (e *Engine) change(ctx context.Context, f func(*call) error) error {
	if err := e.ready(ctx); err != nil {
		return err
	}
	c := e.begin()
	e.lockAll()
	c.start()
	c.now = e.clock.Now()
	err := f(c)
	end := c.flush()
	e.unlockAll()
	c.end()
	e.rankings.clear()
	if err != nil {
		return err
	}
	return e.wait(ctx, end)
}

func (e *Engine) nextMoment(at Time) moment {
	e.lastChange = moment{max(at, e.lastChange.At), e.lastChange.Seq + 1}
	return e.lastChange
}

func (c *call) setLimits(limits []Limit, at moment) {
	e, old := c.e, c.rules
	before := appendRules(nil, old)
	byName := map[string][]*meter{}
	for _, m := range old.meters {
		byName[m.name] = append(byName[m.name], m)
	}
	meters, inForce, lastID := make([]*meter, 0, len(limits)), map[*meter]bool{}, old.lastID
	for _, l := range limits {
		var m *meter
		if i := slices.IndexFunc(byName[l.Name], func(m *meter) bool { return m.isFor(l) }); i >= 0 {
			m = byName[l.Name][i]
		} else {
			lastID++
			m = newMeter(lastID, l)
		}
		m.define(l, false, at)
		meters, inForce[m] = append(meters, m), true
	}
	for _, m := range old.meters {
		if !inForce[m] {
			m.define(m.limit, true, at)
			meters = append(meters, m)
		}
	}
	c.rules = indexRules(meters, lastID)
	e.rules.Store(c.rules)
	e.bindShapes()
	if after := appendRules(nil, c.rules); !bytes.Equal(before, after) {
		c.record = append(c.record, after...)
	}
	c.setFileOverrides(limits, at)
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

// Validate checks that r makes sense for the limit.
func (r Reset) Validate(l Limit) error {
	if len(r.Match) == 0 && !r.All {
		return Errorf(ErrInvalid, "name the keys to reset with attribute=value, or pass --all to reset every key of %s", l.Name)
	}
	return l.validateMatch(r.Match)
}

func (c *call) reset(r Reset) (live int, err error) {
	m, err := c.rules.meter(r.Limit)
	if err != nil {
		return 0, err
	}
	if err := r.Validate(m.limit); err != nil {
		return 0, err
	}
	var v lens
	for _, shard := range c.e.shardsWith(m, r.Match) {
		dropped := false
		m.filter(shard, func(key string, _ *head, u usage) bool {
			if !m.matches(key, r.Match) {
				return true
			}
			v.focus(m, key, c.e.seed, c.now)
			if _, inUse := v.settle(u, c.now); inUse {
				live++
			}
			dropped = true
			return false
		})
		if dropped {
			c.record = appendReset(c.record, shard, m, r.Match)
		}
	}
	return live, nil
}

var everyShard = func() (all []int) {
	for shard := range shardCount {
		all = append(all, shard)
	}
	return all
}()

// shardsWith returns the shards that can hold keys with a valid match.
func (e *Engine) shardsWith(m *meter, match Attrs) []int {
	if len(match) == len(m.per) {
		return []int{placeOf(keyOf(match, m.per), e.seed).shard()}
	}
	return everyShard
}

func (e *Engine) setNote(key string, value []byte) {
	s := &e.shards[placeOf(key, e.seed).shard()]
	if value == nil {
		delete(s.notes, key)
		return
	}
	if s.notes == nil {
		s.notes = map[string][]byte{}
	}
	s.notes[strings.Clone(key)] = bytes.Clone(value)
}

// Note returns what an [Update] stored under key, or nil. It must not be changed.
func (e *Engine) Note(key string) (value []byte) {
	shard := placeOf(key, e.seed).shard()
	e.locked(shard, func() { value = e.shards[shard].notes[key] })
	return value
}
