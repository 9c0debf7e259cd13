package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic/archive"
)

const recordPolicies = `
[limits.pay.each]
kind = "window"
per = ["payer"]
cap = 3
window = "1h"
`

// recordingNodes share a store and a clock.
func recordingNodes(t *testing.T, url string, count int, size int64) (nodes []*node.Node, clock *engine.ManualClock) {
	clock = new(engine.ManualClock)
	clock.Advance(engine.Day)
	for range count {
		nodes = append(nodes, openWith(t, attach.Options{DB: url, Policies: policiesFile(t, recordPolicies), Clock: clock, Record: archive.Settings{Size: size}}))
	}
	return nodes, clock
}

func pay(t *testing.T, n *node.Node, payers ...string) {
	var requests []engine.Request
	for _, payer := range payers {
		requests = append(requests, engine.Request{Policy: "pay", Attrs: engine.Attrs{{Name: "payer", Value: payer}}, Cost: 1})
	}
	if _, err := n.Batch(t.Context(), requests); err != nil {
		t.Error(err)
	}
}

func TestRatesDenialsAndTheLogCoverAllNodes(t *testing.T) {
	onEachTopology(t, func(t *testing.T, fresh func() string) {
		nodes, clock := recordingNodes(t, fresh(), 3, 0)
		ctx, idle := t.Context(), nodes[2]
		pay(t, nodes[0], "ann", "ann", "ann", "ann", "bob")
		pay(t, nodes[1], "ann", "ann", "cy")
		clock.Advance(3 * engine.Second)
		must.Do(t, nodes[0].FlushRecord(ctx))
		must.Do(t, nodes[1].Close())

		status := must.Get(idle.Status(ctx))
		log := must.Get(idle.Log(ctx, admin.LogQuery{Denied: true})).Events
		feed := must.Get(idle.Events(ctx, admin.EventQuery{AllNodes: true, Denied: true}))
		later := must.Get(idle.Events(ctx, admin.EventQuery{AllNodes: true, Denied: true, From: feed.Next}))
		got := fmt.Sprintln(status.AllNodes, status.Total, status.Seconds, status.Limits[0].Recent, must.Get(idle.Denials(ctx, admin.DenialQuery{})),
			len(log), log[0].Repeats, log[0].Why.Limits[0].Used, len(feed.Events), len(later.Events))
		if want := "true {0 0 0} [{5 3 0}] {5 3 0} {3s [{pay.each false 8 3 3 1 [{payer=ann 6 3}]}] []} 1 2 3 3 0\n"; got != want {
			t.Errorf("\n got %swant %s", got, want)
		}
	})
}

func TestAViewOfTheStoreDoesNotHideAnOutage(t *testing.T) {
	url := startServer(t).fresh()
	nodes, clock := recordingNodes(t, url, 1, 0)
	view := must.Get(attach.Hold(t.Context(), attach.Options{DB: url, Policies: policiesFile(t, recordPolicies), Clock: clock}))
	defer view.Close()
	pay(t, nodes[0], "ann")
	must.Do(t, nodes[0].Close())
	clock.Advance(2 * engine.Minute)
	points := must.Get(view.Series(t.Context(), admin.SeriesQuery{Span: 3 * engine.Minute, Step: engine.Minute})).Points
	if p := points[1]; p.Allowed != 1 || p.Starts != 0 || points[2] != (admin.Point{Missing: admin.GapStopped}) {
		t.Errorf("got %+v", points)
	}
}

