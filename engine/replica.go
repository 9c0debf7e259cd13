package engine

import (
	"context"
	"math"
	"slices"
)

// Replica is an engine whose state is a cache of a store that several nodes
// share. Its owner loads the cells that a call needs, makes the call as usual,
// and then stores the changes only if those cells are still as they were.
// Logs passed in and out are in the journal's format.
//
// Reading methods of the engine are safe at any time. The owner must make
// everything else happen one at a time.
type Replica struct {
	*Engine
	changes capture
}

// Cell is the unit that is loaded and stored: one key of one meter, or with
// Meter zero the receipt of the id in Key.
type Cell struct {
	Meter int64
	Key   string
}

// Meter identifies the usage of one limit name, kind and per.
type Meter struct {
	ID      int64
	Limit   Limit
	Retired bool
}

// Values returns the attributes of one of the meter's keys.
func (m Meter) Values(key string) Attrs { return keyAttrs(m.Limit.Per, key) }

// Key returns the meter's key for attrs.
func (m Meter) Key(attrs Attrs) string { return keyOf(attrs, m.Limit.Per) }

// capture is the journal of a replica.
type capture struct{ log []byte }

func (c *capture) Wait(context.Context, Position) error { return nil }
func (c *capture) Err() error                           { return nil }

func (c *capture) Append(record []byte) Position {
	c.log = append(c.log, record...)
	return 0
}

// NewReplica returns a replica with no limits and no usage.
func NewReplica(clock Clock) *Replica {
	r := new(Replica)
	r.Engine, _ = New(Options{Clock: clock, Journal: &r.changes, MaxKeys: math.MaxInt}) // valid options
	r.partial = true
	return r
}

// Meters lists the meters, retired ones too.
func (r *Replica) Meters() (meters []Meter) {
	r.locked(0, func() {
		for _, m := range r.rules.Load().meters {
			meters = append(meters, Meter{m.id, m.limit, m.retired})
		}
	})
	return meters
}

// RequestCells appends the cells of a request's keys.
func (r *Replica) RequestCells(cells []Cell, req *Request) ([]Cell, error) {
	if err := req.validate(); err != nil {
		return nil, err
	}
	c := r.begin()
	defer c.end()
	c.start()
	if _, err := c.aimAll(req); err != nil {
		return nil, err
	}
	return appendCells(cells, c.probes), nil
}

// HeldCells appends the cells that an id's loaded receipt was charged to.
func (r *Replica) HeldCells(cells []Cell, id string) []Cell {
	c := r.begin()
	defer c.end()
	c.start()
	r.locked(placeOf(id, r.seed).shard(), func() { c.readReceipt(id) })
	return appendCells(cells, c.held)
}

func appendCells(cells []Cell, probes []probe) []Cell {
	for i := range probes {
		cells = append(cells, Cell{probes[i].m.id, string([]byte(probes[i].key))})
	}
	return cells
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
func (r *Replica) Changes(visit func(cell Cell, entry []byte, whole bool)) {
	log := r.changes.log
	for in := (reader{rest: view(log)}); in.rest != ""; {
		start := len(log) - len(in.rest)
		in.int()
		entry := in.string()
		fields, cell := reader{rest: entry[1:]}, Cell{}
		if op(entry[0]) != opReceipt {
			cell.Meter = fields.int()
		}
		cell.Key = fields.string()
		visit(cell, log[start:len(log)-len(in.rest)], op(entry[0]) == opPut || op(entry[0]) == opReceipt)
	}
	r.changes.log = log[:0]
}

// Load applies the next part of a cell's log.
func (r *Replica) Load(cell Cell, log []byte) (err error) {
	part := placeOf(cell.Key, r.seed).shard()
	r.locked(part, func() {
		l := loader{e: r.Engine, part: part}
		malformed := eachEntry(log, func(_, _ int, entry string) {
			if o := op(entry[0]); o != opPut && o != opAdd && o != opGiveBack && o != opReceipt {
				err = errMalformed
			} else if err == nil {
				err = l.load(entry)
			}
		})
		if err == nil {
			err = malformed
		}
	})
	return err
}

// Drop forgets a cell.
func (r *Replica) Drop(cell Cell) {
	at := placeOf(cell.Key, r.seed)
	r.locked(at.shard(), func() {
		if cell.Meter == 0 {
			r.removeReceipt(cell.Key)
		} else if m := r.rules.Load().byID[cell.Meter]; m != nil {
			m.remove(at, cell.Key)
		}
	})
}

// Retract takes out the latest changes to a cell, given their log, if that is
// quicker than loading the cell again. It reports whether it did.
func (r *Replica) Retract(cell Cell, log []byte) (done bool) {
	adds, others := 0, false
	err := eachEntry(log, func(_, _ int, entry string) { adds, others = adds+1, others || op(entry[0]) != opAdd })
	if err == nil && !others {
		r.withProbe(cell, func(p *probe) {
			entries, isRing := p.usage.(*ring)
			done = isRing && entries.dropLast(adds)
		})
	}
	return done
}

// withProbe runs f on a cell of usage, unless its meter is gone.
func (r *Replica) withProbe(cell Cell, f func(*probe)) {
	c := r.begin()
	defer c.end()
	c.start()
	c.probes = slices.Grow(c.probes, 1)[:1]
	p := &c.probes[0]
	if p.m, p.key, p.at = c.rules.byID[cell.Meter], cell.Key, placeOf(cell.Key, r.seed); p.m != nil {
		r.locked(p.at.shard(), func() {
			c.now = r.clock.Now()
			c.look(p)
			f(p)
		})
	}
}

// Log appends the shortest log that gives the cell's present state.
func (r *Replica) Log(buf []byte, cell Cell) []byte {
	if cell.Meter == 0 {
		shard := placeOf(cell.Key, r.seed).shard()
		r.locked(shard, func() {
			if found := r.receiptCell(cell.Key); found != nil {
				buf = appendReceipt(buf, shard, cell.Key, found.state)
			}
		})
	}
	r.withProbe(cell, func(p *probe) {
		if p.live {
			buf = appendUsage(buf, p)
		}
	})
	return buf
}

// Lifetime returns a time within which the cell will have run out unless the
// rules change, and whether it holds anything now.
func (r *Replica) Lifetime(cell Cell) (longest Duration, live bool) {
	if cell.Meter == 0 {
		r.locked(placeOf(cell.Key, r.seed).shard(), func() { live = r.receiptCell(cell.Key) != nil })
		longest = IDLifetime
		for _, held := range r.HeldCells(nil, cell.Key) {
			if r.rules.Load().byID[held.Meter].spec.leases {
				d, _ := r.Lifetime(held)
				longest = max(longest, d)
			}
		}
	}
	r.withProbe(cell, func(p *probe) {
		var overrides reach
		for _, l := range p.layers {
			overrides.include(&l.Numbers)
		}
		longest, live = p.m.lifetime(overrides), p.live
	})
	return longest, live
}

// LongestLease returns a time within which any lease ends unless it is renewed.
func (r *Replica) LongestLease() (longest Duration) {
	r.locked(0, func() {
		for _, m := range r.rules.Load().meters {
			if m.spec.leases {
				longest = max(longest, r.lifetime(m.name))
			}
		}
	})
	return longest
}
