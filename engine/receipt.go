package engine

import (
	"slices"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/codec"
)

// receipt is what is remembered of an admitted request that has an id.
type receipt struct {
	id     string
	policy string
	// at is when the id was admitted, renewed or settled, and chargedAt the first of these.
	at, chargedAt Time
	stage         stage
	// leased is set if the plan had slots, even if they were off for this key.
	leased bool
	// attrs and costs are those that the policy's limits look at.
	attrs     Attrs
	cost      int64
	costs     []amount
	remaining Count
	shadow    []Denial
	warnings  []Warning
	// settlement is what a settled request was settled with.
	settlement []amount
	holds      []persist.Hold
	// repeats counts the callers after the first that were, or are about to be, told "allowed".
	repeats int64
}

// stage tells what an id names.
type stage uint8

const (
	admitted stage = iota
	settled
	charged
)

// heldKey is the key of a hold.
type heldKey struct {
	keyState
	hold *persist.Hold
	// stands is set while the key's use is still the one that the charge was part of.
	stands bool
}

func (h *heldKey) holdsLease() bool { return h.stands && h.meter.spec.leases }

// lease is for a key of a kind with leases.
func (h *heldKey) lease(id string) (c charge, end Time, held bool) {
	return h.usage.(leaseHolder).lease(id, h.runsOut)
}

func (r *receipt) isFor(req *Request, charging bool) bool {
	for _, a := range r.costs {
		if n, given := req.Costs[a.name]; !given || n != a.n {
			return false
		}
	}
	return r.policy == req.Policy && r.cost == req.costOf(charging) && (r.stage == charged) == charging && req.Attrs.Has(r.attrs)
}

func (r *receipt) givenAttrs() Attrs {
	return slices.DeleteFunc(slices.Clone(r.attrs), func(a Attr) bool { return a.Value == "" })
}

func (r *Request) costOf(charging bool) int64 {
	if charging {
		return r.Cost
	}
	return r.plainCost()
}

// readReceipt loads c.receipt, and aims c.held at its holds.
func (c *call) readReceipt(id string) bool {
	c.held = c.held[:0]
	sealed, found := c.e.findReceipt(id)
	c.sealed = sealed
	if found {
		in := codec.NewReader(string(sealed))
		c.receipt.id = id
		c.receipt.decode(&in)
		c.aimHeld()
	}
	return found
}

func (c *call) aimHeld() {
	for i := range c.receipt.holds {
		hold := &c.receipt.holds[i]
		// A meter is dropped only after its use has run out.
		if m := c.rules.byID[hold.Meter]; m != nil {
			h := extend(&c.held)
			h.aim(m, hold.Key)
			h.hold = hold
		}
	}
}

// checkReceipt looks at the held keys and reports whether the id is still taken.
func (c *call) checkReceipt() bool {
	leased, lost := false, false
	for i := range c.held {
		h := &c.held[i]
		h.look(c.now)
		h.stands = h.live && h.hold.Units > 0 && h.head.epoch == h.hold.Epoch
		if !h.meter.spec.leases {
			continue
		}
		if h.stands {
			_, _, h.stands = h.lease(c.receipt.id)
		}
		leased = true
		lost = lost || !h.stands && !h.meter.limit.Shadow && !h.meter.retired
	}
	if leased {
		return !lost && c.holdsLease()
	}
	return c.now.Sub(c.receipt.at) < IDLifetime
}

func (c *call) holdsLease() bool {
	for i := range c.held {
		if c.held[i].holdsLease() {
			return true
		}
	}
	return false
}

// leaseLeft returns the time until the first of the held leases ends.
func (c *call) leaseLeft() Duration {
	first := never
	for i := range c.held {
		if h := &c.held[i]; h.holdsLease() {
			_, end, _ := h.lease(c.receipt.id)
			first = min(first, end)
		}
	}
	if first == never {
		return 0
	}
	return first.Sub(c.now)
}

func (c *call) replay(d *Decision) {
	r := &c.receipt
	*d = Decision{Allowed: true, Replayed: true, Remaining: r.remaining, ID: r.id, Lease: c.leaseLeft(), Shadow: r.shadow, Warnings: r.warnings}
}

func (c *call) issueReceipt(pol *policy, req *Request, d *Decision, holds []persist.Hold) {
	r := &c.receipt
	*r = receipt{
		id: c.id, policy: pol.name, at: c.now, chargedAt: c.now, leased: c.leases, attrs: r.attrs[:0],
		cost: req.costOf(c.charging), costs: r.costs[:0], settlement: r.settlement[:0], warnings: d.Warnings,
		remaining: d.Remaining, shadow: d.Shadow, holds: append(r.holds[:0], holds...),
	}
	for _, name := range pol.attrs {
		r.attrs = append(r.attrs, Attr{name, req.Attrs.Get(name)})
	}
	for _, name := range pol.costs {
		if n, given := req.Costs[name]; given {
			r.costs = append(r.costs, amount{name, n})
		}
	}
	if c.charging {
		r.stage = charged
	}
	c.storeReceipt()
}

func (c *call) storeReceipt() {
	id, shard := c.receipt.id, c.e.shardOf(c.receipt.id)
	c.scratch = c.receipt.encode(c.scratch[:0])
	sealed := sealedReceipt(c.scratch)
	if c.e.putReceipt(id, sealed) {
		c.inserted(shard)
	}
	if c.e.journal != nil {
		c.record = appendReceipt(c.record, shard, id, sealed)
	}
}
