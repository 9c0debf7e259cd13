package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

var kindsWithCosts = []engine.Kind{engine.Window, engine.Ring, engine.Bucket, engine.Quota}

// part gives a negative cost back.
func part(text string, cost int64) engine.Part {
	return engine.Part{Attrs: attrs(text), Cost: max(cost, -cost), Returns: cost < 0}
}

func joint(parts ...engine.Part) engine.Joint { return engine.Joint{Policy: "p", Parts: parts} }

func spent(parts ...engine.Part) engine.Joint {
	return engine.Joint{Policy: "p", Parts: parts, Spent: true}
}

// answers wants, for each part, "ok" or its code, and what remains.
func answers(t *testing.T, e *engine.Engine, j engine.Joint, want string) {
	t.Helper()
	decisions, err := e.Host().TakeJoint(t.Context(), j)
	must.Do(t, err)
	var got []string
	for _, d := range decisions {
		word := "ok"
		if !d.Allowed {
			word = strings.Replace(string(d.Code), strings.TrimPrefix(d.Limit, "p."), "full", 1)
		}
		if d.Remaining.Present {
			word += fmt.Sprint(" ", d.Remaining.N)
		}
		got = append(got, word)
	}
	if text := strings.Join(got, ", "); text != want {
		t.Fatalf("%+v: got %s, want %s", j, text, want)
	}
}

func usageOf(t *testing.T, e *engine.Engine, key string) engine.Usage {
	t.Helper()
	x, err := e.Peek(t.Context(), call(key, 1))
	must.Do(t, err)
	return x.Limits[0].Usage
}

func forEachKindWithCosts(t *testing.T, cap int64, test func(*testing.T, *engine.Engine, *engine.ManualClock)) {
	for _, kind := range kindsWithCosts {
		t.Run(string(kind), func(t *testing.T) {
			e, clock := start(t, limit(kind, cap))
			test(t, e, clock)
		})
	}
}

func TestAJointRequestIsChargedForAllPartsOrNone(t *testing.T) {
	forEachKindWithCosts(t, 3, func(t *testing.T, e *engine.Engine, _ *engine.ManualClock) {
		answers(t, e, joint(part("k=a", 3), part("k=b", 1)), "ok 0, ok 2")
		answers(t, e, joint(part("k=b", 1), part("k=a", 1), part("k=b", -1)), "ok 2, full 0, ok 2")
		answers(t, e, joint(part("k=b", 2)), "ok 0")
	})
}

func TestPartsThatMeetOneKeyAddUp(t *testing.T) {
	forEachKindWithCosts(t, 5, func(t *testing.T, e *engine.Engine, _ *engine.ManualClock) {
		answers(t, e, joint(part("k=a", 1), part("k=b", 1), part("k=a j=x", 1), part("k=a", 1)), "ok 2, ok 4, ok 2, ok 2")
		answers(t, e, joint(part("k=a", 2), part("k=a", 1)), "full 2, full 2")
		answers(t, e, joint(part("k=a", -1), part("k=a", 2)), "ok 1, ok 1")
	})
}

func TestAPartWithoutCostOnlyChecks(t *testing.T) {
	calls := limit(engine.Window, 2)
	calls.Name, calls.Counts = "p.calls", engine.CountsCalls
	e, _ := start(t, inTokens(engine.Quota, 10), calls)
	answers(t, e, joint(part("k=a", 0)), "ok 2")
	if keys := e.Host().Counts().Keys; keys != 0 {
		t.Errorf("a check left %d keys", keys)
	}
	answers(t, e, spent(part("k=a", 4), part("k=a", 5)), "ok 1, ok 1")
	answers(t, e, joint(part("k=a", 1)), "ok 0")
	answers(t, e, joint(part("k=a", 0)), "full 0")
}

func TestWhatIsSpentIsChargedPastTheCap(t *testing.T) {
	for _, kind := range kindsWithCosts {
		l := limit(kind, 10)
		l.Ban = engine.Ban{For: engine.Hour}
		e, _ := start(t, l)
		answers(t, e, spent(part("k=a", 8)), "ok 2")
		answers(t, e, spent(part("k=a", 8), part("k=b", 1)), "full 0, ok 9")
		answers(t, e, spent(part("k=a", 30)), "cost 0")
		if u := usageOf(t, e, "a"); u.Used != 46 || u.BannedFor != 0 {
			t.Errorf("%s: %+v", kind, u)
		}
	}
}

