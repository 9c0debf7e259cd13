package traffic_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// jointAtRandom may have parts that meet one key, only check for room, give hits back, or report them as spent.
func jointAtRandom(random *rand.Rand) engine.Joint {
	j := engine.Joint{Policy: "edge", Spent: random.IntN(5) == 0}
	for range 1 + random.IntN(3) {
		user := attrs(fmt.Sprint("user=", random.IntN(3)))
		j.Parts = append(j.Parts, engine.Part{Attrs: user, Cost: random.Int64N(6), Returns: random.IntN(8) == 0})
	}
	return j
}

func TestHitsGivenBackToAFullBucketAreNoRoom(t *testing.T) {
	s := running(t, archive.Settings{})
	must.Get(s.Edit(t.Context(), admin.Edit{Op: admin.EditAdd, Limit: "edge.users", Fields: attrs("kind=bucket per=user cap=8 window=1m")}))
	for _, p := range []engine.Part{{Attrs: attrs("user=a"), Cost: 3, Returns: true}, {Attrs: attrs("user=a"), Cost: 5}} {
		must.Get(s.TakeJoint(t.Context(), engine.Joint{Policy: "edge", Parts: []engine.Part{p}}))
	}
	want(t, must.Get(s.Suggest(t.Context(), admin.SuggestQuery{Limit: "edge.users"})).Tiers[0].Choices[2].Cap, 5)
}

func TestASuggestionIsTheSmallestCapThatSparesEnvoysCalls(t *testing.T) {
	for _, fields := range []string{"kind=quota period=minute", "kind=window window=20s counts=calls", "kind=ring window=20s", "kind=bucket window=20s"} {
		for seed := range uint64(8) {
			s, random := running(t, archive.Settings{}), rand.New(rand.NewPCG(seed, 2))
			must.Get(s.Edit(t.Context(), admin.Edit{Op: admin.EditAdd, Limit: "edge.users", Fields: attrs("per=user cap=8 " + fields)}))
			var parts int64
			for range 60 {
				s.clock.Advance(engine.Duration(random.IntN(3000)) * engine.Millisecond)
				parts += int64(len(must.Get(s.TakeJoint(t.Context(), jointAtRandom(random)))))
			}
			suggestion := must.Get(s.Suggest(t.Context(), admin.SuggestQuery{Limit: "edge.users"}))
			want(t, suggestion.Calls, parts)
			deniedUnder := func(size int64) int64 {
				return must.Get(s.Preview(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "edge.users", Fields: attrs(fmt.Sprint("cap=", size))})).DeniedAfter
			}
			if all := suggestion.Tiers[0].Choices[2].Cap; deniedUnder(all) != 0 || deniedUnder(all-1) == 0 {
				t.Errorf("%s, seed %d: a cap of %d denies %d, and one less %d", fields, seed, all, deniedUnder(all), deniedUnder(all-1))
			}
			s.stop()
		}
	}
}
