package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

const (
	second = engine.Second
	minute = engine.Minute
)

// waiters tells the story of some requests that wait, each by its id.
type waiters struct {
	t       *testing.T
	e       *engine.Engine
	told    []string
	answers map[string]engine.Decision
}

func watch(t *testing.T, e *engine.Engine) *waiters {
	return &waiters{t: t, e: e, answers: map[string]engine.Decision{}}
}

func (w *waiters) ask(id string, req engine.Request, wait engine.Duration) {
	req.ID, req.Wait = id, wait
	w.e.Host().Simulate(req, func(d engine.Decision, err error) {
		w.answers[id] = d
		switch {
		case err != nil:
			w.told = append(w.told, id+" failed")
		case d.Allowed:
			w.told = append(w.told, fmt.Sprintf("%s in after %s", id, d.Waited))
		default:
			w.told = append(w.told, fmt.Sprintf("%s %s after %s", id, d.Code, d.Waited))
		}
	})
}

// answered checks the answers since it was last called.
func (w *waiters) answered(want ...string) {
	w.t.Helper()
	if !slices.Equal(w.told, want) {
		w.t.Fatalf("want %q, got %q", want, w.told)
	}
	w.told = nil
}

func release(t *testing.T, e *engine.Engine, id string) {
	t.Helper()
	if held, err := e.Release(t.Context(), id); !held || err != nil {
		t.Fatalf("release %s: %t, %v", id, held, err)
	}
}

func TestEveryKindAdmitsItsWaitersInOrderAsTimePasses(t *testing.T) {
	for _, kind := range engine.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			l := limit(kind, 1)
			if kind.Leases() {
				l.Lease = minute
			}
			e, clock := start(t, l)
			clock.Advance(59 * second) // to the start of a minute
			w := watch(t, e)
			for _, id := range []string{"a", "b", "c"} {
				w.ask(id, call("x", 1), engine.Hour)
			}
			w.answered("a in after 0s")
			allowed(t, e, call("y", 1))
			clock.Advance(minute - 1)
			w.answered()
			clock.Advance(engine.Hour)
			w.answered("b in after 1m", "c in after 2m")
			sweep(e)
			clock.Advance(engine.Day)
			sweep(e)
			if used, _ := e.Host().Memory(); used != 0 {
				t.Errorf("%d bytes are still counted", used)
			}
		})
	}
}

func TestWhateverMakesRoomAdmitsTheNextWaiterAtOnce(t *testing.T) {
	ctx := context.Background()
	key := attrs("k=x")
	for name, test := range map[string]struct {
		kind     engine.Kind
		makeRoom func(*engine.Engine) error
	}{
		"release": {engine.Slots, func(e *engine.Engine) error { _, err := e.Release(ctx, "a"); return err }},
		"revoke":  {engine.Slots, func(e *engine.Engine) error { _, err := e.Apply(ctx, engine.Update{Release: "a"}); return err }},
		"refund":  {engine.Ring, func(e *engine.Engine) error { _, err := e.Refund(ctx, "a"); return err }},
		"settle": {engine.Window, func(e *engine.Engine) error {
			_, err := e.Settle(ctx, engine.Settlement{ID: "a", Cost: engine.Count{Present: true}})
			return err
		}},
		"edit":     {engine.Window, func(e *engine.Engine) error { return e.SetLimits(ctx, []engine.Limit{limit(engine.Window, 2)}) }},
		"new kind": {engine.Window, func(e *engine.Engine) error { return e.SetLimits(ctx, []engine.Limit{limit(engine.Ring, 1)}) }},
		"override": {engine.Bucket, func(e *engine.Engine) error {
			return e.Override(ctx, engine.Override{Limit: "p.bucket", Match: key, Numbers: engine.Numbers{Cap: 2}})
		}},
		"reset": {engine.Cooldown, func(e *engine.Engine) error {
			_, err := e.Apply(ctx, engine.Update{Reset: &engine.Reset{Limit: "p.cooldown", Match: key}})
			return err
		}},
	} {
		t.Run(name, func(t *testing.T) {
			e, clock := start(t, limit(test.kind, 1))
			w := watch(t, e)
			for _, id := range []string{"a", "b", "c"} {
				w.ask(id, call("x", 1), engine.Hour)
			}
			clock.Advance(second)
			must.Do(t, test.makeRoom(e))
			w.answered("a in after 0s", "b in after 1s")
		})
	}
}

