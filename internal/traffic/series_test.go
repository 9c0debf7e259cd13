package traffic_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/internal/traffic/archive"
)

func (s *site) chart(q admin.SeriesQuery) string {
	series := must.Get(s.Series(s.t.Context(), q))
	points := []string{series.Step.String() + ":"}
	for _, p := range series.Points {
		text := fmt.Sprintf("%d/%d", p.Allowed, p.Denied)
		if p.Recorded == 0 {
			text = ""
		}
		points = append(points, strings.Repeat("^", int(p.Starts))+text+string(p.Missing))
	}
	return strings.Join(points, " ")
}

func TestASeriesTellsAnOutageFromCalm(t *testing.T) {
	s := running(t, archive.Settings{})
	for range 5 {
		s.take("pay", "payer=ann")
	}
	s.take("web", "client=c")
	s.clock.Advance(150 * engine.Second)
	s.restartAfter(150 * engine.Second)
	s.take("pay", "payer=ann")
	s.clock.Advance(90 * engine.Second)

	q := admin.SeriesQuery{Since: opening, Step: engine.Minute}
	want(t, s.chart(q), "1m: ^4/2 0/0 0/0stopped stopped stopped ^0/1 0/0")
	q.Limit, q.Step = "pay.per-payer", 50*engine.Second
	want(t, s.chart(q), "50s: ^3/2 0/0 0/0 0/0stopped stopped stopped ^0/1 0/0")
	_, gaps := s.log(admin.LogQuery{})
	want(t, describeGaps(gaps), "all stopped 2m31s-5m0s")
}

func TestTheTimeBeforeTheRecordBeganIsMissing(t *testing.T) {
	s := running(t, archive.Settings{})
	s.take("pay", "payer=ann")
	s.clock.Advance(engine.Minute)
	since := opening.Add(-24 * time.Hour)
	for until, wanted := range map[time.Time]time.Time{since.Add(time.Hour): since.Add(time.Hour), s.now(): opening} {
		lacks := asJSON([]admin.Gap{{Since: since, Until: wanted, Lacks: admin.LacksAll, Cause: admin.GapStopped}})
		_, gaps := s.log(admin.LogQuery{Since: since, Until: until})
		want(t, asJSON(gaps), lacks)
		want(t, asJSON(must.Get(s.Denials(t.Context(), admin.DenialQuery{Since: since, Until: until})).Gaps), lacks)
	}
}

func TestAFailingStoreLeavesAGap(t *testing.T) {
	s := running(t, archive.Settings{})
	s.take("pay", "payer=ann")
	s.clock.Advance(engine.Minute - engine.Millisecond)
	s.flush()
	s.failing.Store(true)
	s.clock.Advance(2 * engine.Minute)
	s.restartAfter(2*engine.Minute + engine.Millisecond)
	s.failing.Store(false)
	s.clock.Advance(engine.Minute - engine.Millisecond)

	want(t, s.chart(admin.SeriesQuery{Since: opening, Step: engine.Minute}), "1m: ^1/0 failing failing stopped stopped ^0/0")
	_, gaps := s.log(admin.LogQuery{})
	want(t, describeGaps(gaps), "all failing 59.999s-3m0s, all stopped 3m0s-5m0s")
}

func TestTotalsOutliveCallsAtCoarserSteps(t *testing.T) {
	s := running(t, archive.Settings{Age: 2 * time.Hour})
	for range 5 {
		s.take("pay", "payer=ann")
	}
	s.clock.Advance(engine.Hour)
	q := admin.SeriesQuery{Since: opening, Until: opening.Add(2 * time.Second), Step: engine.Second}
	for _, c := range []struct {
		after engine.Duration
		chart string
		calls int64
	}{
		{30 * engine.Minute, "1s: ^3/2 0/0", 5},
		{engine.Hour, "1s: ^3/2 0/0", 0}, // the age is remembered
		{10 * engine.Day, "1m: ^3/2", 0},
		{340 * engine.Day, "1h: ^3/2", 0},
		{60 * engine.Day, "1h: expired", 0},
	} {
		s.restartAfter(c.after)
		s.flush()
		want(t, s.chart(q), c.chart)
		want(t, s.count(admin.LogQuery{}), c.calls)
	}
	_, gaps := s.log(admin.LogQuery{Until: opening.Add(time.Second)})
	want(t, describeGaps(gaps), "calls expired 0s-1ms, denials expired 0s-1ms")
}

