package node_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

// measuredPolicies has a limit to measure, whose first lines and caps are left open, and another that denies now and then.
const measuredPolicies = `
[limits.api.measured]
%s
per = ["user"]
unless = { path = "/health" }
tier = "plan"
cap = %d
caps = { pro = %d }

[[limits.api.measured.overrides]]
match = { user = "u0" }
exempt = true

[[limits.api.measured.overrides]]
match = { user = "u1" }
cap = 3

[limits.api.other]
kind = "window"
per = ["user"]
when = { path = "/export" }
counts = "calls"
cap = 1
window = "1h"
`

func newInMemory(t *testing.T, text string) *fixture {
	f := &fixture{t: t, clock: new(engine.ManualClock)}
	f.Node = must.Get(node.InMemory("policies.toml", []byte(text), f.clock))
	return f
}

// callAPI has many users, who each keep their plan.
func (f *fixture) callAPI(seed uint64) (denied map[string]map[string]bool) {
	return f.callAPIAs(seed, func(random *rand.Rand, _ int) (user int, isPro bool) {
		user = random.IntN(1 + random.IntN(240))
		return user, user%2 == 1
	})
}

// callAPIAs makes the same calls for the same seed, whatever the answers, and returns
// the users of each plan that the measured limit denied.
func (f *fixture) callAPIAs(seed uint64, next func(random *rand.Rand, call int) (user int, isPro bool)) (denied map[string]map[string]bool) {
	ctx, random := f.t.Context(), rand.New(rand.NewPCG(seed, 0))
	denied = map[string]map[string]bool{"": {}, "pro": {}}
	for i := range 1500 {
		f.clock.Advance(engine.Duration(1+random.IntN(200)) * engine.Millisecond)
		user, isPro := next(random, i)
		tier, plan := "", "free"
		if isPro {
			tier, plan = "pro", "pro"
		}
		req := engine.Request{
			Policy: "api", Attrs: attrs(fmt.Sprintf("user=u%d plan=%s path=/", user, plan)),
			ID: fmt.Sprint(i), Cost: 1 + random.Int64N(9), Costs: engine.Costs{"tokens": random.Int64N(4) * random.Int64N(50)},
		}
		actual := engine.Settlement{ID: req.ID, Cost: engine.Count{N: random.Int64N(12), Present: true}, Costs: engine.Costs{"tokens": random.Int64N(120)}}
		ends, kind := f.clock.Now().Add(engine.Duration(random.IntN(8000))*engine.Millisecond+engine.Millisecond/2), random.IntN(20)
		if kind == 0 {
			must.Get(f.Charge(ctx, req))
			continue
		}
		if kind == 1 {
			req.Attrs = attrs(strings.Replace(req.Attrs.String(), "path=/", "path=/health", 1))
		}
		d := must.Get(f.Take(ctx, req))
		if d.Limit == "api.measured" && user > 1 {
			denied[tier][fmt.Sprint("user=u", user)] = true
		}
		if d.Allowed && kind == 2 {
			f.clock.At(ends, func() { must.Get(f.Refund(ctx, req.ID)) })
		} else if d.Allowed {
			f.clock.At(ends, func() { must.Get(f.Settle(ctx, actual)) })
		}
	}
	return denied
}

func TestASuggestedCapSparesItsKeysAndOneLessDoesNot(t *testing.T) {
	for seed, fields := range []string{
		`kind = "window"; window = "20s"`,
		`kind = "window"; window = "20s"; counts = "tokens"`,
		`kind = "ring"; window = "20s"; counts = "calls"`,
		`kind = "ring"; window = "20s"; counts = "tokens"`,
		`kind = "quota"; period = "minute"; counts = "tokens"`,
		`kind = "bucket"; window = "20s"`,
		`kind = "bucket"; window = "20s"; counts = "tokens"`,
		`kind = "bucket"; window = "1m"; counts = "tokens"; burst = 250`,
		`kind = "slots"`,
	} {
		t.Run(fields, func(t *testing.T) {
			t.Parallel()
			underCap := func(size int64) *fixture {
				return newInMemory(t, fmt.Sprintf(measuredPolicies, strings.ReplaceAll(fields, "; ", "\n"), size, size))
			}
			recorded := underCap(1 << 40)
			recorded.callAPI(uint64(seed))
			s := must.Get(recorded.Suggest(t.Context(), admin.SuggestQuery{Limit: "api.measured", Count: 1000}))
			if len(s.Tiers) != 2 || s.Overridden != 2 {
				t.Fatalf("got %+v", s)
			}
			for _, spread := range s.Tiers {
				checkChoices(t, spread, func(size int64) map[string]bool { return underCap(size).callAPI(uint64(seed))[spread.Tier] })
			}
		})
	}
}