func TestTheEndOfATrialOrAnOverrideWakesWaiters(t *testing.T) {
	long := limit(engine.Window, 2)
	long.Window = engine.Day
	tight := long
	tight.Cap = 1
	e, clock := start(t)
	_, err := e.Apply(t.Context(), engine.Update{Limits: []engine.Limit{long}, Trials: []engine.Trial{{Limit: tight, Until: e.Now().Add(5 * second)}}})
	must.Do(t, err)
	must.Do(t, e.Override(t.Context(), engine.Override{Limit: long.Name, Match: attrs("k=y"), Block: true, For: 7 * second}))
	w := watch(t, e)
	w.ask("a", call("x", 1), minute)
	w.ask("b", call("x", 1), minute)
	w.ask("c", call("x", 1), minute)
	w.ask("blocked", call("y", 1), minute)
	clock.Advance(engine.Hour)
	w.answered("a in after 0s", "b in after 5s", "c window after 5s", "blocked in after 7s")
}

func TestNoLaterRequestTakesRoomThatIsWaitedFor(t *testing.T) {
	e, clock := start(t, limit(engine.Ring, 10))
	allowed(t, e, call("x", 3))
	clock.Advance(10 * second)
	allowed(t, e, call("x", 3))
	w := watch(t, e)
	w.ask("large", call("x", 7), minute)
	w.ask("small", call("x", 1), minute)
	denied(t, e, call("x", 1), "ring", minute)
	x, err := e.Peek(t.Context(), call("x", 1))
	if row := x.Limits[0]; err != nil || x.Allowed || x.Remaining.N != 0 || row.Waiting != 2 || row.Queued[0].ID != "large" || row.Queued[0].GivesUpIn != minute {
		t.Fatalf("%+v, %v", x, err)
	}
	clock.Advance(minute)
	w.answered("large in after 50s", "small in after 1m")
	allowed(t, e, call("x", 1))
}

func TestRetryAfterAllowsForThoseWhoWait(t *testing.T) {
	for _, kind := range slices.DeleteFunc(engine.Kinds(), engine.Kind.Leases) {
		for queued := range 9 {
			e, clock := start(t, limit(kind, 3))
			w := watch(t, e)
			for i := range 3 + queued {
				w.ask(fmt.Sprint(i), call("x", 1), engine.Hour)
				clock.Advance(second)
			}
			d, err := e.Take(t.Context(), call("x", 1))
			if err != nil || d.Allowed {
				t.Fatal(kind, queued, d, err)
			}
			clock.Advance(d.RetryAfter - 1)
			denied(t, e, call("x", 1), engine.Code(kind), 1)
			clock.Advance(1)
			allowed(t, e, call("x", 1))
		}
	}
}

func TestAWaitThatCannotSucceedIsDeniedAtOnce(t *testing.T) {
	l := limit(engine.Cooldown, 0)
	l.Queue = 3
	e, clock := start(t, l)
	w := watch(t, e)
	w.ask("a", call("x", 1), 0)
	w.ask("too short", call("x", 1), minute-1)
	w.ask("b", call("x", 1), minute)
	w.ask("short with b ahead", call("x", 1), 2*minute-1)
	w.ask("c", call("x", 1), 2*minute)
	w.ask("d", call("x", 1), engine.Hour)
	w.ask("one too many", call("x", 1), engine.Hour)
	w.answered("a in after 0s", "too short cooldown after 0s", "short with b ahead cooldown after 0s", "one too many cooldown after 0s")
	if d := w.answers["one too many"]; !strings.Contains(d.Message, "the queue of p.cooldown is full, with 3 waiting") || d.RetryAfter != 4*minute {
		t.Errorf("%+v", d)
	}
	clock.Advance(minute)
	must.Do(t, e.Override(t.Context(), engine.Override{Limit: l.Name, Match: attrs("k=x"), Block: true}))
	w.answered("b in after 1m", "c blocked after 1m", "d blocked after 1m")
}

