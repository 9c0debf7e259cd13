package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

// A path is something to time at two sizes.
type path struct {
	name, noun   string
	small, large int
	// prepare returns what is timed, which checks its own result.
	prepare func(size int) func()
}

// slowPath is the time in seconds above which one sample has to do.
const slowPath = 2

func pathsRow(b *bench) { b.timePaths(append(b.storePaths(), b.otherPaths()...)) }

func (b *bench) timePaths(paths []path) {
	for _, p := range paths {
		if !b.wants(p.name) {
			continue
		}
		g := growth{path: p.name, noun: p.noun, sizes: [2]int{b.scaled(p.small), b.scaled(p.large)}}
		measure := func(size int) sample {
			run := p.prepare(size)
			defer b.profileSelf()()
			samples := []sample{timed(run)}
			for len(samples) < b.rounds && samples[0].value < slowPath {
				samples = append(samples, timed(run))
			}
			return sample{value: median(samples, func(s sample) float64 { return s.value })}
		}
		g.small = measure(g.sizes[0])
		g.large = measure(g.sizes[1])
		b.report.growths = append(b.report.growths, g)
	}
}

// expect runs the real binary, whose output must hold a text.
func (b *bench) expect(dir, text string, args ...string) {
	if out := b.output(b.sluice(dir, args...)); !strings.Contains(out, text) {
		failf("sluice %s should print %q, not:\n%.1000s", strings.Join(args, " "), text, out)
	}
}

// storePaths run commands on a database: by themselves, and attached to a server.
func (b *bench) storePaths() (paths []path) {
	b.build(product, ".")
	changes := 0
	commands := []struct {
		name string
		run  func(dir string)
	}{
		{"take", func(dir string) { b.expect(dir, "allowed", "take", "roomy", "key="+keyName(0, false)) }},
		{"ls", func(dir string) { b.expect(dir, "roomy-", "ls", "roomy.window") }},
		{"set", func(dir string) {
			changes++
			b.expect(dir, "cap", "set", "roomy.window", "cap="+strconv.Itoa(roomyCap+changes))
		}},
		{"backup", func(dir string) {
			b.expect(dir, "", "backup", "copy.db")
			check(os.Remove(filepath.Join(dir, "copy.db")))
		}},
	}
	dirs, servers := map[int]string{}, map[int]bool{}
	for _, how := range []string{"one-shot", "attached"} {
		for _, c := range commands {
			paths = append(paths, path{how + " " + c.name, "key", 1000, 1_000_000, func(keys int) func() {
				if dirs[keys] == "" {
					dirs[keys] = b.stored(windowPolicies, newWorkload(keys, false))
				}
				if how == "attached" && !servers[keys] {
					b.serve(dirs[keys])
					servers[keys] = true
				}
				return func() { c.run(dirs[keys]) }
			}})
		}
	}
	return paths
}

func (b *bench) otherPaths() []path {
	return []path{
		{"check, overrides in the file", "override", 1000, 100_000, func(n int) func() {
			dir := b.project("")
			writeLines(dir, "policies.toml", windowPolicies, n, func(w io.Writer, i int) {
				fmt.Fprintf(w, "[[limits.roomy.window.overrides]]\nmatch = { key = %q }\ncap = 5\n", keyName(i, false))
			})
			return func() { b.expect(dir, "", "check") }
		}},
		{"adding overrides one by one, in memory", "override", 1000, 1_000_000, func(n int) func() {
			return func() {
				e := newEngine(windowPolicies, nil)
				for id := range n {
					check(e.Override(b.ctx, engine.Override{Limit: "tight.window", Match: request(keyName(id, true)).Attrs, Block: true}))
				}
				if got := e.Host().Counts().Overrides; got != int64(n) {
					failf("%d overrides of %d", got, n)
				}
			}
		}},
		{"100,000 decisions among overrides", "override", 1000, 1_000_000, b.amongOverrides},
		{"100,000 calls on one full ring", "slot", 1000, 1_000_000, b.fullRing},
		{"test", "line", 1000, 100_000, func(n int) func() {
			dir := b.project(windowPolicies)
			writeLines(dir, "long.scenario", "", n, func(w io.Writer, i int) { fmt.Fprintf(w, "+1s take roomy key=%d => allow\n", i) })
			return func() { b.expect(dir, "", "test", "long.scenario") }
		}},
		{"replay", "line", 100_000, 10_000_000, func(n int) func() {
			dir := b.project(strings.ReplaceAll(windowPolicies, engine.Duration(window).String(), "1m"))
			writeLines(dir, "calls.csv", "time,key\n", n, func(w io.Writer, i int) { fmt.Fprintf(w, "%d,%d\n", 1_800_000_000_000+i, i) })
			return func() { b.expect(dir, show.Count(int64(n))+" admitted", "replay", "calls.csv", "--policy", "roomy") }
		}},
		{"preview", "call", 1000, 1_000_000, func(n int) func() {
			s := b.serve(b.project(windowPolicies))
			b.fill(b.httpContender(s), newWorkload(n, false))
			remote := b.operate(s)
			return func() {
				edit := admin.Edit{Op: admin.EditSet, Limit: "tight.window", Fields: engine.Attrs{{Name: "cap", Value: "1"}}}
				if p := must(remote.Preview(b.ctx, edit)); p.DeniedAfter <= p.DeniedBefore {
					failf("a lower cap should deny more: %+v", p)
				}
			}
		}},
	}
}

func writeLines(dir, name, head string, count int, write func(w io.Writer, i int)) {
	file := must(os.Create(filepath.Join(dir, name)))
	w := bufio.NewWriter(file)
	must(w.WriteString(head))
	for i := range count {
		write(w, i)
	}
	check(w.Flush())
	check(file.Close())
}

// amongOverrides asks for the same keys however many overrides there are. Only
// its override lets each of them pass.
func (b *bench) amongOverrides(overrides int) func() {
	e := newEngine(windowPolicies, nil)
	limits := e.Limits()
	for i := range limits {
		for id := 0; id < overrides && limits[i].Policy() == "tight"; id++ {
			limits[i].Overrides = append(limits[i].Overrides, engine.Override{Match: request(keyName(id, true)).Attrs, Numbers: engine.Numbers{Cap: roomyCap}})
		}
	}
	check(e.SetLimits(b.ctx, limits))
	requests := make([]engine.Request, b.scaled(1000))
	for id := range requests {
		requests[id] = request(keyName(id, true))
	}
	return func() {
		for i := range 100_000 {
			if !must(e.Take(b.ctx, requests[i%len(requests)])).Allowed {
				failf("an override was passed over")
			}
		}
	}
}

// fullRing makes each call just as the oldest entry leaves.
func (b *bench) fullRing(size int) func() {
	clock := &engine.ManualClock{}
	numbers := engine.Numbers{Cap: int64(size), Window: engine.Duration(size) * engine.Millisecond}
	e := must(engine.New(engine.Options{Clock: clock, Limits: []engine.Limit{{Name: "roomy.ring", Kind: engine.Ring, Numbers: numbers}}}))
	req := request(keyName(0, false))
	calls := func(n int) (last engine.Decision) {
		for range n {
			clock.Advance(engine.Millisecond)
			last = must(e.Take(b.ctx, req))
		}
		return last
	}
	calls(size)
	return func() {
		if last := calls(100_000); !last.Allowed || last.Remaining.N != 0 {
			failf("the ring should be just full: %+v", last)
		}
	}
}
