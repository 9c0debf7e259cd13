package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
)

// Take charges the request to all of its policy's limits, or to none. With a
// journal, an admitted request returns once it is stored.
func (e *Engine) Take(ctx context.Context, req Request) (d Decision, err error) {
	if err = e.ready(ctx); err != nil {
		return d, err
	}
	end, err := e.take(&req, &d)
	if err == nil {
		err = e.wait(ctx, end)
	}
	if err != nil {
		d = Decision{}
	}
	return d, err
}

// Batch takes the requests in order, and waits for the journal once.
func (e *Engine) Batch(ctx context.Context, reqs []Request) ([]Result, error) {
	if err := CheckBatch(reqs); err != nil {
		return nil, err
	}
	if err := e.ready(ctx); err != nil {
		return nil, err
	}
	results := make([]Result, len(reqs))
	var last Position
	for i := range reqs {
		end, err := e.take(&reqs[i], &results[i].Decision)
		if last = max(last, end); err != nil {
			results[i] = Result{Err: err}
		}
	}
	if err := e.wait(ctx, last); err != nil {
		return nil, err
	}
	return results, nil
}

// CheckBatch refuses a batch that is too large.
func CheckBatch(reqs []Request) error {
	if len(reqs) > MaxBatch {
		return Errorf(ErrInvalid, "a batch of %d requests is above the limit of %d", len(reqs), MaxBatch)
	}
	return nil
}

func (e *Engine) take(req *Request, d *Decision) (Position, error) {
	c := e.begin()
	end, err := c.take(req, d)
	if err != nil && errors.Is(err, ErrFull) && e.makeRoom() {
		*d = Decision{}
		end, err = c.take(req, d)
	}
	for _, shard := range c.sweepDue {
		e.Sweep(shard)
	}
	c.sweepDue = c.sweepDue[:0]
	c.end()
	return end, err
}

func (c *call) take(req *Request, d *Decision) (end Position, err error) {
	pol, repeated, err := c.open(req)
	if err != nil {
		return 0, err
	}
	c.judge(req, repeated, d)
	if d.Allowed && !repeated {
		err = c.admit(pol, req, d)
	}
	if !d.Replayed {
		c.room(d)
	}
	if d.Allowed && err == nil && c.e.journal != nil {
		end = c.flush()
	}
	c.unlock()
	return end, err
}

// open checks a request, locks its keys and looks at them. It reports whether
// the request repeats an admitted one. After an error nothing is locked.
func (c *call) open(req *Request) (pol *policy, repeated bool, err error) {
	if err := req.validate(); err != nil {
		return nil, false, err
	}
	for locked := false; !locked; {
		c.start()
		if pol, err = c.aimAll(req); err != nil {
			return nil, false, err
		}
		// No string of the request is kept without a copy. If one were, the
		// compiler would move every caller's Attrs to the heap.
		c.charge.id, c.held = strings.Clone(req.ID), c.held[:0]
		if req.ID == "" && pol.leases {
			c.charge.id = strings.ToLower(rand.Text()[:16])
		}
		repeated, locked = c.lock(c.charge.id)
	}
	if repeated && !c.receipt.isFor(req) {
		c.unlock()
		return nil, false, Errorf(ErrConflict, "id %.140q already names a different request", c.charge.id)
	}
	for i := range c.probes {
		c.look(&c.probes[i])
	}
	return pol, repeated, nil
}

func (c *call) aimAll(req *Request) (*policy, error) {
	pol := c.rules.policies[req.Policy]
	if pol == nil {
		return nil, unknownName("policy", "policies", strings.Clone(req.Policy), c.rules.policies)
	}
	for _, m := range pol.meters {
		p, err := c.aim(&c.probes, m, req.Attrs)
		if err != nil {
			return nil, err
		}
		c.need(p.at.shard())
	}
	return pol, nil
}

func (r *Request) validate() error {
	switch {
	case r.Cost < 1:
		return Errorf(ErrInvalid, "cost must be at least 1, not %d", r.Cost)
	case r.Lease < 0:
		return Errorf(ErrInvalid, "a lease cannot be negative")
	case len(r.ID) > MaxValueBytes || len(r.Note) > MaxValueBytes:
		return Errorf(ErrInvalid, "an id or note cannot be longer than %d bytes", MaxValueBytes)
	}
	return nil
}