func TestDenialsAreRankedForAPastRange(t *testing.T) {
	s := running(t, archive.Settings{})
	for second := range 180 {
		s.take("pay", "payer=ann invoice=%d", second%2)
		if second >= 60 && second%2 == 0 {
			s.take("pay", "payer=bob")
		}
		s.clock.Advance(engine.Second)
	}
	s.restartAfter(engine.Day)
	must.Get(s.Edit(t.Context(), admin.Edit{Op: admin.EditRemove, Limit: "pay.per-payer"}))
	rank := func(from, to time.Duration) string {
		r := must.Get(s.Denials(t.Context(), admin.DenialQuery{Since: opening.Add(from), Until: opening.Add(to)}))
		return fmt.Sprint(r.Covers, r.Limits, describeGaps(r.Gaps))
	}
	want(t, rank(0, time.Minute), "1m [{pay.per-payer false 60 57 0 1 [{payer=ann 0 57}]}]")
	want(t, rank(130*time.Second, 140*time.Second), "10s [{pay.per-payer false 15 15 0 2 [{payer=ann 0 10} {payer=bob 0 5}]}]")
	want(t, rank(0, time.Hour), "1h [{pay.per-payer false 240 234 0 2 [{payer=ann 0 177} {payer=bob 0 57}]}]all stopped 3m1s-1h0m0s")
}

func TestTheLastMinutesDenialsOutliveARestart(t *testing.T) {
	s := running(t, archive.Settings{})
	s.clock.Advance(engine.Hour)
	for range 5 {
		s.take("pay", "payer=ann")
	}
	rank := func() string {
		r := must.Get(s.Denials(t.Context(), admin.DenialQuery{}))
		return fmt.Sprint(r.Covers, r.Limits)
	}
	s.restartAfter(10 * engine.Second)
	s.take("pay", "payer=ann")
	want(t, rank(), "1m [{pay.per-payer false 6 3 1 1 [{payer=ann 6 3}]}]")
	s.clock.Advance(55 * engine.Second)
	want(t, rank(), "1m [{pay.per-payer false 1 1 1 1 [{payer=ann 1 1}]}]")
	s.stop()
	s.start(traffic.Keeping{Off: true})
	want(t, rank(), "1m [{pay.per-payer false 1 1 1 1 [{payer=ann 1 1}]}]")
	s.clock.Advance(engine.Second)
	s.take("pay", "payer=ann")
	s.take("pay", "payer=ann")
	want(t, rank(), "1s [{pay.per-payer false 2 2 1 1 [{payer=ann 2 2}]}]")
}

func TestARankingClaimsNoTimeWhoseCallsTheRecordLacks(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(1, 2))
	rank := func() admin.DenialRanking { return must.Get(s.Denials(t.Context(), admin.DenialQuery{})) }
	s.start(traffic.Keeping{Off: true})
	s.clock.Advance(engine.Second)
	want(t, rank().Covers, engine.Second)
	s.stop()

	s.start(traffic.Keeping{Settings: archive.Settings{Size: archive.MinSize}})
	for range 4 {
		s.take("pay", "payer=ann")
	}
	for range 10 {
		s.clock.Advance(engine.Second)
		for range 4000 {
			s.take("web", "client=%s%s", noise(random), noise(random))
		}
		s.flush()
	}
	want(t, fmt.Sprint(rank()), "{10s [{pay.per-payer false 4 1 1 1 [{payer=ann 4 1}]}] []}")
	s.restartAfter(engine.Second)
	if covers := rank().Covers; covers == 0 || covers >= 10*engine.Second {
		t.Errorf("after its first calls gave way, it covers %s", covers)
	}
}

func TestAReaderSeesNoCallsThatArePastTheirAge(t *testing.T) {
	s := running(t, archive.Settings{Age: time.Hour})
	s.take("pay", "payer=ann")
	s.stop()
	s.clock.Advance(engine.Day)
	s.start(traffic.Keeping{Off: true})
	events, gaps := s.log(admin.LogQuery{})
	if len(events) != 0 || !hasGap(gaps, admin.LacksCalls, admin.GapExpired) {
		t.Errorf("got %+v, with the gaps %s", events, describeGaps(gaps))
	}
}

func TestADescriptorsOwnLimitIsRankedAloneAfterARestart(t *testing.T) {
	s := running(t, archive.Settings{})
	sent := attrs("kind=quota per=sent_per,payer when.sent_per=* cap=0 period=hour")
	must.Get(s.Edit(t.Context(), admin.Edit{Op: admin.EditAdd, Limit: "pay.sent", Fields: sent}))
	for range 4 {
		s.take("pay", "payer=ann")
	}
	must.Get(s.TakeJoint(t.Context(), engine.Joint{Policy: "pay", Parts: []engine.Part{{Attrs: attrs("payer=bob sent_cap=9 sent_per=hour"), Cost: 1}}}))
	s.restartAfter(engine.Second)
	want(t, fmt.Sprint(must.Get(s.Denials(t.Context(), admin.DenialQuery{})).Limits), "[{pay.per-payer false 4 1 1 1 [{payer=ann 4 1}]}]")
}
