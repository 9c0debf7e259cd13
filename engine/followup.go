package engine

import (
	"context"
	"slices"
)

// giveBack returns the request's slots, or all that it still occupies.
func (c *call) giveBack(slotsOnly bool) {
	r := &c.receipt
	for i := range c.held {
		if p := &c.held[i]; p.counts && (p.m.spec.leases || !slotsOnly) {
			c.charge = charge{at: r.at, units: p.units(r.cost), mark: r.holds[i].mark, id: r.id}
			p.usage.giveBack(&c.charge)
			c.recordUsage(p, opGiveBack)
		}
	}
}

// dropLeftovers frees the slots that an ended lease with this id still has in
// limits with a longer lease, before the id is used again.
func (c *call) dropLeftovers() {
	c.giveBack(true)
	for i := range c.probes {
		if p := &c.probes[i]; p.live {
			p.used = p.usage.used()
		}
	}
}

// forget frees the id, and removes the keys that are left with no use.
func (c *call) forget() {
	for i := range c.held {
		if p := &c.held[i]; p.counts && !p.usage.settle(p.runs, c.now) {
			p.m.remove(p.at, p.key)
		}
	}
	c.e.removeReceipt(c.receipt.id)
	if c.e.journal != nil {
		c.record = appendReceipt(c.record, placeOf(c.receipt.id, c.e.seed).shard(), c.receipt.id, "")
	}
}

func (c *call) release() {
	c.giveBack(true)
	c.forget()
}

// withReceipt runs f with the id's receipt and keys locked, and waits for what
// it records. taken tells f whether the id still names a request.
func (e *Engine) withReceipt(ctx context.Context, id string, f func(c *call, taken bool) error) error {
	if id == "" || len(id) > MaxValueBytes {
		return Errorf(ErrInvalid, "an id has 1 to %d bytes", MaxValueBytes)
	}
	if err := e.ready(ctx); err != nil {
		return err
	}
	c := e.begin()
	err := f(c, c.lockReceipt(id))
	end := c.flush()
	c.unlock()
	c.end()
	if err != nil {
		return err
	}
	return e.wait(ctx, end)
}

func (c *call) lockReceipt(id string) (taken bool) {
	for locked := false; !locked; {
		c.start()
		taken, locked = c.lock(id)
	}
	return taken
}

// Release ends a lease and reports whether it was held. It leaves the id of a
// request without a lease alone, so that it still guards against a repeat.
func (e *Engine) Release(ctx context.Context, id string) (held bool, err error) {
	err = e.withReceipt(ctx, id, func(c *call, taken bool) error {
		if held = taken && c.receipt.leased; held || c.holdsSlot() {
			c.release()
		}
		return nil
	})
	return held && err == nil, err
}

// Refund gives back what a request still occupies and reports whether its id was known.
func (e *Engine) Refund(ctx context.Context, id string) (known bool, err error) {
	err = e.withReceipt(ctx, id, func(c *call, taken bool) error {
		if known = taken; known {
			c.giveBack(false)
			c.forget()
		}
		return nil
	})
	return known && err == nil, err
}

// Renew restarts a lease and returns how long it now lasts. That is zero for a
// request that took no slot because its limit was off or its key exempt.
func (e *Engine) Renew(ctx context.Context, id string) (left Duration, err error) {
	err = e.withReceipt(ctx, id, func(c *call, taken bool) error {
		if !taken || !c.receipt.leased {
			return noLease(id)
		}
		if !c.holdsSlot() {
			c.receipt.at = c.now
			c.storeReceipt()
		}
		for i := range c.held {
			if p := &c.held[i]; p.holdsSlot() {
				l := p.usage.(*slots).held[id]
				c.charge = charge{at: c.now, units: 1, id: id, since: l.since, note: l.note, shorten: l.shorten}
				p.usage.add(&c.charge)
				c.recordUsage(p, opAdd)
			}
		}
		left = c.leaseLeft()
		return nil
	})
	return left, err
}

// Holder returns the request that holds a lease: its policy, and the
// attributes that the policy's limits need.
func (e *Engine) Holder(ctx context.Context, id string) (req Request, err error) {
	err = e.withReceipt(ctx, id, func(c *call, taken bool) error {
		if !taken || !c.receipt.leased {
			return noLease(id)
		}
		req = Request{Policy: c.receipt.policy, Attrs: slices.Clone(c.receipt.attrs), Cost: c.receipt.cost, ID: id}
		return nil
	})
	return req, err
}

func noLease(id string) error {
	return Errorf(ErrNotFound, "no lease %.140q is held: it has ended, or never began", id)
}
