package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/codec"
)

// Replica is an engine whose state is a cache of a store that several nodes
// share. Its owner loads the cells that a call needs, makes the call as usual,
// and then stores the changes only if those cells are still as they were.
// Logs passed in and out are in the journal's format.
//
// Reading methods of the engine are safe at any time. The owner must make
// everything else happen one at a time.
type Replica struct {
	Host
	changes capture
}

// Meter identifies the usage of one limit name, kind, per and counts.
type Meter struct {
	ID      int64
	Limit   Limit
	Retired bool
	// Upcoming are the limits that it will have when trials end.
	Upcoming []Limit
}

// Owner returns the name of the meter's limit. That differs from Limit.Name for
// a meter that holds the limit's strikes, its bans or whom it has warned.
func (m Meter) Owner() string { return ownerOf(m.Limit.Name) }

// HoldsBans reports whether the meter's keys are those that its owner has banned.
func (m Meter) HoldsBans() bool { return m.Limit.Name == m.Owner()+banEnding }

// DependsOnUse reports whether a key's [Replica.Lifetime] is known only once it
// is loaded: it may be in debt, or have an end that was fixed when it was charged.
func (m Meter) DependsOnUse() bool {
	return m.Limit.Kind.spec().gradual || m.Limit.Kind == Quota || m.Limit.Name == m.Owner()+warnedEnding
}

// Values returns the attributes of one of the meter's keys.
func (m Meter) Values(key string) Attrs { return keyAttrs(m.Limit.Per, key) }

// Key returns the meter's key for attrs.
func (m Meter) Key(attrs Attrs) string { return keyOf(attrs, m.Limit.Per) }

// Select returns a test of whether a key of the meter, or of one of its companions, has these values and matches these patterns.
func (m Meter) Select(match, like Attrs) (func(key string) bool, error) {
	chosen, err := m.Limit.selector(match, like)
	return func(key string) bool { return chosen.selectsKey(m.Limit.Per, key) }, err
}

// capture is the journal of a replica.
type capture struct{ log []byte }

func (c *capture) Wait(context.Context, persist.Position) error { return nil }
func (c *capture) Err() error                                   { return nil }

func (c *capture) Append(record []byte) persist.Position {
	c.log = append(c.log, record...)
	return 0
}

// NewReplica returns a replica with no limits and no usage. wall is as in [Options].
func NewReplica(clock Clock, wall func() time.Time) *Replica {
	r := new(Replica)
	r.Engine, _ = New(Options{Clock: clock, Wall: wall, Journal: &r.changes, MaxKeys: math.MaxInt, MaxMemory: math.MaxInt64}) // valid options
	r.isReplica = true
	return r
}

// RequestCells appends the cells that a take or a charge of the request needs. There may be none.
func (r *Replica) RequestCells(cells []persist.Cell, req *Request, charging bool) ([]persist.Cell, error) {
	if err := req.validate(charging); err != nil {
		return nil, err
	}
	err := r.eachStep(req, charging, func(s *step) { cells = s.appendCells(cells, !charging) })
	return cells, err
}

// JointCells is RequestCells for a joint request.
func (r *Replica) JointCells(cells []persist.Cell, j *Joint) ([]persist.Cell, error) {
	if err := j.validate(); err != nil {
		return nil, err
	}
	c := jointCall{call: r.begin(), Joint: *j}
	defer c.end()
	if err := c.planParts(); err != nil {
		return nil, err
	}
	for i := range c.plan {
		cells = c.plan[i].appendCells(cells, true)
	}
	return cells, nil
}

// HeldCells appends the cells that a call about an id needs, once its receipt is loaded.
func (r *Replica) HeldCells(cells []persist.Cell, id string) []persist.Cell {
	r.lookAtReceipt(id, func(c *call) {
		for i := range c.held {
			cells = c.held[i].appendCells(cells, false)
		}
	})
	return cells
}

// appendCells appends the key's cell, and then those of its companions.
func (k *keyState) appendCells(cells []persist.Cell, withBan bool) []persist.Cell {
	m, key := k.meter, strings.Clone(k.key)
	cells = append(cells, persist.Cell{Meter: m.id, Key: key})
	for _, companion := range m.all() {
		if companion != nil && (withBan || companion == m.warned) {
			cells = append(cells, persist.Cell{Meter: companion.id, Key: key})
		}
	}
	return cells
}

// IsAhead reports whether an id's loaded receipt is from later rules than the replica's.
func (r *Replica) IsAhead(id string) (ahead bool) {
	r.lookAtReceipt(id, func(c *call) {
		ahead = slices.ContainsFunc(c.receipt.holds, func(h persist.Hold) bool { return h.Meter > c.rules.lastID })
	})
	return ahead
}

// lookAtReceipt runs f with the id's receipt read, if there is one.
func (r *Replica) lookAtReceipt(id string, f func(*call)) {
	c := r.begin()
	defer c.end()
	r.inShard(r.shardOf(id), func(*rules, Time) {
		c.start()
		if c.readReceipt(id) {
			f(c)
		}
	})
}