func TestAnIdleNodeIsToldFromNone(t *testing.T) {
	url, ctx := startServer(t).fresh(), t.Context()
	nodes, clock := recordingNodes(t, url, 1, 0)
	view := must.Get(attach.Hold(ctx, attach.Options{DB: url, Policies: policiesFile(t, recordPolicies), Clock: clock}))
	defer view.Close()
	pay(t, nodes[0], "ann")
	clock.Advance(20 * engine.Second)
	must.Do(t, nodes[0].Close())
	for _, step := range []struct {
		wait      engine.Duration
		isStopped bool
	}{{11 * engine.Second, false}, {10 * engine.Second, true}, {engine.Hour, true}} {
		clock.Advance(step.wait)
		unserved := must.Get(view.Status(ctx)).UnservedFor
		gaps := must.Get(view.Log(ctx, admin.LogQuery{})).Gaps
		points := must.Get(view.Series(ctx, admin.SeriesQuery{Span: 25 * engine.Second, Step: engine.Second})).Points
		isDrawnAsGap := slices.ContainsFunc(points, func(p admin.Point) bool { return p.Missing != "" })
		if got := [3]bool{unserved > 0, len(gaps) > 0, isDrawnAsGap}; got != [3]bool{step.isStopped, step.isStopped, step.isStopped} {
			t.Errorf("%s later: unserved for %s, gaps %v, points %v", step.wait, unserved, gaps, points)
		}
	}
}

func TestNodesThatWriteAtOnceCountEachCallOnceWithinTheBound(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		s := startServer(t)
		nodes, clock := recordingNodes(t, s.url(), 4, archive.MinSize)
		pay(t, nodes[0], "ann", "ann", "ann", "ann")
		const rounds, perRound = 40, 20
		for round := range rounds {
			clock.Advance(engine.Second)
			var all sync.WaitGroup
			for i, n := range nodes {
				all.Go(func() {
					pay(t, n, longPayers(rand.New(rand.NewPCG(uint64(round), uint64(i))), perRound)...)
					_ = n.FlushRecord(t.Context()) // one that keeps losing to the others tries again
				})
			}
			all.Wait()
		}
		for _, n := range nodes {
			must.Do(t, n.FlushRecord(t.Context()))
		}
		series := must.Get(nodes[1].Series(t.Context(), admin.SeriesQuery{Span: engine.Minute, Step: engine.Hour}))
		if got, want := series.Points[len(series.Points)-1].Tally, (admin.Tally{Allowed: 3 + rounds*perRound*4, Denied: 1}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		page := must.Get(nodes[1].Log(t.Context(), admin.LogQuery{Match: engine.Attrs{{Name: "payer", Value: "ann"}}}))
		if len(page.Events) != 1 || !slices.ContainsFunc(page.Gaps, func(g admin.Gap) bool { return g.Cause == admin.GapDropped }) {
			t.Errorf("only ann's denial should be left: %+v", page)
		}
		if bytes := s.recordBytes(); bytes < archive.MinSize/2 || bytes > archive.MinSize {
			t.Errorf("the record takes %d bytes", bytes)
		}
	})
}

// longPayers do not compress below 450 bytes each.
func longPayers(random *rand.Rand, count int) (payers []string) {
	for range count {
		var name strings.Builder
		for range 60 {
			fmt.Fprintf(&name, "%016x", random.Uint64())
		}
		payers = append(payers, name.String())
	}
	return payers
}

func (s *server) recordBytes() int64 {
	const sum = "local n = 0 for _, key in ipairs(redis.call('KEYS', 'sluice:{record}*')) do n = n + redis.call('STRLEN', key) end return n"
	return must.Get(strconv.ParseInt(strings.TrimSpace(s.do("EVAL", sum, "0")), 10, 64))
}

func TestTheRecordGivesAFullStoreItsMemoryBack(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		s := startServer(t)
		nodes, clock := recordingNodes(t, s.url(), 1, 0)
		for round := range 30 {
			clock.Advance(engine.Second)
			pay(t, nodes[0], longPayers(rand.New(rand.NewPCG(uint64(round), 1)), 150)...)
			must.Do(t, nodes[0].FlushRecord(t.Context()))
		}
		before := s.recordBytes()
		s.ok("CONFIG", "SET", "maxmemory", strconv.FormatInt(s.stat("used_memory"), 10))
		late := openWith(t, attach.Options{DB: s.url(), Policies: policiesFile(t, recordPolicies), Clock: clock})
		must.Do(t, late.FlushRecord(t.Context()))
		if after := s.recordBytes(); before < 2<<20 || after > archive.MinRoom {
			t.Errorf("%d bytes became %d", before, after)
		}
	})
}
