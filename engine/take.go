package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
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

// judge decides a request without changing anything.
func (c *call) judge(req *Request, repeated bool, d *Decision) {
	var named *probe
	var code Code
	var longest Duration
	hopeless := false
	for i := range c.probes {
		p := &c.probes[i]
		why, wait := p.verdict(req.Cost, c.now, repeated)
		p.counts = why == "" && !p.off && !p.exempt
		switch {
		case why == "":
		case p.m.limit.Shadow && why != CodeBlocked:
			d.Shadow = append(d.Shadow, p.denial(why, wait, req.Cost))
		default:
			longest, hopeless = max(longest, wait), hopeless || wait == 0
			if named == nil || outranks(why, p, code, named) {
				named, code = p, why
			}
		}
	}
	switch {
	case named != nil && hopeless:
		d.Denial = named.denial(code, 0, req.Cost)
	case named != nil:
		d.Denial = named.denial(code, longest, req.Cost)
	case repeated:
		c.replay(d)
	default:
		d.Allowed = true
	}
}

// outranks reports whether a later probe's code is named ahead of an earlier
// one's. Probes are sorted by kind and name, so only cost and blocks can be.
func outranks(later Code, p *probe, earlier Code, q *probe) bool {
	if later == earlier {
		return p.m.name < q.m.name
	}
	return later == CodeCost || later == CodeBlocked && earlier != CodeCost
}

func (p *probe) units(cost int64) int64 {
	if p.m.spec.countsCost {
		return cost
	}
	return 1
}

// verdict returns why this limit denies, or "", and the wait, or zero if
// waiting cannot help. A repeated request is already charged, so only a block
// stops it.
func (p *probe) verdict(cost int64, now Time, repeated bool) (code Code, wait Duration) {
	units := p.units(cost)
	switch {
	case p.exempt || repeated:
	case cost < p.MinCost || p.MaxCost != 0 && cost > p.MaxCost || !p.off && units > p.size:
		code = CodeCost
	case p.off || units <= p.size-p.used:
	case p.m.spec.leases:
		code, wait = Code(p.m.spec.kind), cmp.Or(p.RetryAfter, DefaultRetryAfter)
	default:
		code, wait = Code(p.m.spec.kind), p.usage.fallsTo(p.size-units, p.runs).Sub(now)
	}
	if p.blockedUntil == 0 {
		return code, wait
	}
	if p.m.limit.Shadow {
		code, wait = "", 0
	}
	switch {
	case code == CodeCost:
		return code, 0
	case p.blockedUntil == never:
		return CodeBlocked, 0
	}
	return CodeBlocked, max(wait, p.blockedUntil.Sub(now))
}

func (p *probe) denial(code Code, wait Duration, cost int64) Denial {
	d := Denial{Code: code, Limit: p.m.name, RetryAfter: wait}
	switch {
	case code == CodeBlocked:
		d.Message = "blocked"
	case code != CodeCost:
		d.Message = cmp.Or(p.m.limit.Message, "rate limit exceeded")
	case cost < p.MinCost:
		d.Message = fmt.Sprintf("cost %d is below the minimum of %d", cost, p.MinCost)
	case p.MaxCost != 0 && cost > p.MaxCost:
		d.Message = fmt.Sprintf("cost %d is above the maximum of %d", cost, p.MaxCost)
	default:
		d.Message = fmt.Sprintf("cost %d is more than the limit of %d can ever hold", cost, p.size)
	}
	return d
}

// admit charges a request that judge has allowed.
func (c *call) admit(pol *policy, req *Request, d *Decision) error {
	id, holdsSlot := c.charge.id, false
	for i := range c.probes {
		holdsSlot = holdsSlot || c.probes[i].counts && c.probes[i].m.spec.leases
	}
	if req.ID == "" && !holdsSlot {
		id = ""
	}
	if err := c.reserve(id); err != nil {
		return err
	}
	if len(c.held) > 0 {
		c.dropLeftovers()
	}
	c.receipt.holds = c.receipt.holds[:0]
	for i := range c.probes {
		p := &c.probes[i]
		if !p.counts {
			continue
		}
		if p.usage == nil {
			p.head, p.usage = p.m.table(p.at.shard()).insert(p.at.hash(), p.key)
			c.inserted(p.at.shard())
		}
		if !p.live {
			p.head.epoch, p.live = mathrand.Uint32(), true
		}
		c.charge.at, c.charge.units = c.now, p.units(req.Cost)
		if p.m.spec.leases {
			c.charge.since, c.charge.note, c.charge.shorten = c.now, strings.Clone(req.Note), req.Lease
			length := min(p.pace.length, cmp.Or(req.Lease, p.pace.length))
			d.Lease = min(length, cmp.Or(d.Lease, length))
		}
		mark := p.usage.add(&c.charge)
		p.used += c.charge.units
		c.recordUsage(p, opAdd)
		if id != "" {
			c.receipt.holds = append(c.receipt.holds, hold{p.m.id, p.head.epoch, mark})
		}
	}
	if id != "" {
		d.ID = id
		c.room(d)
		c.issueReceipt(pol, req, d)
	}
	return nil
}

// reserve counts the keys and the id that an admitted request is about to add,
// or none of them if one is beyond the bound.
func (c *call) reserve(id string) error {
	isNew := func(p *probe) bool { return p.counts && p.usage == nil }
	var err error
	for i := range c.probes {
		if p := &c.probes[i]; isNew(p) && p.m.keys.Add(1) > c.e.maxKeys {
			err = Errorf(ErrFull, "limit %s already has %d keys, the most that --max-keys allows", p.m.name, c.e.maxKeys)
		}
	}
	if err == nil && id != "" && c.e.receiptCell(id) == nil && c.e.ids.Add(1) > c.e.maxKeys {
		c.e.ids.Add(-1)
		err = Errorf(ErrFull, "%d ids are already remembered, the most that --max-keys allows", c.e.maxKeys)
	}
	for i := 0; err != nil && i < len(c.probes); i++ {
		if p := &c.probes[i]; isNew(p) {
			p.m.keys.Add(-1)
		}
	}
	return err
}

// room fills in the decision's Remaining and Quota.
func (c *call) room(d *Decision) {
	var tightest *probe
	for i := range c.probes {
		p := &c.probes[i]
		if p.off || p.exempt || p.m.limit.Shadow || !p.m.spec.needsCap {
			continue
		}
		if room := max(p.size-p.used, 0); tightest == nil || room < d.Remaining.N {
			tightest, d.Remaining = p, Count{room, true}
		}
	}
	if p := tightest; p != nil {
		d.Quota = Quota{Limit: p.m.name, Size: p.size}
		if !p.m.spec.leases {
			d.Quota.Window = p.Window
			if p.live {
				d.Quota.ResetsIn = p.usage.fallsTo(0, p.runs).Sub(c.now)
			}
		}
	}
}