// Taken reports whether an id still names a request.
func (r *Replica) Taken(id string) bool {
	c := r.begin()
	defer c.end()
	defer c.unlock()
	return c.lockReceipt(id)
}

// Changes visits what calls have changed since it was last called. whole is
// set when an entry replaces the cell's log. Its arguments are valid only
// during the visit.
func (r *Replica) Changes(visit func(cell persist.Cell, entry []byte, whole bool)) {
	log := r.changes.log
	_ = eachEntry(log, func(_ int, e entry, start, end int) { // it was just written
		in := codec.NewReader(e.fields)
		visit(persist.Cell{Meter: in.Int(tagMeter), Key: in.String(tagKey)}, log[start:end], e.op == opPut || e.op == opReceipt)
	})
	r.changes.log = log[:0]
}

// Load applies the next part of a cell's log.
func (r *Replica) Load(cell persist.Cell, log []byte) (err error) {
	l := loader{e: r.Engine, part: r.shardOf(cell.Key)}
	r.inShard(l.part, func(*rules, Time) {
		malformed := eachEntry(log, func(_ int, e entry, _, _ int) {
			if e.op != opPut && e.op != opAdd && e.op != opGiveBack && e.op != opReceipt {
				err = errMalformed
			} else if err == nil {
				err = l.load(e)
			}
		})
		err = cmp.Or(err, malformed)
	})
	return err
}

// Drop forgets a cell.
func (r *Replica) Drop(cell persist.Cell) {
	at := placeOf(cell.Key, r.seed)
	r.inShard(at.shard(), func(rules *rules, _ Time) {
		if cell.Meter == 0 {
			r.removeReceipt(cell.Key)
		} else if m := rules.byID[cell.Meter]; m != nil {
			m.remove(at, cell.Key)
		}
	})
}

// WakeWaiters is for an owner who has made room by dropping cells.
func (r *Replica) WakeWaiters() { r.wakeAll() }

// Retract takes out the latest changes to a cell, given their log, if that is
// quicker than loading the cell again. It reports whether it did.
func (r *Replica) Retract(cell persist.Cell, log []byte) (done bool) {
	adds, others := 0, 0
	err := eachEntry(log, func(_ int, e entry, _, _ int) {
		if e.op == opAdd {
			adds++
		} else {
			others++
		}
	})
	if err != nil || others > 0 {
		return false
	}
	r.lookAt(cell, func(k *keyState, _ Time) {
		// A charge can also change the key's tier, and then need not add to its list.
		if k.live && k.meter.spec.listLike && k.meter.tierNames.list.Load() == nil {
			before := k.heapBytes()
			done = k.usage.(list).dropLast(adds)
			k.countHeapSince(before)
		}
	})
	return done
}

// lookAt runs f on a cell of usage, unless its meter is gone.
func (r *Replica) lookAt(cell persist.Cell, f func(k *keyState, now Time)) {
	if m := r.rules.Load().byID[cell.Meter]; m != nil {
		m.lookAt(cell.Key, f)
	}
}

func (r *Replica) sealedReceipt(id string) (sealed sealedReceipt, found bool) {
	r.inShard(r.shardOf(id), func(*rules, Time) { sealed, found = r.findReceipt(id) })
	return sealed, found
}

// Log appends the shortest log that gives the cell's present state.
func (r *Replica) Log(buf []byte, cell persist.Cell) []byte {
	if cell.Meter == 0 {
		if sealed, found := r.sealedReceipt(cell.Key); found {
			buf = appendReceipt(buf, r.shardOf(cell.Key), cell.Key, sealed)
		}
	}
	r.lookAt(cell, func(k *keyState, _ Time) {
		if k.live {
			buf = appendUsage(buf, k)
		}
	})
	return buf
}

// Lifetime returns a time within which the cell will have run out unless the
// rules change, and whether it holds anything now.
func (r *Replica) Lifetime(cell persist.Cell) (longest Duration, live bool) {
	if cell.Meter == 0 {
		_, live = r.sealedReceipt(cell.Key)
		return r.receiptLifetime(cell.Key), live
	}
	r.lookAt(cell, func(k *keyState, now Time) {
		x := k.meter.extremes()
		for _, s := range k.stacks {
			x.merge(s.extremes())
		}
		x.largest = max(x.largest, k.used) // its own debt, and not the meter's largest
		longest, live = k.meter.spec.lifetime(x), k.live
		if live && !k.meter.spec.listLike { // a crossing is dated ahead
			longest = max(longest, k.usage.fallsTo(0, k.runsOut).Sub(now))
		}
	})
	return longest, live
}

func (r *Replica) receiptLifetime(id string) Duration {
	longest := IDLifetime
	for _, held := range r.HeldCells(nil, id) {
		if r.rules.Load().byID[held.Meter].spec.leases {
			lease, _ := r.Lifetime(held)
			longest = max(longest, lease)
		}
	}
	return longest
}
