package engine

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/scope"
)

// Release ends a lease and reports whether it was held. It leaves the id of a
// request without a lease alone, so that it still guards against a repeat.
func (e *Engine) Release(ctx context.Context, id string) (held bool, err error) {
	err = e.withReceipt(ctx, id, func(c *call, taken bool) error {
		held = taken && c.receipt.leased
		if held || c.holdsLease() {
			c.release()
		}
		return nil
	})
	return held && err == nil, err
}

// Refund gives back what a request still occupies and reports whether its id was known.
func (e *Engine) Refund(ctx context.Context, id string) (known bool, err error) {
	err = e.withReceipt(ctx, id, func(c *call, taken bool) error {
		known = taken
		if known && c.receipt.stage == settled {
			return Errorf(ErrConflict, "id %.140q has been settled, so it cannot be refunded", id)
		}
		if known {
			c.giveBack(everything)
			c.forget()
		}
		return nil
	})
	return known && err == nil, err
}

// Renew restarts a request's lease and returns how long that now lasts. For one
// that holds no lease it restarts the time for which its id is remembered, and returns zero.
func (e *Engine) Renew(ctx context.Context, id string) (left Duration, err error) {
	err = e.withReceipt(ctx, id, func(c *call, taken bool) error {
		if !taken || c.receipt.stage == settled {
			return noLease(id)
		}
		c.renew()
		left = c.leaseLeft()
		return nil
	})
	return left, err
}

// Holder returns the request that holds a lease: its policy, and the
// attributes that the policy's limits need.
func (e Host) Holder(ctx context.Context, id string) (req Request, err error) {
	err = e.withReceipt(ctx, id, func(c *call, taken bool) error {
		if !taken || !c.receipt.leased {
			return noLease(id)
		}
		req = Request{Policy: c.receipt.policy, Attrs: c.receipt.givenAttrs(), Cost: c.receipt.cost, ID: id}
		return nil
	})
	return req, err
}

func noLease(id string) error {
	return Errorf(ErrNotFound, "no lease %.140q is held: it has ended, or never began", id)
}

// withReceipt runs f with the id's receipt and keys locked, and waits for what
// it records. taken tells f whether the id still names a request.
func (e *Engine) withReceipt(ctx context.Context, id string, f func(c *call, taken bool) error) error {
	if id == "" {
		return Errorf(ErrInvalid, "an id has 1 to %d bytes", MaxValueBytes)
	}
	if err := cmp.Or(CheckText("an id", id), e.ready(ctx)); err != nil {
		return err
	}
	c := e.begin()
	taken := c.lockReceipt(id)
	var err error
	if (taken || c.holdsLease()) && !scope.Of(ctx).Allow(c.receipt.policy) {
		err = Errorf(ErrForbidden, "id %.140q names a request of a policy that the token may not use", id)
	} else {
		err = f(c, taken)
	}
	end := c.flush()
	c.unlock()
	c.end()
	if err != nil {
		return err
	}
	return e.wait(ctx, end)
}

func (c *call) renew() {
	if !c.holdsLease() {
		c.receipt.at = c.now
		c.storeReceipt()
	}
	for i := range c.held {
		if h := &c.held[i]; h.holdsLease() {
			c.charge, _, _ = h.lease(c.receipt.id)
			c.charge.at = c.now
			h.usage.add(&c.charge)
			c.recordUsage(&h.keyState, opAdd)
		}
	}
}

func (c *call) release() {
	c.giveBack(leasesOnly)
	c.forget()
}

// These choose the holds that giveBack returns.
func everything(h *heldKey) bool { return h.stands }
func leasesOnly(h *heldKey) bool { return h.holdsLease() }

func (c *call) giveBack(chosen func(*heldKey) bool) {
	for i := range c.held {
		h := &c.held[i]
		if !chosen(h) {
			continue
		}
		c.charge = charge{at: c.receipt.chargedAt, units: h.hold.Units, mark: h.hold.Mark}
		if h.meter.spec.leases {
			c.charge.id = c.receipt.id
		}
		c.subtract(&h.keyState)
	}
}

// forget frees the id.
func (c *call) forget() {
	c.removeUnused()
	c.e.removeReceipt(c.receipt.id)
	if c.e.journal != nil {
		c.record = appendReceipt(c.record, c.e.shardOf(c.receipt.id), c.receipt.id, "")
	}
}

// removeUnused removes the held keys that are left with no use.
func (c *call) removeUnused() {
	for i := range c.held {
		if h := &c.held[i]; h.stands {
			h.look(c.now) // removing an earlier key of a joint request may have moved its cell
			if !h.live {
				h.meter.remove(h.place, h.key)
			}
		}
	}
}
