package engine_test

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/stats"
	"github.com/sluice/sluice/internal/test/must"
)

func TestRaceForTheLastUnit(t *testing.T) {
	for _, kind := range engine.Kinds() {
		for name, before := range map[string]int64{"empty": 0, "one left": 4, "full": 5} {
			t.Run(string(kind)+"/"+name, func(t *testing.T) {
				e, _ := start(t, limit(kind, 5))
				used, size := before, int64(5)
				if kind == engine.Cooldown {
					used, size = before/5, 1
				}
				for round := range 30 {
					req := call(strconv.Itoa(round), 1)
					for range used {
						allowed(t, e, req)
					}
					var admitted atomic.Int64
					var racers sync.WaitGroup
					for range 16 {
						racers.Go(func() {
							if d, _ := e.Take(t.Context(), req); d.Allowed {
								admitted.Add(1)
							}
						})
					}
					racers.Go(func() { sweep(e) })
					racers.Wait()
					if admitted.Load() != size-used {
						t.Fatalf("admitted %d, want %d", admitted.Load(), size-used)
					}
				}
			})
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	e, _ := start(t, limit(engine.Window, 5))
	allowed(t, e, named("a", call("x", 1)))
	for want, req := range map[string]engine.Request{
		`unknown policy "q"; the policies are: p`: {Policy: "q", Cost: 1},
		`missing attribute "k"`:                   {Policy: "p", Cost: 1},
		`attribute "k" is empty`:                  call("", 1),
		"longer than 1024 bytes":                  call(strings.Repeat("x", 1025), 1),
		"cost must be at least 1":                 call("x", 0),
		"already names a different request":       named("a", call("x", 2)),
	} {
		if d, err := e.Take(t.Context(), req); d.Allowed || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %+v, %v, want an error with %q", d, err, want)
		}
	}
}

func TestArithmeticSaturates(t *testing.T) {
	for _, kind := range []engine.Kind{engine.Window, engine.Ring, engine.Bucket} {
		l := limit(kind, math.MaxInt64)
		l.Window = 36500 * engine.Day
		e, clock := start(t, l)
		allowed(t, e, call("x", math.MaxInt64-1))
		allowed(t, e, call("x", 1))
		denied(t, e, call("x", math.MaxInt64), engine.Code(kind), l.Window)
		clock.Advance(l.Window)
		allowed(t, e, call("x", math.MaxInt64))
	}
}

func TestRingIsExactAtALargeCap(t *testing.T) {
	l := limit(engine.Ring, 100_000)
	l.Window = engine.Hour
	e, clock := start(t, l)
	for range l.Cap {
		allowed(t, e, call("x", 1))
		clock.Advance(engine.Millisecond)
	}
	denied(t, e, call("x", 1), "ring", engine.Hour-100*engine.Second)
	denied(t, e, call("x", 5001), "ring", engine.Hour-95*engine.Second)
	x, err := e.Peek(t.Context(), call("x", 1))
	must.Do(t, err)
	var shown int64
	for _, entry := range x.Limits[0].Entries {
		shown += entry.Cost
	}
	if len(x.Limits[0].Entries) > 128 || shown != l.Cap {
		t.Errorf("%d entries stand for %d calls", len(x.Limits[0].Entries), shown)
	}
}

func TestARefundNeverCreatesQuota(t *testing.T) {
	for _, kind := range engine.Kinds() {
		e, _ := start(t, limit(kind, 1))
		allowed(t, e, named("before", call("x", 1)))
		_, err := e.Apply(t.Context(), engine.Update{Reset: &engine.Reset{Limit: "p." + string(kind), All: true}})
		must.Do(t, err)
		allowed(t, e, call("x", 1)) // at the very same time
		_, err = e.Refund(t.Context(), "before")
		must.Do(t, err)
		if d, _ := e.Take(t.Context(), call("x", 1)); d.Allowed {
			t.Errorf("%s: refunding a request from before a reset freed another's use", kind)
		}
	}
}

func TestReleasedSlotsLeaveNothing(t *testing.T) {
	e, _ := start(t, limit(engine.Slots, 2))
	for _, d := range []engine.Decision{allowed(t, e, call("x", 1)), allowed(t, e, call("x", 1))} {
		_, err := e.Release(t.Context(), d.ID)
		must.Do(t, err)
	}
	if got := e.Host().Counts(); got != (stats.Counts{}) {
		t.Errorf("left behind: %+v", got)
	}
}

func TestIdleStateGoesAway(t *testing.T) {
	var limits []engine.Limit
	for _, kind := range engine.Kinds() {
		limits = append(limits, limit(kind, 3))
	}
	e, clock := start(t, limits...)
	must.Do(t, e.Override(t.Context(), engine.Override{Limit: "p.ring", Match: attrs("k=x"), Numbers: engine.Numbers{Window: engine.Second}, For: engine.Minute}))
	allowed(t, e, call("x", 1))
	sweep(e)
	if got, want := e.Host().Counts(), (stats.Counts{Keys: int64(len(limits)), IDs: 1, Overrides: 1}); got != want {
		t.Errorf("while live: %+v, want %+v", got, want)
	}
	clock.Advance(engine.Hour)
	sweep(e)
	if got := e.Host().Counts(); got != (stats.Counts{}) {
		t.Errorf("left behind: %+v", got)
	}
}

func TestIdleKeysGoAwayWithoutASweeper(t *testing.T) {
	e, clock := start(t, limit(engine.Window, 1))
	for i := range 300_000 {
		allowed(t, e, call(strconv.Itoa(i), 1))
		clock.Advance(60 * engine.Millisecond)
	}
	if keys := e.Host().Counts().Keys; keys > 25_000 {
		t.Errorf("%d keys are held, of which 1,000 are live", keys)
	}
}

func TestMaxKeys(t *testing.T) {
	clock, other := new(engine.ManualClock), limit(engine.Window, 5)
	other.Name, other.Per = "q.shared", nil
	e, err := engine.New(engine.Options{Clock: clock, MaxKeys: 2, Limits: []engine.Limit{limit(engine.Window, 5), other}})
	must.Do(t, err)
	allowed(t, e, named("1", call("a", 1)))
	allowed(t, e, named("2", call("b", 1)))
	for _, req := range []engine.Request{call("c", 1), named("3", call("a", 1))} {
		if _, err := e.Take(t.Context(), req); !errors.Is(err, engine.ErrFull) {
			t.Errorf("%+v: got %v, want ErrFull", req, err)
		}
	}
	if left := allowed(t, e, call("a", 1)).Remaining.N; left != 3 {
		t.Errorf("remaining %d: a refused request was charged", left)
	}
	allowed(t, e, engine.Request{Policy: "q", Cost: 1})
	clock.Advance(engine.Minute)
	allowed(t, e, call("c", 1)) // in place of an idle key
}

func TestABadItemDoesNotSpoilABatch(t *testing.T) {
	e, _ := start(t, limit(engine.Window, 1))
	results, err := e.Batch(t.Context(), []engine.Request{call("a", 1), call("", 1), call("a", 1)})
	must.Do(t, err)
	if !results[0].Decision.Allowed || results[1].Err == nil || results[2].Decision.Code != "window" {
		t.Errorf("got %+v", results)
	}
	if _, err := e.Batch(t.Context(), make([]engine.Request, engine.MaxBatch+1)); !errors.Is(err, engine.ErrInvalid) {
		t.Errorf("an oversized batch: %v", err)
	}
}

func TestARemovedBucketOutlivesASmallerBurst(t *testing.T) {
	wide := limit(engine.Bucket, 1)
	wide.Burst = 100
	e, clock := start(t, wide)
	allowed(t, e, call("k", 100))
	must.Do(t, e.SetLimits(t.Context(), []engine.Limit{limit(engine.Bucket, 1)}))
	must.Do(t, e.SetLimits(t.Context(), nil))
	clock.Advance(5 * engine.Minute)
	sweep(e)
	must.Do(t, e.SetLimits(t.Context(), []engine.Limit{wide}))
	if got := allowed(t, e, call("k", 1)).Remaining.N; got != 4 {
		t.Errorf("remaining %d after five minutes' refill and one call, want 4", got)
	}
}
