package fleet

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// take is a request on its way through the store.
type take struct {
	task
	req *engine.Request
	// waiter is set if the request may wait.
	waiter *engine.Waiter
	// charging is set for a Charge, which has recorded in place of a decision.
	charging bool
	decision engine.Decision
	recorded engine.Recorded
	// claim is the request's right to its id on a cluster. void is set if that was lost.
	claim claim
	void  bool
}

// newTake reuses takes, which together with groups would be half of a node's garbage.
func (s *Store) newTake(ctx context.Context, req *engine.Request) *take {
	t, _ := s.spareTakes.Get().(*take)
	if t == nil {
		t = new(take)
		t.needs = func(*task) error { return s.needTake(t) }
		t.run = func(*task) { s.runTake(t) }
	}
	t.ctx = ctx
	t.req = req
	return t
}

func (s *Store) recycleTake(t *take) {
	clear(t.cells)
	*t = take{task: task{needs: t.needs, run: t.run, cells: t.cells[:0]}}
	s.spareTakes.Put(t)
}

func (s *Store) needTake(t *take) error {
	if err := s.needRequest(&t.task, t.req, t.charging); err != nil || t.claim == (claim{}) {
		return err
	}
	return s.need(&t.task, persist.Cell{Meter: fenceCell, Key: t.req.ID})
}

func (s *Store) runTake(t *take) {
	t.void = t.claim != (claim{}) && (t.claim.home != t.tag || s.fenced(t.req.ID, t.claim))
	if t.void {
		return
	}
	if t.charging {
		t.recorded, t.admission, t.err = s.replica.AdmitCharge(t.req)
	} else {
		t.decision, t.admission, t.err = s.replica.Admit(t.req, t.waiter)
	}
	t.confirm = t.req.ID != "" && t.admission != nil
}

// planCells leaves a request's cells in s.planned.
func (s *Store) planCells(req *engine.Request, charging bool) (err error) {
	s.planned, err = s.replica.RequestCells(s.planned[:0], req, charging)
	return err
}

func (s *Store) needRequest(t *task, req *engine.Request, charging bool) error {
	if err := s.planCells(req, charging); err != nil {
		return err
	}
	t.tag = s.layout.requestTag(req)
	s.allowOnlyRules(t, len(s.planned) == 0 && req.ID == "")
	if err := s.needAll(t, s.planned); err != nil || req.ID == "" {
		return err
	}
	return s.needReceipt(t, req.ID)
}

// allowOnlyRules lets a request that has no id, and to which no limit applies, be
// answered without a round trip.
func (s *Store) allowOnlyRules(t *task, needsNoCell bool) {
	t.onlyRules = needsNoCell
	if t.onlyRules { // so no swap will tell whether the store still answers
		t.blocked = s.roundAt.Sub(s.rulesReadAt) > rulesReachAll
	}
}

// Take charges the request to all of its policy's limits, or to none.
func (s *Store) Take(ctx context.Context, req engine.Request) (engine.Decision, error) {
	try := func(w *engine.Waiter) (engine.Decision, error) {
		t := s.newTake(ctx, &req)
		defer s.recycleTake(t)
		t.waiter = w
		if err := s.takeOne(t); err != nil {
			return engine.Decision{}, err
		}
		return t.decision, nil
	}
	if req.MayWait() {
		return s.replica.Await(ctx, &req, try)
	}
	return try(nil)
}

func (s *Store) takeOne(t *take) error {
	if err := s.upgrade(); err != nil {
		return err
	}
	s.claimAndDo(t)
	return s.conclude(t).Err
}

func (s *Store) claimAndDo(t *take) {
	s.claim(t)
	if t.err == nil {
		t.err = s.do(&t.task)
	}
}

// conclude repeats a take whose claim to its id was lost, and records where an
// id that the engine made up lives. If that fails, or the caller has gone, the charge is taken back.
func (s *Store) conclude(t *take) engine.Result {
	for t.err == nil && t.void {
		s.claimAndDo(t)
	}
	if t.err == nil && s.cluster && t.decision.ID != "" && t.req.ID == "" {
		t.err = s.keepHome(context.WithoutCancel(t.ctx), t.decision.ID, t.tag)
	}
	if t.stored && t.admission != nil {
		t.err = cmp.Or(t.err, t.ctx.Err())
		if t.err != nil {
			s.takeBackStored(&t.task)
		}
	}
	if t.err != nil {
		return engine.Result{Err: t.err}
	}
	return engine.Result{Decision: t.decision}
}

// Peek gives the verdict of Take and the room as it is now.
func (s *Store) Peek(ctx context.Context, req engine.Request) (x engine.Explanation, err error) {
	t := &task{
		ctx:   ctx,
		needs: func(t *task) error { return s.needRequest(t, &req, false) },
		run:   func(t *task) { x, t.err = s.replica.Peek(ctx, req) },
	}
	err = s.do(t)
	if err == nil && s.cluster && req.ID != "" {
		err = s.checkElsewhere(ctx, req.ID, t.tag)
	}
	if err != nil {
		return engine.Explanation{}, err
	}
	return x, nil
}

// Charge records use that has already happened.
func (s *Store) Charge(ctx context.Context, req engine.Request) (engine.Recorded, error) {
	t := s.newTake(ctx, &req)
	defer s.recycleTake(t)
	t.charging = true
	if err := s.takeOne(t); err != nil {
		return engine.Recorded{}, err
	}
	s.shareDebts()
	return t.recorded, nil
}
