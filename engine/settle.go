package engine

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/engine/stats"
)

// Settle states the real costs of an admitted request, and ends its leases. A
// lower cost gives back the difference, as far as the charge still occupies it.
// A higher one charges the difference now, also past the cap.
//
// An id that names no request is ErrNotFound. The same settlement again changes
// nothing, and another one is ErrConflict.
func (e *Engine) Settle(ctx context.Context, s Settlement) (out Recorded, err error) {
	if err := s.validate(); err != nil {
		return out, err
	}
	err = e.withReceipt(ctx, s.ID, func(c *call, taken bool) error {
		switch r := &c.receipt; {
		case !taken:
			return Errorf(ErrNotFound, "id %.140q names no request to settle: it is forgotten after %s or its lease, unless it is renewed; charge records use without one", s.ID, IDLifetime)
		case r.stage == charged:
			return Errorf(ErrConflict, "id %.140q names a charge, which cannot be settled", s.ID)
		case r.stage == settled && !r.isSettledAs(&s):
			return Errorf(ErrConflict, "id %.140q has been settled with other costs", s.ID)
		case r.stage == settled:
			out.Replayed = true
		default:
			c.settle(&s, &out)
		}
		if s.WithRequest {
			out.Policy = c.receipt.policy
			out.Attrs = c.receipt.givenAttrs()
		}
		return nil
	})
	if err != nil {
		return Recorded{}, err
	}
	return out, nil
}

func (r *receipt) isSettledAs(s *Settlement) bool {
	differs := func(a amount) bool { return !slices.Contains(r.settlement, a) }
	stated := s.stated(nil)
	return len(stated) == len(r.settlement) && !slices.ContainsFunc(stated, differs)
}

func (c *call) settle(s *Settlement, out *Recorded) {
	for i := range c.held {
		h := &c.held[i]
		actual, given := s.of(h.meter.unit)
		if !given {
			continue
		}
		if s.WithRequest && actual != h.hold.Units {
			out.Changes = append(out.Changes, stats.CostChange{Limit: h.meter.name, Unit: h.meter.unit, By: actual - h.hold.Units})
		}
		c.correct(h, actual)
		if !h.meter.retired {
			out.Limits++
			out.Remaining = h.tighten(out.Remaining)
			out.Warnings = c.warn(&h.keyState, true, out.Warnings)
		}
	}
	c.giveBack(leasesOnly)
	c.removeUnused()
	r := &c.receipt
	r.stage = settled
	r.settlement = s.stated(r.settlement[:0])
	r.at = c.now
	r.leased = false
	r.holds = r.holds[:0]
	c.storeReceipt()
}

// correct makes up the difference between what a key was charged and the actual cost.
func (c *call) correct(h *heldKey, actual int64) {
	estimate := h.hold.Units
	if actual < estimate && h.stands {
		c.charge = charge{at: c.receipt.chargedAt, units: estimate, stays: actual, mark: h.hold.Mark}
		c.subtract(&h.keyState)
		h.refresh(c.now)
	}
	if actual <= estimate || h.meter.retired {
		return
	}
	if !h.live {
		h.useTier(h.hold.Tier, c.now)
	}
	if h.counted() {
		c.charge = charge{at: c.now, units: actual - estimate}
		c.add(&h.keyState)
	}
}

// Charge records use that has already happened, with no Take before it. It
// touches only the limits that apply and count one of the given costs, so here a
// Cost of zero is none. It is never denied. An ID makes it safe to repeat.
func (e *Engine) Charge(ctx context.Context, req Request) (out Recorded, err error) {
	if err := e.ready(ctx); err != nil {
		return out, err
	}
	c := e.begin()
	defer c.end()
	end, err := c.recordCharge(&req, &out)
	if err == nil {
		err = c.awaitJournal(ctx, end)
	}
	if err != nil {
		return Recorded{}, err
	}
	return out, nil
}

func (c *call) recordCharge(req *Request, out *Recorded) (persist.Position, error) {
	c.charging = true
	var d Decision
	end, err := c.take(req, &d)
	*out = Recorded{Replayed: d.Replayed}
	if !d.Replayed {
		*out = Recorded{Limits: len(c.plan), Remaining: d.Remaining, Warnings: d.Warnings}
	}
	if req.WithTrace && !d.Replayed {
		for i := range c.plan {
			s := &c.plan[i]
			out.Changes = append(out.Changes, stats.CostChange{Limit: s.meter.name, Unit: s.meter.unit, By: s.cost})
		}
	}
	return end, err
}

// acceptCharge stands in for judge.
func (c *call) acceptCharge(repeated bool, d *Decision) {
	*d = Decision{Allowed: true, Replayed: repeated}
	for i := range c.plan {
		c.plan[i].charges = c.plan[i].counted()
	}
}
