//go:build !race

package engine_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

// The race detector allocates, and empties pools at random.

func TestADecisionAllocatesNothing(t *testing.T) {
	pair := limit(engine.Cooldown, 0)
	pair.Per = []string{"k", "j"}
	e, clock := start(t, limit(engine.Window, 3), limit(engine.Bucket, 3), pair)
	must.Do(t, e.Override(t.Context(), engine.Override{Limit: pair.Name, Match: attrs("k=x"), Numbers: engine.Numbers{Window: engine.Second}}))
	ctx := t.Context()
	allocs := testing.AllocsPerRun(200, func() {
		for range 2 { // one admitted or not, then one denied
			_, _ = e.Take(ctx, engine.Request{Policy: "p", Cost: 1, Attrs: engine.Attrs{{Name: "k", Value: "x"}, {Name: "j", Value: "y"}}})
		}
		clock.Advance(20 * engine.Second)
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestARequestThatMayWaitAndFitsAllocatesNothing(t *testing.T) {
	e, _ := start(t, limit(engine.Window, 1000))
	req := call("x", 1)
	req.Wait = engine.Second
	if allocs := testing.AllocsPerRun(200, func() { allowed(t, e, req) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestMemoryForEachKeyAndEntry(t *testing.T) {
	const calls = 400_000
	for kind, c := range map[engine.Kind]struct{ keys, most int64 }{engine.Window: {calls, 80}, engine.Ring: {400, 10}} {
		e, _ := start(t, limit(kind, calls))
		before := heapInUse()
		for i := range int64(calls) {
			allowed(t, e, call(strconv.FormatInt(1e15+i%c.keys, 10), 1))
		}
		if each := float64(heapInUse()-before) / calls; each > float64(c.most) {
			t.Errorf("%s: %.1f bytes each, want at most %d", kind, each, c.most)
		}
		runtime.KeepAlive(e)
	}
}

func TestConditionsTiersAndCostsAllocateNothing(t *testing.T) {
	e, _ := start(t, conditional(64)...)
	must.Do(t, e.Override(t.Context(), engine.Override{Limit: "p.n0", Like: attrs("k=10.0.0.0/8"), Numbers: engine.Numbers{Window: engine.Hour}}))
	req := conditionalCall()
	if allocs := testing.AllocsPerRun(200, func() { allowed(t, e, req) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