func TestABucketsSuggestionHoldsForKeysThatChangeTheirPlan(t *testing.T) {
	// Every other user goes up to pro, and the rest come down from it, each at another time.
	changing := func(random *rand.Rand, call int) (int, bool) {
		user := 2 + random.IntN(25)
		hasChanged := call > 1200+10*user
		return user, hasChanged == (user%2 == 0)
	}
	for seed, fields := range []string{`window = "20s"`, `window = "20s"; counts = "tokens"`, `window = "1m"; counts = "tokens"; burst = 2000`} {
		for _, freeCap := range []int64{0, 20, 400} {
			t.Run(fmt.Sprint(fields, " ", freeCap), func(t *testing.T) {
				t.Parallel()
				text := func(free, pro int64) string {
					return fmt.Sprintf(measuredPolicies, strings.ReplaceAll("kind = 'bucket'; "+fields, "; ", "\n"), free, pro)
				}
				// Nothing is denied while it is recorded, so no settlement has to be guessed.
				recorded := newInMemory(t, strings.Replace(text(1<<40, 1<<40), "burst = 2000", "", 1))
				recorded.callAPIAs(uint64(seed), changing)
				edit := fmt.Sprint("cap=", freeCap)
				if strings.Contains(fields, "burst") {
					edit += " burst=2000"
				}
				must.Get(recorded.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "api.measured", Fields: attrs(edit)}))
				pro := must.Get(recorded.Suggest(t.Context(), admin.SuggestQuery{Limit: "api.measured", Count: 1000})).Tiers[1]
				checkChoices(t, pro, func(size int64) map[string]bool {
					return newInMemory(t, text(freeCap, size)).callAPIAs(uint64(seed), changing)["pro"]
				})
			})
		}
	}
}

func TestABucketsSuggestionCountsWhatGotInLateUnderAnotherPlan(t *testing.T) {
	costing := func(plan string, cost int64) engine.Request {
		return engine.Request{Policy: "api", Attrs: attrs("user=ann path=/ plan=" + plan), Cost: cost}
	}
	for name, takeLate := range map[string]func(*fixture, engine.Request){
		"by a retry": func(f *fixture, req engine.Request) {
			req.ID = "x"
			must.Get(f.Take(t.Context(), req))
			f.clock.Advance(10 * engine.Second)
			must.Get(f.Take(t.Context(), req))
		},
		"by waiting": func(f *fixture, req engine.Request) {
			queued, answered := make(chan struct{}), make(chan engine.Decision)
			req.Wait, req.OnWait = engine.Minute, func(engine.Waiting) { close(queued) }
			go func() { answered <- must.Get(f.Take(t.Context(), req)) }()
			<-queued
			f.clock.Advance(10 * engine.Second)
			<-answered
		},
	} {
		f := newInMemory(t, fmt.Sprintf(measuredPolicies, "kind = 'bucket'\nwindow = '10s'", 10, 1000))
		must.Get(f.Take(t.Context(), costing("free", 10)))
		takeLate(f, costing("free", 10))
		must.Get(f.Take(t.Context(), costing("pro", 20)))
		s := must.Get(f.Suggest(t.Context(), admin.SuggestQuery{Limit: "api.measured"}))
		if got := s.Tiers[1].Choices[2].Cap; got != 30 {
			t.Errorf("%s: got a cap of %d, want 30", name, got)
		}
	}
}

func checkChoices(t *testing.T, s admin.Spread, deniedUnder func(size int64) map[string]bool) {
	t.Helper()
	for _, choice := range s.Choices {
		if choice.Cap > 0 {
			checkChoice(t, s, choice, deniedUnder)
		} else if s.BeyondBurst == 0 || len(deniedUnder(1<<50)) != int(s.BeyondBurst) {
			t.Errorf("no cap spares %d%% of %+v", choice.Percent, s)
		}
	}
}

