package engine

import (
	"bytes"
	"context"
	"strings"

	"github.com/sluice/sluice/engine/persist"
)

// Update is a set of changes that take effect, and are stored, as one.
type Update struct {
	// Limits, unless nil, replace the limits and their overrides from the file.
	// Trials and Source then replace theirs too.
	Limits []Limit
	Trials []Trial
	// KeepsOverrides leaves those from the file as they are, which spares comparing them.
	KeepsOverrides bool
	// Source lets the engine's owner tell later whether the limits are still the ones that it set.
	Source string
	// Overrides each replace the run-time overrides with their match.
	Overrides []OverrideStack
	Reset     *Reset
	// Release ends the lease with this id.
	Release string
	// Notes are stored for the engine's owner, unread. A nil value deletes one.
	Notes map[string][]byte
}

func (u *Update) validate() error {
	for _, t := range u.Trials {
		if err := t.Limit.Validate(); err != nil {
			return err
		}
	}
	for _, s := range u.Overrides {
		if err := s.validate(); err != nil {
			return err
		}
	}
	return ValidateLimits(u.Limits)
}

// SetLimits replaces the limits at once, and keeps usage.
func (e *Engine) SetLimits(ctx context.Context, limits []Limit) error {
	_, err := e.Apply(ctx, Update{Limits: append([]Limit{}, limits...)})
	return err
}

// Apply makes an update, or none of it if any part is invalid. It returns the
// number of live keys that were reset.
func (e *Engine) Apply(ctx context.Context, u Update) (keysReset int, err error) {
	if err := u.validate(); err != nil {
		return 0, err
	}
	var inFile []fileOverride
	prepare := func() {
		if u.Limits != nil && !u.KeepsOverrides {
			inFile = e.changedFileOverrides(u.Limits)
		}
	}
	err = e.update(ctx, prepare, func(c *call) (err error) {
		if u.Reset != nil {
			keysReset, err = c.reset(*u.Reset)
		}
		if err == nil {
			c.apply(&u, inFile)
		}
		return err
	})
	return keysReset, err
}

func (c *call) apply(u *Update, inFile []fileOverride) {
	if u.Release != "" && c.readReceipt(u.Release) && c.checkReceipt() {
		c.release()
	}
	if u.Limits != nil {
		at := c.nextMoment()
		c.setLimits(u, at)
		for _, o := range inFile {
			c.replaceLayers(o.limit, o.match, true, o.layers, at)
		}
	}
	for _, stack := range u.Overrides {
		c.setStack(stack)
	}
	for key, value := range u.Notes {
		c.e.setNote(key, value)
		c.record = appendNote(c.record, c.e.shardOf(key), key, value)
	}
}

// update runs prepare while decisions go on, and then change with everything
// locked. It waits for what that records.
func (e *Engine) update(ctx context.Context, prepare func(), change func(*call) error) (err error) {
	if err := e.ready(ctx); err != nil {
		return err
	}
	c := e.begin()
	var end persist.Position
	e.updating.Lock()
	prepare()
	e.exclusively(func(now Time) {
		c.start()
		c.now = now
		err = change(c)
		end = c.flush()
	})
	e.updating.Unlock()
	c.end()
	e.rankings.clear()
	e.wakeAll()
	if err != nil {
		return err
	}
	return e.wait(ctx, end)
}

func (c *call) nextMoment() moment {
	e := c.e
	e.lastChange = moment{max(c.now, e.lastChange.at), e.lastChange.seq + 1}
	return e.lastChange
}

func (c *call) setLimits(u *Update, at moment) {
	d := c.rules.definitions
	before := appendRules(nil, &d, forever)
	var inForce []Limit
	inForce, d.successors = schedule(u.Limits, u.Trials, at.at)
	d.source = u.Source
	d = c.e.redefine(d, inForce, at)
	if !bytes.Equal(before, appendRules(nil, &d, forever)) {
		since := d.recorded
		d.recorded = at
		c.record = appendRules(c.record, &d, since)
	}
	c.e.install(d)
	c.rules = c.e.rules.Load()
}

func (e *Engine) setNote(key string, value []byte) {
	s := &e.shards[e.shardOf(key)]
	if value == nil {
		delete(s.notes, key)
	} else {
		put(&s.notes, strings.Clone(key), bytes.Clone(value))
	}
}

// Note returns what an [Update] stored under key, or nil. It must not be changed.
func (e Host) Note(key string) (value []byte) {
	shard := e.shardOf(key)
	e.inShard(shard, func(*rules, Time) { value = e.shards[shard].notes[key] })
	return value
}