func TestAReturnGivesBackTheLatestUseAndNoMore(t *testing.T) {
	forEachKindWithCosts(t, 10, func(t *testing.T, e *engine.Engine, _ *engine.ManualClock) {
		answers(t, e, joint(part("k=a", -5)), "ok 10")
		for _, cost := range []int64{4, 3, 1, 2} {
			allowed(t, e, call("a", cost))
		}
		answers(t, e, joint(part("k=a", -4)), "ok 4")
		answers(t, e, joint(part("k=a", -100)), "ok 10")
		answers(t, e, joint(part("k=a", 10)), "ok 0")
	})
	e, clock := start(t, limit(engine.Ring, 10))
	allowed(t, e, call("a", 4))
	clock.Advance(30 * engine.Second)
	allowed(t, e, call("a", 3))
	answers(t, e, joint(part("k=a", -4)), "ok 7")
	clock.Advance(30 * engine.Second)
	answers(t, e, joint(part("k=a", 0)), "ok 10")
}

func TestALimitThatOnePartReplacesAppliesToNone(t *testing.T) {
	general, special := limit(engine.Window, 1), limit(engine.Ring, 5)
	general.When = engine.Patterns{"d": {"general"}}
	special.When, special.Replaces = engine.Patterns{"d": {"special"}}, []string{"window"}
	e, _ := start(t, general, special)
	answers(t, e, joint(part("d=general k=a", 1), part("d=special k=a", 1)), "ok, ok 4")
	answers(t, e, joint(part("d=general k=a", 1)), "ok 0")
}

func TestTwoPartsAreOneStrike(t *testing.T) {
	l := limit(engine.Window, 2)
	l.Ban = engine.Ban{After: 2, For: engine.Hour}
	e, _ := start(t, l)
	twice := joint(part("k=a", 1), part("k=a", 1))
	answers(t, e, twice, "ok 0, ok 0")
	answers(t, e, twice, "full 0, full 0")
	answers(t, e, twice, "banned 0, banned 0")
}

func TestASentCapStandsInForTheLimits(t *testing.T) {
	forEachKindWithCosts(t, 10, func(t *testing.T, e *engine.Engine, clock *engine.ManualClock) {
		answers(t, e, joint(part("k=a sent_cap=2 sent_per=minute", 2)), "ok 0")
		answers(t, e, joint(part("k=a sent_cap=2 sent_per=minute", 1)), "full 0")
		answers(t, e, joint(part("k=a sent_cap=20 sent_per=minute", 12)), "ok 6")
		answers(t, e, joint(part("k=b sent_cap=0 sent_per=minute", 1)), "blocked")
		page, err := e.Keys(t.Context(), engine.KeyQuery{Limit: e.Limits()[0].Name})
		must.Do(t, err)
		if u := page.Keys[0]; u.Used != 14 || u.Size != 20 {
			t.Errorf("the key is shown as %+v", u)
		}
		_, err = e.Host().TakeJoint(t.Context(), joint(part("k=a sent_cap=2 sent_per=hour", 1)))
		if err == nil || engine.AsError(err).Field != engine.SentPer {
			t.Errorf("a limit that nothing can count gives %v", err)
		}
		clock.Advance(engine.Minute)
		answers(t, e, joint(part("k=a", 1)), "ok 9")
	})
}

func TestALimitForSentOnesCountsThemAlone(t *testing.T) {
	sent := engine.Limit{
		Name: "p.quota", Kind: engine.Quota, Per: []string{"sent_per", "k"}, When: engine.Patterns{"sent_per": {"*"}}, Numbers: engine.Numbers{Period: "second"},
		Overrides: []engine.Override{{Match: attrs("sent_per=hour"), Numbers: engine.Numbers{Period: "hour"}}},
	}
	e, clock := start(t, limit(engine.Window, 1), sent)
	answers(t, e, joint(part("k=a sent_cap=3 sent_per=hour", 2), part("k=a", 1)), "ok 1, ok 0")
	clock.Advance(30 * engine.Minute)
	sweep(e)
	answers(t, e, joint(part("k=a sent_cap=3 sent_per=hour", 2)), "full 1")
}

func TestBadJointRequestsChargeNothing(t *testing.T) {
	running := limit(engine.Slots, 5)
	running.When = engine.Patterns{"job": {"*"}}
	e, _ := start(t, limit(engine.Window, 5), running)
	for cause, j := range map[string]engine.Joint{
		"not 0":                 joint(),
		"not 65":                joint(make([]engine.Part, 65)...),
		`missing attribute "k"`: joint(part("k=a", 1), part("j=a", 1)),
		"p.slots holds slots":   joint(part("k=a", 1), part("k=a job=1", 1)),
	} {
		if _, err := e.Host().TakeJoint(t.Context(), j); !errors.Is(err, engine.ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %s, got %v", cause, err)
		}
	}
	if keys := e.Host().Counts().Keys; keys != 0 {
		t.Errorf("%d keys were charged", keys)
	}
}