func TestOnlyTheEndOfAWaitIsAStrike(t *testing.T) {
	l := limit(engine.Slots, 1)
	l.Ban = engine.Ban{For: engine.Hour}
	e, clock := start(t, l)
	w := watch(t, e)
	w.ask("a", call("x", 1), minute)
	w.ask("b", call("x", 1), minute)
	w.ask("c", call("x", 1), minute)
	waiting := call("x", 1)
	waiting.Wait = minute
	results, err := e.Batch(t.Context(), []engine.Request{waiting, call("y", 1)})
	want := engine.Waiting{Limit: l.Name, Ahead: 2, AtMost: minute}
	if d := results[0].Decision; err != nil || d.Code != "slots" || *d.WouldWait != want || !results[1].Decision.Allowed {
		t.Fatalf("%+v, %v", results, err)
	}
	release(t, e, "a")
	clock.Advance(minute)
	w.answered("a in after 0s", "b in after 0s", "c banned after 1m")
}

func TestALimitsWaitIsOnlyForThoseWhoAsk(t *testing.T) {
	slots := limit(engine.Slots, 1)
	slots.Wait = minute
	e, clock := start(t, slots, limit(engine.Window, 2))
	proxied := call("x", 1)
	proxied.LimitsWait = true
	w := watch(t, e)
	w.ask("a", proxied, 0)
	denied(t, e, call("x", 1), "slots", 30*second)
	w.ask("b", proxied, 0)
	w.ask("c", proxied, 0)
	release(t, e, "a")
	w.answered("a in after 0s", "b in after 0s", "c window after 0s") // which has no wait
	clock.Advance(minute)
	w.ask("d", proxied, 0)
	clock.Advance(minute)
	w.answered("d slots after 1m")
}

func TestAWaiterHoldsNothingOfTheKeysThatHaveRoom(t *testing.T) {
	all := limit(engine.Slots, 1)
	all.Per = nil
	e, clock := start(t, all, limit(engine.Cooldown, 0))
	w := watch(t, e)
	w.ask("a", call("x", 1), engine.Hour)
	w.ask("b", call("x", 1), engine.Hour)
	w.ask("c", call("x", 1), engine.Hour)
	release(t, e, "a")
	allowed(t, e, named("other", call("y", 1)))
	clock.Advance(90 * second)
	release(t, e, "other")
	w.answered("a in after 0s", "b in after 1m30s")
}

func TestTwoBusyKeysCannotStarveAWaiter(t *testing.T) {
	first, other := limit(engine.Slots, 1), limit(engine.Slots, 1)
	other.Name, other.Per = "p.other", []string{"j"}
	e, _ := start(t, first, other)
	request := func(text string) engine.Request { return engine.Request{Policy: "p", Attrs: attrs(text), Cost: 1} }
	w := watch(t, e)
	w.ask("k0", request("k=x j=0"), engine.Hour)
	w.ask("j0", request("k=0 j=x"), engine.Hour)
	w.ask("both", request("k=x j=x"), engine.Hour)
	for i := 1; !w.answers["both"].Allowed; i++ {
		if i > 3 {
			t.Fatal("it has been passed over", w.told)
		}
		w.ask(fmt.Sprint("k", i), request(fmt.Sprint("k=x j=", i)), engine.Hour)
		w.ask(fmt.Sprint("j", i), request(fmt.Sprint("j=x k=", i)), engine.Hour)
		release(t, e, fmt.Sprint("k", i-1))
		release(t, e, fmt.Sprint("j", i-1))
	}
}

