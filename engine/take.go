package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/shortid"
)

// Take charges the request to all of its policy's limits, or to none. With a
// journal, an admitted request returns once it is stored. If it returns an
// error instead, the charge is taken back. A request that may wait blocks until
// it fits, its wait is over or ctx ends.
func (e *Engine) Take(ctx context.Context, req Request) (d Decision, err error) {
	if err := e.ready(ctx); err != nil {
		return d, err
	}
	if req.MayWait() && e.findAbsent(req.ID) != nil {
		return e.takeWaiting(ctx, &req)
	}
	c := e.begin()
	end, err := c.take(&req, &d)
	if end != 0 && err == nil {
		err = c.awaitJournal(ctx, end)
	}
	c.end()
	if err != nil {
		return Decision{}, err
	}
	if d.WouldWait != nil { // most requests fit at once, and so need no waiter
		return e.takeWaiting(ctx, &req)
	}
	return d, nil
}

// Batch takes the requests in order, and waits for the journal once. None waits for room.
func (e *Engine) Batch(ctx context.Context, reqs []Request) ([]Result, error) {
	if len(reqs) > MaxBatch {
		return nil, ErrBatchTooLong
	}
	if err := e.ready(ctx); err != nil {
		return nil, err
	}
	c := e.begin()
	defer c.end()
	results := make([]Result, len(reqs))
	var last persist.Position
	for i := range reqs {
		end, err := c.take(&reqs[i], &results[i].Decision)
		if err != nil {
			results[i] = Result{Err: err}
		}
		last = max(last, end)
	}
	if err := c.awaitJournal(ctx, last); err != nil {
		return nil, err
	}
	return results, nil
}

// take decides one request, and then does the sweeping that has come due.
func (c *call) take(req *Request, d *Decision) (persist.Position, error) {
	end, err := c.decide(req, d)
	if err != nil && errors.Is(err, ErrFull) && c.e.makeRoom() {
		*d = Decision{}
		end, err = c.decide(req, d)
	}
	c.sweepWhatIsDue()
	return end, err
}

func (c *call) sweepWhatIsDue() {
	for _, shard := range c.sweepDue {
		c.e.Host().Sweep(shard)
	}
	c.sweepDue = c.sweepDue[:0]
}

func (c *call) decide(req *Request, d *Decision) (end persist.Position, err error) {
	pol, repeated, err := c.open(req)
	if err != nil {
		return 0, err
	}
	if c.charging {
		c.acceptCharge(repeated, d)
	} else {
		c.judge(repeated, d)
	}
	if c.mayWait {
		if err := c.considerWaiting(req, repeated, d); err != nil {
			c.unlock()
			return 0, err
		}
	}
	if req.WithTrace && (!d.Allowed || len(d.Shadow) > 0) && d.WouldWait == nil && c.e.keepsEvidence.Load() {
		c.gatherEvidence()
	}
	switch {
	case !d.Allowed:
		c.fillRoom(req, d)
		if c.struck {
			c.recordStrikes()
			end = c.flush()
		}
	case repeated:
		c.countRepeat()
		end = c.flush()
	default:
		end, err = c.admit(pol, req, d)
	}
	if req.WithTrace {
		d.Trace = c.trace(pol)
	}
	c.unlock()
	return end, err
}

// open checks a request, plans it, locks its keys and looks at them. It reports
// whether the request repeats an admitted one. After an error nothing is locked.
func (c *call) open(req *Request) (pol *policy, repeated bool, err error) {
	if err := req.validate(c.charging); err != nil {
		return nil, false, err
	}
	for locked := false; !locked; {
		c.start()
		pol, err = c.makePlan(req)
		if err != nil && c.trialJustEnded() {
			continue
		}
		if err != nil {
			return nil, false, err
		}
		if c.waiter != nil {
			c.needPlaces(c.waiter)
		}
		if req.ID == "" && !c.leases {
			c.id = ""
			repeated, locked = false, c.lock()
		} else {
			c.chooseID(req)
			repeated, locked = c.lockWithID(c.id)
		}
	}
	if repeated && !c.receipt.isFor(req, c.charging) {
		c.unlock()
		return nil, false, Errorf(ErrConflict, "id %.140q already names a different request", c.id)
	}
	c.mayWait = req.MayWait() && !c.charging
	c.lookAtPlan()
	return pol, repeated, nil
}

func (c *call) lookAtPlan() {
	for i := range c.plan {
		s := &c.plan[i]
		s.look(c.now)
		s.line, s.position, s.ahead = nil, 0, 0
		if c.e.shards[s.place.shard()].lines != nil {
			s.findLine(c.arrival())
		}
		c.grows = c.grows || s.usage == nil || s.meter.spec.listLike
		if s.tier != s.wantedTier {
			s.useTier(s.wantedTier, c.now)
		}
	}
}

// trialJustEnded is for a call that holds no lock, and may have planned by a trial that is over.
func (c *call) trialJustEnded() bool {
	over := c.e.trialIsOver(c.rules, c.e.Now())
	if over {
		c.e.endTrials()
	}
	return over
}

func (c *call) chooseID(req *Request) {
	// No string of the request is kept without a copy. If one were, the
	// compiler would move every caller's Attrs to the heap.
	c.id = strings.Clone(req.ID)
	if c.id == "" {
		c.id = shortid.New()
	}
}
