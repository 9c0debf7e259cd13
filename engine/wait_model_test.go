package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

// The judge is a second engine that knows of no queue. It is told of each admission.
func TestWaitingAdmitsExactlyWhatFitsInOrder(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkWaiting(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func randomWaitLimits(r *rand.Rand) (limits []engine.Limit) {
	kinds := engine.Kinds()
	for i := range 1 + r.IntN(3) {
		l := limit(kinds[r.IntN(len(kinds))], 2+r.Int64N(2))
		l.Name = fmt.Sprint("p.", i)
		l.Per = [][]string{{"k"}, {"j"}, nil}[r.IntN(3)]
		if l.Window != 0 {
			l.Window = 6 * second
		} else if l.Period != "" {
			l.Period = "second"
		} else {
			l.Lease = 9 * second
		}
		limits = append(limits, l)
	}
	return limits
}

func checkWaiting(t *testing.T, r *rand.Rand) {
	limits := randomWaitLimits(r)
	e, clock := start(t, limits...)
	judge, err := engine.New(engine.Options{Clock: clock, Limits: limits})
	must.Do(t, err)
	var waiting []*engine.Request
	var admitted []string
	ask := func(req *engine.Request) {
		waiting = append(waiting, req)
		deadline := e.Now().Add(req.Wait)
		e.Host().Simulate(*req, func(d engine.Decision, err error) {
			must.Do(t, err)
			place := slices.Index(waiting, req)
			alike := func(earlier *engine.Request) bool {
				return slices.Equal(earlier.Attrs, req.Attrs) && earlier.Cost == req.Cost
			}
			if e.Now() > deadline || d.Allowed && slices.ContainsFunc(waiting[:place], alike) || !d.Allowed && req.Wait == engine.Day {
				t.Fatalf("%+v, number %d to wait, got %+v", req, place, d)
			}
			waiting = slices.Delete(waiting, place, place+1)
			if d.Allowed {
				allowed(t, judge, engine.Request{Policy: "p", Attrs: req.Attrs, Cost: req.Cost, ID: req.ID})
				admitted = append(admitted, req.ID)
			}
		})
	}
	for step := 0; step < 120 || len(waiting) > 0; step++ {
		switch choice := r.IntN(10); {
		case choice < 4 && step < 120:
			ask(&engine.Request{
				Policy: "p", Attrs: attrs(fmt.Sprintf("k=%d j=%d", r.IntN(2), r.IntN(2))), Cost: 1 + r.Int64N(2),
				ID: fmt.Sprint(step), Wait: []engine.Duration{0, 3 * second, 20 * second, engine.Day}[r.IntN(4)],
			})
		case choice < 6 && len(admitted) > 0:
			id := admitted[len(admitted)-1-r.IntN(min(3, len(admitted)))]
			for _, each := range []*engine.Engine{judge, e} {
				_, err := each.Refund(t.Context(), id)
				must.Do(t, err)
			}
		default:
			clock.Advance(second)
		}
		// Whoever shares no key with an earlier waiter has nobody to wait for.
		var earlier []engine.Step
		for _, req := range waiting {
			plain := engine.Request{Policy: "p", Attrs: req.Attrs, Cost: req.Cost}
			plan, _ := judge.Plan(t.Context(), plain)
			shares := slices.ContainsFunc(plan, func(s engine.Step) bool {
				return slices.ContainsFunc(earlier, func(o engine.Step) bool { return o.Limit == s.Limit && slices.Equal(o.Key, s.Key) })
			})
			if x, _ := judge.Peek(t.Context(), plain); x.Allowed && !shares {
				t.Fatalf("step %d: %+v fits, and still waits", step, req)
			}
			earlier = append(earlier, plan...)
		}
	}
}