func TestACallerThatLeavesIsNotCharged(t *testing.T) {
	e, clock := start(t, limit(engine.Window, 2))
	allowed(t, e, call("x", 1))
	w := watch(t, e)
	ctx, leave := context.WithCancel(t.Context())
	req := call("x", 2)
	req.Wait = engine.Hour
	req.OnWait = func(engine.Waiting) {
		w.ask("behind", call("x", 1), engine.Hour)
		clock.Advance(second)
		leave()
	}
	if _, err := e.Take(ctx, req); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	w.answered("behind in after 1s")
	clock.Advance(minute)
	allowed(t, e, call("x", 2))
}

func TestManyGoroutinesWaitOnTheRealClock(t *testing.T) {
	pace := limit(engine.Ring, 20)
	pace.Window = 2 * engine.Millisecond
	pace.Per = nil
	e, err := engine.New(engine.Options{Limits: []engine.Limit{limit(engine.Slots, 1), pace}})
	must.Do(t, err)
	var running [4]int
	var all sync.WaitGroup
	for i := range 64 {
		all.Go(func() {
			for round := range 20 {
				req := call(fmt.Sprint(i%len(running)), 1)
				req.Wait = engine.Hour
				ctx, leave := context.WithCancel(t.Context())
				if round%5 == 0 {
					req.OnWait = func(engine.Waiting) { leave() }
				}
				d, err := e.Take(ctx, req)
				leave()
				if errors.Is(err, context.Canceled) {
					continue
				}
				running[i%len(running)]++ // the race detector checks that the slot is this goroutine's alone
				if held, _ := e.Release(t.Context(), d.ID); !held {
					t.Error(d, err)
				}
			}
		})
	}
	all.Wait()
	states, _ := e.Host().LimitStates(t.Context())
	for _, s := range states {
		if s.Waiting != 0 || s.InFlight != 0 {
			t.Errorf("%+v", s)
		}
	}
}

func TestSlotsOnlyChargesNoOtherLimit(t *testing.T) {
	e, _ := start(t, limit(engine.Slots, 1), limit(engine.Cooldown, 0))
	release(t, e, allowed(t, e, call("x", 1)).ID)
	again := call("x", 1)
	again.SlotsOnly = true
	allowed(t, e, again)
	denied(t, e, again, "slots", 30*second)
}

func TestRetryAfterAllowsForRoomThatLargeCostsLeaveUnused(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []engine.Kind{engine.Window, engine.Ring, engine.Bucket, engine.Quota} {
		for range 50 {
			e, clock := start(t, limit(kind, 10))
			w := watch(t, e)
			allowed(t, e, call("x", 10))
			for i := range r.IntN(8) {
				w.ask(fmt.Sprint(i), call("x", 1+r.Int64N(10)), engine.Hour)
				clock.Advance(second)
			}
			last := call("x", 1+r.Int64N(10))
			d := must.Get(e.Take(t.Context(), last))
			if !d.Allowed {
				clock.Advance(d.RetryAfter - 1)
				denied(t, e, last, engine.Code(kind), 1)
				clock.Advance(1)
				allowed(t, e, last)
			}
		}
	}
}

func TestWorkThatResumesGoesAheadOfAFullQueue(t *testing.T) {
	l := limit(engine.Slots, 1)
	l.Queue = 1
	e, _ := start(t, l)
	w := watch(t, e)
	w.ask("a", call("x", 1), minute)
	w.ask("new", call("x", 1), minute)
	again := call("x", 1)
	again.SlotsOnly = true
	w.ask("resumed", again, minute)
	release(t, e, "a")
	release(t, e, "resumed")
	w.answered("a in after 0s", "resumed in after 0s", "new in after 0s")
}
