package proof

import (
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Every key comes once and has an id. A batch takes a minute, so the last ten
// batches of ids are live, and the last batch of keys.
func TestMemoryAndFileLevelOffUnderChurn(t *testing.T) {
	s := newSimulation(t)
	kinds := engine.Kinds()
	var limits []engine.Limit
	for _, kind := range kinds {
		limits = append(limits, oneASecond(string(kind)+".only", kind))
	}
	must.Do(t, s.db.Engine().SetLimits(ctx, limits))

	type peak struct{ heap, file, keys, ids int64 }
	var early, late peak
	requests := make([]engine.Request, engine.MaxBatch)
	batches := scale(500, 10_000)
	for batch := range batches {
		for i := range requests {
			name := strconv.Itoa(100_000_000 + batch*len(requests) + i)
			requests[i] = request(string(kinds[i%len(kinds)]), name)
			requests[i].ID = name
		}
		results, err := s.db.Engine().Batch(ctx, requests)
		must.Do(t, err)
		for _, r := range results {
			if !r.Decision.Allowed {
				t.Fatalf("a new key got %+v", r)
			}
		}
		s.monotonic.Advance(engine.Minute)
		if batch%(batches/20) == 0 {
			p, counts := &late, s.db.Engine().Host().Counts()
			if batch < batches/3 {
				p = &early
			}
			*p = peak{max(p.heap, liveHeap()), max(p.file, s.db.Health().Bytes), max(p.keys, counts.Keys), max(p.ids, counts.IDs)}
		}
	}
	t.Logf("%d keys; peaks in the first third %+v, and in the rest %+v", batches*len(requests), early, late)
	if late.heap > early.heap*3/2 || late.file > early.file*2 || late.file > 16<<20 || late.keys > 20_000 || late.ids > 30_000 {
		t.Error("they did not level off")
	}
}

const floodPolicies = `
[limits]
once.shared = { kind = "cooldown", per = [], window = "7d" }
once.each = { kind = "window", per = ["key"], cap = 5, window = "7d" }
`

func TestAFloodOfDenialsWritesNothingAndKeepsABoundedRecord(t *testing.T) {
	site := newSite(t, floodPolicies)
	n := site.open()
	_, err := n.Take(ctx, request("once", "first"))
	must.Do(t, err)
	file, heap := site.read(site.db), liveHeap()

	// These are 100 MB of keys, and the record of traffic holds 32 MiB.
	padding := strings.Repeat("k", scale(1000, 10))
	requests := make([]engine.Request, engine.MaxBatch)
	for batch := range scale(100, 10_000) {
		for i := range requests {
			requests[i] = request("once", padding+strconv.Itoa(batch*len(requests)+i))
		}
		results, err := n.Batch(ctx, requests)
		if err != nil || results[0].Decision.Code != "cooldown" {
			t.Fatalf("%+v, %v", results[0], err)
		}
	}
	must.Do(t, n.FlushRecord(ctx)) // or what is being packed would count too
	if grown := liveHeap() - heap; grown > 48<<20 {
		t.Errorf("memory grew by %d bytes", grown)
	}
	if site.read(site.db) != file {
		t.Error("the database changed")
	}
}

func TestHistoryKeepsItsNewestThousandChanges(t *testing.T) {
	site := newSite(t, floodPolicies)
	n := site.open()
	changes := int64(scale(1200, 50_000))
	for i := range changes {
		_, err := n.Override(ctx, admin.OverrideEdit{Override: engine.Override{Limit: "once.each", Match: key("vip"), Numbers: engine.Numbers{Cap: i + 1}}})
		must.Do(t, err)
	}
	must.Do(t, n.Close())
	history, err := site.open().History(ctx, admin.HistoryQuery{Count: engine.MaxPage})
	must.Do(t, err)
	if size := len(site.read(site.db)); len(history) != 1001 || history[1000].Kind != admin.ChangeReload || history[0].ID != changes+1 || size > 8<<20 {
		t.Errorf("the history has %d changes up to %d, in a file of %d bytes", len(history), history[0].ID, size)
	}
}
