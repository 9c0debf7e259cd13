package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/internal/traffic/archive"
	"github.com/sluice/sluice/internal/traffic/recordfile"
)

// recordRow measures what the record of calls costs, in decisions and in bytes.
func recordRow(b *bench, w *workload) {
	const without, target = "itself, --no-record", 0.95
	dir := b.project(windowPolicies)
	recording, own := b.embeddedRival(dir, false)
	b.raceInPairs("embedded, 64 callers, recording", load{callers: 64, batch: 1}, w, own, without, target, func() rival {
		_, peer := b.embeddedRival(b.project(windowPolicies), true)
		return peer
	})
	b.weighRecord(recording, dir, w)
	served := func(args ...string) rival { return b.servedRival(b.serve(b.project(windowPolicies), args...)) }
	b.raceInPairs("HTTP, batches of 100, recording", load{callers: 16, batch: batchSize}, w, served(), without, target,
		func() rival { return served("--no-record") })
}

func (b *bench) embeddedRival(dir string, noRecord bool) (*node.Node, rival) {
	database := filepath.Join(dir, "sluice.db")
	d := must(db.Open(database, db.Options{MaxKeys: maxKeys}))
	file := must(node.OwnFile(d.Engine().Host(), node.FileChoice{Path: filepath.Join(dir, "policies.toml"), Database: database}))
	shelf := &pausedShelf{Shelf: recordfile.Beside(database)}
	n := must(node.Open(b.ctx, node.Local(d.Engine(), d), file, node.Options{Record: traffic.Keeping{Shelf: shelf, Off: noRecord}}))
	b.cleanup(func() { n.Close() })
	return n, rival{b.limiterContender(n), shelf.Lock, shelf.Unlock}
}

// weighRecord divides the whole file, free pages included, by the calls that it has.
func (b *bench) weighRecord(n *node.Node, dir string, w *workload) {
	check(n.FlushRecord(b.ctx))
	made := must(n.Status(b.ctx)).Total
	var recorded admin.Tally
	for _, p := range must(n.Series(b.ctx, admin.SeriesQuery{Span: engine.Day})).Points {
		recorded.Allowed += p.Allowed
		recorded.Denied += p.Denied
	}
	if recorded != made {
		failf("the record has %+v of %+v", recorded, made)
	}
	check(n.Close())
	lines := must(b.sluice(dir, "log", "--json", "-n", "1000").Output())
	l := line{work: "a call in the record", workload: w.title, unit: bytesEach, peer: "its line of log --json"}
	l.ours.value = float64(recordSize(dir)) / float64(made.Allowed+made.Denied)
	l.theirs.value = float64(len(lines)) / float64(bytes.Count(lines, []byte("\n")))
	if strings.Contains(w.title, "skewed") {
		l.atMost = 10
	}
	b.report.lines = append(b.report.lines, l)
}

func recordSize(dir string) int64 {
	return must(os.Stat(filepath.Join(dir, "sluice.db.record"))).Size()
}

// rareKey is denied twice, in the middle of the week.
const rareKey = "tight-rare-00000"

// recordWeek makes a project whose record has the last week, with at least some calls.
func (b *bench) recordWeek(w *workload, calls int, size int64) (dir string) {
	const week = 7*engine.Day - engine.Hour
	dir = b.project(windowPolicies)
	database, policies := filepath.Join(dir, "sluice.db"), filepath.Join(dir, "policies.toml")
	var clock engine.ManualClock
	began := time.Now().Add(-time.Duration(week) - time.Minute)
	// Its usage is not stored, which makes a week a matter of a minute.
	d := must(db.OpenScratch(database, db.Options{
		Wall: func() time.Time { return began.Add(time.Duration(clock.Now())) }, Clock: func(engine.Time) engine.Clock { return &clock },
	}))
	file := must(node.OwnFile(d.Engine().Host(), node.FileChoice{Path: policies, Database: database, Scratch: true}))
	record := traffic.Keeping{Shelf: recordfile.Beside(database), Settings: archive.Settings{Size: size}}
	n := must(node.Open(b.ctx, node.Local(d.Engine(), d), file, node.Options{Record: record}))
	defer n.Close()
	call := limiterCaller(b.ctx, n, nil)
	const batch = 10
	for i, batches := 0, calls/batch; i < batches; i++ {
		clock.Advance(week / engine.Duration(batches))
		from := i * batch % len(w.calls.ids)
		must(call(w.calls.names[from*keyBytes : (from+batch)*keyBytes]))
		for asked := 0; i == batches/2 && asked < tightCap+2; asked++ {
			must(call(rareKey))
		}
		if i%(100_000/batch) == 0 {
			check(n.FlushRecord(b.ctx))
		}
	}
	return dir
}

// lookBackRow asks a full record, and one of a thousandth of its calls.
func lookBackRow(b *bench) {
	w := b.workload("skewed")
	calls, size := b.scaled(64_000_000), int64(max(b.scaled(recordfile.DefaultSize), 4*archive.MinSize))
	dirs := [2]string{b.recordWeek(w, calls, size), b.recordWeek(w, max(calls/1000, 100), size)}
	var servers [2]server
	var served [2]admin.Service
	measure := func(work string, atMost time.Duration, ask func(i int)) {
		medians := b.alternate(
			func() sample { return timed(func() { ask(0) }) },
			func() sample { return timed(func() { ask(1) }) })
		b.report.lines = append(b.report.lines, line{
			work: work, workload: "a full record", unit: seconds, ours: medians[0], peer: "itself, a thousandth of the calls", theirs: medians[1], atMost: atMost.Seconds(),
		})
	}
	b.build(product, ".")
	measure("one-shot log of one key's denials", time.Second, func(i int) {
		if out := must(b.sluice(dirs[i], "log", "key="+rareKey, "--denied", "--since", "7d").Output()); !bytes.Contains(out, []byte("and 1 more like it")) {
			failf("log found %q", out)
		}
	})
	measure("one-shot log of one key's calls", 0, func(i int) { must(b.sluice(dirs[i], "log", "key="+rareKey).Output()) })
	measure("one-shot take", 0, func(i int) { must(b.sluice(dirs[i], "take", "roomy", "key=k").Output()) })
	for i, dir := range dirs {
		servers[i] = b.serve(dir)
		served[i] = b.operate(servers[i])
	}
	measure("attached, a week of totals", 200*time.Millisecond, func(i int) {
		if series := must(served[i].Series(b.ctx, admin.SeriesQuery{Span: 7 * engine.Day, Step: 50 * engine.Minute})); series.Points[100].Allowed == 0 && i == 0 {
			failf("the middle of the week has %+v", series.Points[100])
		}
	})
	measure("attached, a week's most denied keys", 200*time.Millisecond, func(i int) {
		must(served[i].Denials(b.ctx, admin.DenialQuery{Since: time.Now().AddDate(0, 0, -7), Count: 20}))
	})
	b.timeRanges(servers)
	health := must(served[0].Status(b.ctx)).Record
	if b.scale >= 1 && health.Bytes < size*3/4 {
		failf("the record is not full: %s", show.Record(*health))
	}
	b.report.notes = append(b.report.notes, fmt.Sprintf("The full record is a file of %d MiB, made of %s in a week: it has the last %s singly, and denials for %s.",
		recordSize(dirs[0])>>20, show.Plural(int64(calls), "call"), age(health.CallsSince), age(health.DenialsSince)))
}

func age(since time.Time) string {
	return show.Wait(engine.Duration(time.Since(cmp.Or(since, time.Now()))))
}
