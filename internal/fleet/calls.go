package fleet

import (
	"cmp"
	"context"
	"sync"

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

// planCells leaves a request's cells in s.ids.
func (s *Store) planCells(req *engine.Request, charging bool) (err error) {
	if charging {
		s.ids, err = s.replica.ChargeCells(s.ids[:0], req)
	} else {
		s.ids, err = s.replica.RequestCells(s.ids[:0], req)
	}
	return err
}

func (s *Store) needRequest(t *task, req *engine.Request, charging bool) error {
	if err := s.planCells(req, charging); err != nil {
		return err
	}
	t.tag = s.layout.requestTag(req)
	s.allowOnlyRules(t, len(s.ids) == 0 && req.ID == "")
	if err := s.needAll(t, s.ids); err != nil || req.ID == "" {
		return err
	}
	return s.needReceipt(t, req.ID)
}

func (s *Store) allowOnlyRules(t *task, needsNoCell bool) {
	t.onlyRules = needsNoCell
	if t.onlyRules { // so no swap will tell whether the store still answers
		t.blocked = s.roundAt.Sub(s.rulesReadAt) > rulesReachAll
	}
}

// needReceipt names an id's receipt and, as far as the cache knows them, the
// keys that it was charged to. If the receipt is stale, the next round knows better.
func (s *Store) needReceipt(t *task, id string) error {
	if err := s.need(t, persist.Cell{Key: id}); err != nil || t.blocked {
		return err
	}
	// Another node may have charged a limit that this one has yet to hear of.
	if s.replica.IsAhead(id) {
		t.aheadSince = cmp.Or(t.aheadSince, s.roundAt)
		t.blocked = s.rulesReadAt.Before(t.aheadSince)
	}
	s.ids = s.replica.HeldCells(s.ids[:0], id)
	for _, held := range s.ids {
		if s.layout.tagOf(held) != t.tag { // the policy has been placed anew, so none of this use is left
			s.replica.Drop(persist.Cell{Key: id})
			return nil
		}
	}
	return s.needAll(t, s.ids)
}

func (s *Store) needAll(t *task, ids []persist.Cell) error {
	for _, id := range ids {
		if err := s.need(t, id); err != nil {
			return err
		}
	}
	return nil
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
		s.do(&t.task)
	}
}

// conclude repeats a take whose claim to its id was lost, and records where an
// id that the engine made up lives. If that fails, or the caller has gone, the charge is taken back.
func (s *Store) conclude(t *take) engine.Result {
	for t.err == nil && t.void {
		s.claimAndDo(t)
	}
	if d := &t.decision; t.err == nil && s.cluster && d.ID != "" && t.req.ID == "" {
		t.err = s.keepHome(context.WithoutCancel(t.ctx), d.ID, t.tag)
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

// Batch takes the requests in order, in shared round trips.
func (s *Store) Batch(ctx context.Context, reqs []engine.Request) ([]engine.Result, error) {
	if err := engine.CheckBatch(reqs); err != nil {
		return nil, err
	}
	if trouble := s.trouble.Load(); trouble != nil {
		return nil, *trouble
	}
	if err := s.upgrade(); err != nil {
		return nil, err
	}
	results := make([]engine.Result, len(reqs))
	// On a cluster, two claims to one id must not race, so a repeat waits for what is before it.
	start := 0
	seen := map[string]bool{}
	for i, req := range reqs {
		if seen[req.ID] {
			s.takeAll(ctx, reqs[start:i], results[start:i])
			start = i
			clear(seen)
		}
		if s.cluster && req.ID != "" {
			seen[req.ID] = true
		}
	}
	s.takeAll(ctx, reqs[start:], results[start:])
	return results, nil
}

func (s *Store) takeAll(ctx context.Context, reqs []engine.Request, results []engine.Result) {
	takes := make([]*take, len(reqs))
	each := func(f func(i int)) {
		var all sync.WaitGroup
		for i := range takes {
			if s.cluster { // where f may need round trips of its own
				all.Go(func() { f(i) })
			} else {
				f(i)
			}
		}
		all.Wait()
	}
	each(func(i int) {
		takes[i] = s.newTake(ctx, &reqs[i])
		s.claim(takes[i])
	})
	tasks := make([]*task, 0, len(takes))
	for i := range takes {
		if takes[i].err == nil {
			tasks = append(tasks, &takes[i].task)
		}
	}
	s.do(tasks...)
	each(func(i int) {
		results[i] = s.conclude(takes[i])
		s.recycleTake(takes[i])
	})
}

// Peek gives the verdict of Take and the room as it is now.
func (s *Store) Peek(ctx context.Context, req engine.Request) (x engine.Explanation, err error) {
	t := &task{
		ctx:   ctx,
		needs: func(t *task) error { return s.needRequest(t, &req, false) },
		run:   func(t *task) { x, t.err = s.replica.Peek(ctx, req) },
	}
	s.do(t)
	if t.err == nil && s.cluster && req.ID != "" {
		t.err = s.checkElsewhere(ctx, req.ID, t.tag)
	}
	if t.err != nil {
		return engine.Explanation{}, t.err
	}
	return x, nil
}

// withReceipt makes a call about an id on the replica, wherever its receipt lives.
func withReceipt[T any](ctx context.Context, s *Store, id string, p purpose, call func(context.Context, string) (T, error)) (result T, home tag, err error) {
	var nothing T
	if p != toRead {
		err = s.upgrade()
	}
	if err == nil {
		home, err = s.home(ctx, id)
	}
	if err != nil {
		return nothing, home, err
	}
	t := &task{
		ctx: ctx, tag: home, maintains: p == toMaintain, confirm: p == toMaintain,
		needs: func(t *task) error { return s.needReceipt(t, id) },
		run:   func(t *task) { result, t.err = call(context.WithoutCancel(ctx), id) },
	}
	s.do(t)
	if t.err != nil {
		return nothing, home, t.err
	}
	return result, home, nil
}

// Renew restarts a lease and returns how long it now lasts, or keeps alive an id that has none.
func (s *Store) Renew(ctx context.Context, id string) (engine.Duration, error) {
	left, home, err := withReceipt(ctx, s, id, toMaintain, s.replica.Renew)
	if err == nil && s.cluster {
		err = s.keepHome(ctx, id, home)
	}
	return left, err
}

// Release ends a lease and reports whether it was held.
func (s *Store) Release(ctx context.Context, id string) (bool, error) {
	held, _, err := withReceipt(ctx, s, id, toMaintain, s.replica.Release)
	return held, err
}

// Refund gives back what a request still occupies and reports whether its id was known.
func (s *Store) Refund(ctx context.Context, id string) (bool, error) {
	known, _, err := withReceipt(ctx, s, id, toMaintain, s.replica.Refund)
	return known, err
}

// Holder returns the request that holds a lease.
func (s *Store) Holder(ctx context.Context, id string) (engine.Request, error) {
	req, _, err := withReceipt(ctx, s, id, toRead, s.replica.Holder)
	return req, err
}
