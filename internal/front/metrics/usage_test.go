package metrics

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/engine/stats"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

const budgets = `
[limits]
llm.tokens = { kind = "window", per = ["client"], counts = "tokens", cap = 1000, window = "1h", warn_at = "50%" }
llm.cost = { kind = "bucket", per = ["client"], cap = 10, window = "1h" }
llm.calls = { kind = "window", per = [], counts = "calls", cap = 100, window = "1h" }
other.pause = { kind = "cooldown", per = [], window = "1h" }
`

type watched struct {
	*node.Node
	t       *testing.T
	metrics *Metrics
	clock   engine.ManualClock
}

func watch(t *testing.T) *watched {
	w := &watched{t: t, metrics: must.Get(New(t.Context(), slog.New(slog.DiscardHandler)))}
	w.Node = must.Get(node.InMemory("p.toml", []byte(budgets), &w.clock))
	now := time.Now()
	w.metrics.now = func() time.Time {
		now = now.Add(time.Second)
		return now
	}
	must.Do(t, w.metrics.Observe(w), w.metrics.ObserveFullness(w.Fullness))
	return w
}

func (w *watched) take(name, id string, cost, tokens int64) {
	must.Get(w.Take(w.t.Context(), engine.Request{Policy: "llm", Attrs: client(name), ID: id, Cost: cost, Costs: engine.Costs{"tokens": tokens}}))
}

func (w *watched) shows(lines ...string) string {
	w.t.Helper()
	text := scrape(w.metrics)
	for _, line := range lines {
		if !strings.Contains(text, "\nsluice_"+line+"\n") {
			w.t.Fatalf("no line %s in:\n%s", line, text)
		}
	}
	return text
}

func TestAdmittedCostFollowsTakesSettlementsAndCharges(t *testing.T) {
	w, ctx := watch(t), t.Context()
	w.take("ann", "too much", 11, 5000)
	for range 2 { // the repeats count for nothing
		w.take("ann", "high", 3, 400)
		w.take("bob", "low", 0, 0)
		must.Get(w.Settle(ctx, engine.Settlement{ID: "high", Costs: engine.Costs{"tokens": 150}}))
		must.Get(w.Settle(ctx, engine.Settlement{ID: "low", Costs: engine.Costs{"tokens": 70}}))
		must.Get(w.Charge(ctx, engine.Request{Policy: "llm", Attrs: client("cat"), ID: "late", Costs: engine.Costs{"tokens": 5, "unknown": 9}}))
	}
	text := w.shows(`cost_admitted_total{limit="llm.tokens",unit="tokens"} 475`, `cost_returned_total{limit="llm.tokens",unit="tokens"} 250`,
		`cost_admitted_total{limit="llm.cost",unit="cost"} 4`, `cost_returned_total{limit="llm.cost",unit="cost"} 0`)
	if strings.Count(text, "\nsluice_cost_") != 4 {
		t.Error(text)
	}
	must.Get(w.Edit(ctx, admin.Edit{Op: admin.EditSet, Limit: "llm.cost", Fields: engine.Attrs{{Name: "counts", Value: "tokens"}}}))
	w.take("ann", "", 1, 7)
	w.shows(`cost_admitted_total{limit="llm.cost",unit="tokens"} 7`, `cost_admitted_total{limit="llm.tokens",unit="tokens"} 482`)
}

func TestAdmittedCostFollowsTheChargedPartsOfAJointRequest(t *testing.T) {
	w, ann := watch(t), client("ann")
	for _, j := range []engine.Joint{
		{Parts: []engine.Part{{Attrs: ann, Cost: 4}, {Attrs: client("bob"), Cost: 0}}},
		{Parts: []engine.Part{{Attrs: ann, Cost: 1}, {Attrs: client("denied"), Cost: 11}}},
		{Parts: []engine.Part{{Attrs: ann, Cost: 3, Returns: true}}},
		{Parts: []engine.Part{{Attrs: ann, Cost: 20}}, Spent: true},
	} {
		j.Policy = "llm"
		must.Get(w.TakeJoint(t.Context(), j))
	}
	w.shows(`cost_admitted_total{limit="llm.tokens",unit="tokens"} 24`, `cost_returned_total{limit="llm.tokens",unit="tokens"} 3`,
		`cost_admitted_total{limit="llm.cost",unit="cost"} 24`)
}

func TestKeysAreNearTheirOwnCapUntilTheirUseRunsOut(t *testing.T) {
	w := watch(t)
	w.take("below", "", 7, 499)
	w.take("near", "", 8, 500)
	w.take("full", "", 10, 1000)
	w.take("raised", "", 1, 1000)
	raise := engine.Override{Limit: "llm.tokens", Match: client("raised"), Numbers: engine.Numbers{Cap: 5000}}
	must.Get(w.Override(t.Context(), admin.OverrideEdit{Override: raise}))
	text := w.shows(`keys_near_cap{limit="llm.tokens"} 2`, `keys_at_cap{limit="llm.tokens"} 1`,
		`keys_near_cap{limit="llm.cost"} 2`, `keys_at_cap{limit="llm.cost"} 1`, `keys_near_cap{limit="llm.calls"} 0`)
	if strings.Contains(text, `_cap{limit="other.pause"}`) {
		t.Error("a cooldown has no cap")
	}
	w.clock.Advance(engine.Hour)
	w.shows(`keys_near_cap{limit="llm.tokens"} 0`, `keys_at_cap{limit="llm.cost"} 0`)
}

func TestAMillionKeysAreCountedTwiceAMinuteHoweverOftenTheyAreScraped(t *testing.T) {
	now, counts := time.Now(), 0
	cache := fullnessCache{now: func() time.Time { return now }, count: func(context.Context) ([]stats.Fullness, error) {
		counts++
		return []stats.Fullness{{Keys: 1_000_000}}, nil
	}}
	for range 60 {
		cache.get(t.Context())
		now = now.Add(time.Second)
	}
	if counts != 2 {
		t.Errorf("counted %d times", counts)
	}
}
