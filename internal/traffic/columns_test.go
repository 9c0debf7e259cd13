package traffic_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// The keys share starts of every length, and a cost that is too large gives its denial a form of its own.
func TestABusyRecordKeepsEachCallOfManyKeysAndForms(t *testing.T) {
	s, random := running(t, archive.Settings{}), rand.New(rand.NewPCG(1, 2))
	key := func() string {
		return strings.Repeat("k", random.IntN(1+random.IntN(200))) + "0123456789"[random.IntN(10):]
	}
	var asked []engine.Request
	var answered []engine.Result
	for range 200 {
		batch := make([]engine.Request, 100)
		for i := range batch {
			used := engine.Attrs{{Name: "invoice", Value: key()}, {Name: "payer", Value: key()}}[random.IntN(2):]
			cost := 1 + random.Int64N(2)*random.Int64N(5000)
			batch[i] = engine.Request{Policy: "pay", Attrs: used, Cost: cost}
			asked = append(asked, batch[i])
			if random.IntN(2) == 0 {
				batch[i].Attrs = append(used, engine.Attr{Name: "unused", Value: key()})
			}
		}
		answered = append(answered, must.Get(s.Batch(t.Context(), batch))...)
		s.clock.Advance(engine.Millisecond)
	}
	s.restartAfter(engine.Second)
	logged, _ := s.log(admin.LogQuery{Each: true, Count: engine.MaxPage})
	want(t, len(logged), len(asked))
	for i, e := range logged[:min(len(logged), len(asked))] {
		d := answered[i].Decision
		got := asJSON([]any{e.Attrs, e.Cost.N, e.Decision.Remaining, e.Decision.Message, e.Why == nil})
		if want := asJSON([]any{asked[i].Attrs, asked[i].Cost, d.Remaining, d.Message, d.Allowed}); got != want {
			t.Fatalf("call %d:\n got %swant %s", i, got, want)
		}
	}
}
