package traffic_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/internal/traffic/archive"
)

func (s *site) preview(fields string, mostCalls int64) admin.Preview {
	return must.Get(s.Preview(s.t.Context(), admin.Edit{Op: admin.EditSet, Limit: "pay.per-payer", Fields: attrs(fields), PreviewCalls: mostCalls}))
}

func TestAPreviewRestsOnADayOfTheRecordAcrossRestarts(t *testing.T) {
	s := running(t, archive.Settings{})
	for range 30 {
		for range 4 {
			s.take("pay", "payer=ann")
		}
		s.take("web", "client=10.0.0.1")
		s.clock.Advance(engine.Hour)
	}
	s.restartAfter(30 * engine.Minute)
	p := s.preview("cap=2", 0)
	want(t, fmt.Sprint(p.Covers, p.Calls, p.DeniedBefore, p.DeniedAfter, p.Shortened, p.Demand.Tiers[0].Top), "1d 92 23 46 false [{payer=ann 4 92}]")
	want(t, len(p.Gaps), 1)
	want(t, p.Gaps[0].Cause, admin.GapStopped)

	older := must.Get(s.Suggest(t.Context(), admin.SuggestQuery{Limit: "pay.per-payer", Since: opening, Until: opening.Add(2 * time.Hour)}))
	want(t, older.Calls, 8)
}

func TestAShortenedPreviewHasTheNewestCallsOfItsPolicy(t *testing.T) {
	s := running(t, archive.Settings{})
	for i := range 1000 {
		s.take("pay", "payer=p%d", i/10)
		s.take("web", "client=10.0.0.1")
		s.clock.Advance(engine.Second)
	}
	p := s.preview("cap=9", 499)
	want(t, fmt.Sprint(p.Covers, p.Calls, p.Shortened, p.Keys[0]), "8m20s 500 true {payer=p50 10 7 1}")
}

func TestAPreviewOfManyLongKeysIsShortenedToFitInMemory(t *testing.T) {
	s := running(t, archive.Settings{})
	const calls = 40_000
	for i := range calls {
		s.take("pay", "payer=%01000d", i)
		s.clock.Advance(engine.Millisecond)
		if i%5000 == 0 {
			s.flush()
		}
	}
	if p := s.preview("cap=2", 0); !p.Shortened || p.Calls >= calls || p.Calls < calls/2 {
		t.Errorf("got %+v", p.Basis)
	}
}

func TestAPreviewSaysWhereCallsGaveWay(t *testing.T) {
	s := running(t, archive.Settings{Age: time.Hour})
	for range 5 {
		s.clock.Advance(engine.Hour)
		s.take("pay", "payer=ann")
		s.flush()
	}
	p := s.preview("cap=2", 0)
	if p.Calls == 0 || p.Calls > 3 || p.Covers > 2*engine.Hour || !strings.Contains(describeGaps(p.Gaps), "expired") {
		t.Errorf("got %+v", p.Basis)
	}
}

func TestAPreviewUsesMemoryForWhatTheDiskLacks(t *testing.T) {
	s := running(t, archive.Settings{})
	for range 3 {
		s.take("pay", "payer=ann plan=free")
	}
	p := s.preview("tier=plan caps.free=1", 0)
	want(t, p.DeniedAfter, 2)
	want(t, strings.Contains(fmt.Sprint(p.Warnings), "no limit uses plan yet"), true)

	s.stop()
	s.start(traffic.Keeping{Off: true})
	want(t, s.preview("cap=1", 0).Calls, 3)
	s.take("pay", "payer=bob")
	want(t, s.preview("cap=1", 0).Calls, 1)
}

func TestAPreviewSaysWhenItLacksPaths(t *testing.T) {
	s := running(t, archive.Settings{})
	must.Get(s.Take(t.Context(), engine.Request{Policy: "pay", Attrs: attrs("payer=ann"), Cost: 1, LimitsWait: true}))
	lacksPaths := func(fields string) bool {
		return strings.Contains(fmt.Sprint(s.preview(fields, 0).Warnings), "lack the paths of 1 call")
	}
	want(t, lacksPaths("when.path=/pay"), true)
	must.Get(s.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "pay.per-payer", Fields: attrs("when.path=/pay")}))
	want(t, lacksPaths("cap=1"), false)
	want(t, lacksPaths("when.path=/pay*"), true)
}

func TestAPreviewFromDiskTakesTheWaitsOut(t *testing.T) {
	s := running(t, archive.Settings{})
	req := engine.Request{Policy: "job", Attrs: attrs("agent=a"), Costs: engine.Costs{"tokens": 1}, Wait: engine.Minute}
	first := must.Get(s.Take(t.Context(), req))
	must.Get(s.Take(t.Context(), req))
	queued, admitted := make(chan struct{}), make(chan engine.Decision)
	req.OnWait = func(engine.Waiting) { close(queued) }
	go func() { admitted <- must.Get(s.Take(t.Context(), req)) }()
	<-queued
	s.clock.Advance(10 * engine.Second)
	must.Get(s.Release(t.Context(), first.ID))
	<-admitted
	s.restartAfter(engine.Second)
	p := must.Get(s.Preview(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "job.running", Fields: attrs("cap=3")}))
	want(t, p.WaitsBefore, admin.Waits{Admitted: 1, TotalMillis: 10_000, Longest: 10 * engine.Second})
	want(t, p.WaitsAfter, admin.Waits{})
	want(t, p.Demand.Tiers[0].Top[0].Peak, 3)
}
