package traffic_test

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/internal/traffic/recordfile"
)

// bare is a record without a node.
type bare struct {
	*traffic.Record
	clock engine.ManualClock
	// packing holds the packer up while it is locked.
	packing sync.Mutex
	take    func(policy, attrs string)
}

func newBare(t *testing.T) *bare {
	b := new(bare)
	wall := func() time.Time { return opening.Add(time.Duration(b.clock.Now()) - time.Second) }
	e := must.Get(engine.New(engine.Options{Clock: &b.clock, Wall: wall, Limits: must.Get(policy.Parse("policies.toml", []byte(policies)))}))
	e.Host().KeepEvidence()
	b.Record = traffic.New(e.Host())
	revisions := func() traffic.Revisions {
		b.packing.Lock()
		defer b.packing.Unlock()
		return traffic.Revisions{}
	}
	healthy := func() (h admin.StoreHealth) { return h }
	shelf := recordfile.Beside(filepath.Join(t.TempDir(), "sluice.db"))
	b.Keep(traffic.Keeping{Shelf: shelf}, traffic.Owner{Limits: e.Limits, Revisions: revisions, Health: healthy, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(b.Close)
	b.take = func(policy, text string) {
		req := engine.Request{Policy: policy, Attrs: attrs(text), Cost: 1, WithTrace: true}
		b.Take(&req, new(must.Get(e.Take(t.Context(), req))))
	}
	return b
}

func TestAPolicysCallsAreStreamedWhileTheirBlocksAreMerged(t *testing.T) {
	b, ctx := newBare(t), t.Context()
	call := func(times int) {
		for range times {
			b.clock.Advance(engine.Minute)
			b.take("pay", "payer=ann")
			b.take("web", "client=c")
			must.Do(t, b.Flush(ctx))
		}
	}
	call(130)
	events, gaps, err := b.Replayed(ctx, "pay", opening.Add(10*time.Minute), func() { call(100) })
	must.Do(t, err)
	var calls, denied int
	for _, e := range events {
		want(t, fmt.Sprint(e.Policy, e.Time.Sub(opening)), fmt.Sprint("pay", time.Duration(10+calls)*time.Minute))
		calls++
		if !e.Decision.Allowed {
			denied++
		}
	}
	want(t, fmt.Sprint(calls, denied, gaps), "121 115 []")
}

func TestARecordThatFallsBehindSaysSo(t *testing.T) {
	b, ctx := newBare(t), t.Context()
	b.take("web", "client=first")
	b.clock.Advance(engine.Minute)
	must.Do(t, b.Flush(ctx))
	b.packing.Lock()
	const calls = 70_000 // twice what memory holds, since the packer may have taken hold of as much
	for range calls {
		b.clock.Advance(10 * engine.Millisecond)
		b.take("web", "client="+strings.Repeat("c", 1000))
	}
	b.packing.Unlock()
	gaps := must.Get(b.Log(ctx, admin.LogQuery{Policy: "pay"}, nil)).Gaps
	if len(gaps) != 1 || !hasGap(gaps, admin.LacksAll, admin.GapBehind) {
		t.Fatalf("the gaps are %s", describeGaps(gaps))
	}
	var recorded, missingPoints int64
	for _, p := range must.Get(b.Series(ctx, admin.SeriesQuery{Since: opening, Step: engine.Second})).Points {
		recorded += p.Allowed
		if p.Recorded == 0 && p.Missing == admin.GapBehind {
			missingPoints++
		}
	}
	lost := int64(gaps[0].Until.Sub(gaps[0].Since) / (10 * time.Millisecond))
	if recorded+lost < calls || recorded+lost > calls+2 || missingPoints < lost/100-1 {
		t.Errorf("%d calls are on record, and %d in the gap, which has %d points", recorded, lost, missingPoints)
	}
}