func checkChoice(t *testing.T, s admin.Spread, c admin.Choice, deniedUnder func(size int64) map[string]bool) {
	t.Helper()
	isEnough := func(denied map[string]bool) bool { return (s.Keys-int64(len(denied)))*100 >= s.Keys*int64(c.Percent) }
	denied := deniedUnder(c.Cap)
	if !isEnough(denied) || int64(len(denied)) != c.Hit {
		t.Errorf("tier %q: %+v denies %d of %d keys", s.Tier, c, len(denied), s.Keys)
	}
	for _, k := range s.Top {
		if k.IsHitBy(c.Cap) != denied[k.Key.String()] {
			t.Errorf("tier %q: under %+v, %+v is denied: %t", s.Tier, c, k, denied[k.Key.String()])
		}
	}
	if c.Cap > 1 && isEnough(deniedUnder(c.Cap-1)) {
		t.Errorf("tier %q: one less than %+v would do", s.Tier, c)
	}
}

func (f *fixture) wantPeaks(limit, want string, warnings ...string) {
	f.t.Helper()
	s := must.Get(f.Suggest(f.t.Context(), admin.SuggestQuery{Limit: limit}))
	var got []string
	for _, spread := range s.Tiers {
		got = append(got, fmt.Sprint(spread.Tier, spread.Top))
	}
	if strings.Join(got, " ") != want || strings.Join(s.Warnings, "\n") != strings.Join(warnings, "\n") {
		f.t.Errorf("got %s and %q, want %s and %q", got, s.Warnings, want, warnings)
	}
}

func TestDeniedCallsAreDemandUnlessAnotherLimitDeniesThem(t *testing.T) {
	for _, kind := range []string{"window", "ring", "bucket"} {
		f := newInMemory(t, fmt.Sprintf(measuredPolicies, "kind = '"+kind+"'\nwindow = '1s'", 2, 4))
		for range 7 {
			f.take("api", "user=ann path=/")
			f.take("api", "user=bob path=/export")
		}
		f.clock.Advance(engine.Second)
		f.wantPeaks("api.measured", "[{user=ann 7 7} {user=bob 1 1}]",
			"these figures say nothing of plan=pro in api.measured, since no recorded call is in such a tier",
			"6 calls left out that would be denied under any cap, by another limit or for the cost")
	}
}

func TestSuggestSaysWhatItGuesses(t *testing.T) {
	f := withPlans(t)
	for i := range 4 {
		f.spend(fmt.Sprint(i), "agent=a org=o", 0, 50)
		f.clock.Advance(engine.Second)
	}
	// The last call needs room for 1 after three of 50.
	f.wantPeaks("llm.budget", "[{org=o 151 4}]",
		"these caps may be too low, since the record is shorter than the day that llm.budget counts by",
		"real costs are guessed from other settlements for 2 calls denied then and admitted here")

	f = inMemory(t)
	for range 3 {
		held := f.take("clone", "client=c")
		f.take("clone", "client=c")
		f.clock.Advance(engine.Second)
		must.Get(f.Release(t.Context(), held.ID))
	}
	f.wantPeaks("clone.per-client", "[{client=c 2 6}]", "for 3 calls denied then, a slot is held here for 1s, the mean of the others")
}

func TestSuggestNeedsACapAndAWindow(t *testing.T) {
	f := newInMemory(t, `
limits.a.pause = { kind = "cooldown", window = "1s" }
limits.a.open = { kind = "window", cap = 5, window = "0s" }
limits.b.off = { kind = "window", cap = 0, window = "1s", shadow = true }`)
	for limit, want := range map[string]string{"a.pause": "has no cap", "a.open": "has no window"} {
		if _, err := f.Suggest(t.Context(), admin.SuggestQuery{Limit: limit}); !errors.Is(err, engine.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", limit, err)
		}
	}
	f.take("b", "")
	f.take("b", "")
	f.clock.Advance(engine.Second)
	f.wantPeaks("b.off", "[{ 2 2}]")
}

func TestAPreviewPutsTheEditedTierFirst(t *testing.T) {
	f := withPlans(t)
	f.spend("1", "agent=a", 0, 0)
	for i := range 3 {
		f.spend(fmt.Sprint("p", i), "agent=b plan=pro", 0, 0)
	}
	tiers := f.preview("llm.requests", "caps.pro=2").Demand.Tiers
	if got := fmt.Sprintln(len(tiers), tiers[0].Tier, tiers[0].Cap, tiers[0].Hit, tiers[0].Peaks); got != "2 pro 2 1 [{3 1}]\n" {
		t.Errorf("got %s", got)
	}
}