func TestAJointRequestOfOnePartIsATake(t *testing.T) {
	warned := limit(engine.Bucket, 9)
	warned.WarnAt, warned.Ban = 50, engine.Ban{After: 3, For: 20 * engine.Second}
	shadow := limit(engine.Ring, 4)
	shadow.Shadow = true
	limits := []engine.Limit{warned, shadow, limit(engine.Quota, 12)}
	plain, plainClock := start(t, limits...)
	joined, joinedClock := start(t, limits...)
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		req := call(fmt.Sprint(random.IntN(2)), 1+random.Int64N(4))
		req.WithRooms = true
		want, err := plain.Take(t.Context(), req)
		must.Do(t, err)
		got, err := joined.Host().TakeJoint(t.Context(), joint(engine.Part{Attrs: req.Attrs, Cost: req.Cost}))
		must.Do(t, err)
		if !reflect.DeepEqual(got[0], want) {
			t.Fatalf("got %+v\nwant %+v", got[0], want)
		}
		pause := engine.Duration(random.IntN(8)) * engine.Second
		plainClock.Advance(pause)
		joinedClock.Advance(pause)
	}
}

func TestConcurrentJointRequestsAreAtomic(t *testing.T) {
	e, _ := start(t, limit(engine.Window, 500))
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for i := range 8 {
		j := joint(part("k=shared", 1), part(fmt.Sprint("k=own", i%2), 1))
		j.Parts[0], j.Parts[i%2] = j.Parts[i%2], j.Parts[0]
		callers.Go(func() {
			for range 200 {
				if decisions, err := e.Host().TakeJoint(t.Context(), j); err == nil && j.IsCharged(decisions) {
					admitted.Add(1)
				}
			}
		})
	}
	callers.Wait()
	if own := usageOf(t, e, "own0").Used + usageOf(t, e, "own1").Used; admitted.Load() != 500 || own != 500 {
		t.Errorf("%d were admitted and %d charged, want 500", admitted.Load(), own)
	}
}

func TestAJointRequestLeavesTheRoomThatOthersWaitFor(t *testing.T) {
	e, _ := start(t, limit(engine.Window, 5))
	allowed(t, e, call("a", 3))
	w := watch(t, e)
	w.ask("large", call("a", 4), engine.Hour)
	answers(t, e, joint(part("k=b", 1), part("k=a", 1)), "ok 5, full 0")
	w.answered()
	answers(t, e, joint(part("k=a", -2)), "ok 0")
	w.answered("large in after 0s")
}

func TestJointRequestsOutlastARestart(t *testing.T) {
	for _, kind := range kindsWithCosts {
		clock, journal := new(engine.ManualClock), newTape()
		e := journal.open(t, clock)
		must.Do(t, e.SetLimits(t.Context(), []engine.Limit{limit(kind, 10)}))
		answers(t, e, joint(part("k=a", 2), part("k=a", 3), part("k=b sent_cap=4 sent_per=minute", 1)), "ok 5, ok 5, ok 3")
		answers(t, e, spent(part("k=a", 7)), "full 0")
		answers(t, e, joint(part("k=a", -8)), "ok 6")
		answers(t, journal.open(t, clock), joint(part("k=a", 0), part("k=b", 0)), "ok 6, ok 9")
	}
}

// A new key can move the cells of its shard, among them that of another part's key.
func TestPartsWithNewKeysLoseNoChargeOfTheOthers(t *testing.T) {
	const calls, half = 400, engine.MaxParts / 2
	forEachKindWithCosts(t, calls, func(t *testing.T, e *engine.Engine, _ *engine.ManualClock) {
		for round := range calls {
			var parts []engine.Part
			for i := range half {
				parts = append(parts, part(fmt.Sprint("k=new", round*half+i), 1), part(fmt.Sprint("k=old", i), 1))
			}
			must.Get(e.Host().TakeJoint(t.Context(), joint(parts...)))
		}
		for i := range half {
			if used := usageOf(t, e, fmt.Sprint("old", i)).Used; used != calls {
				t.Errorf("a key has used %d after %d calls", used, calls)
			}
		}
	})
}

func TestPartsThatMeetDifferentLimitsAddUpInThoseTheyShare(t *testing.T) {
	limit := func(name string, cap int64, when engine.Patterns) engine.Limit {
		return engine.Limit{Name: name, Kind: engine.Window, Per: []string{"k"}, When: when, Numbers: engine.Numbers{Cap: cap, Window: engine.Hour}}
	}
	e, err := engine.New(engine.Options{Limits: []engine.Limit{limit("p.a", 10, engine.Patterns{"x": {"*"}}), limit("p.b", 100, nil)}})
	must.Do(t, err)
	answers(t, e, joint(part("k=1", 1), part("k=1 x=y", 2), part("k=2 x=y", 4), part("k=1", 8), part("k=1 x=y", 3)), "ok 86, ok 5, ok 6, ok 86, ok 5")
}
