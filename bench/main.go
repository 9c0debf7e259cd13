// Command bench measures sluice against its peers, all on this machine's
// loopback, and prints the results as Markdown. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A row is one kind of work. Those with workloads run once for each.
type row struct {
	name      string
	run       func(*bench)
	workloads func(*bench, *workload)
}

var rows = []row{
	{name: "engine", workloads: engineRow},
	{name: "memory", run: memoryRow},
	{name: "embedded", workloads: embeddedRow},
	{name: "payment", workloads: paymentRow},
	{name: "http", workloads: httpRow},
	{name: "auth", workloads: forwardAuthRow},
	{name: "envoy", workloads: envoyRow},
	{name: "batch", workloads: batchRow},
	{name: "client", workloads: clientRow},
	{name: "settle", workloads: settleRow},
	{name: "settle-client", workloads: settleClientRow},
	{name: "conditions", workloads: conditionsRow},
	{name: "shared", workloads: sharedRow},
	{name: "record", workloads: recordRow},
	{name: "slow-disk", run: slowDiskRow},
	{name: "fixed-rate", run: fixedRateRow},
	{name: "look-back", run: lookBackRow},
	{name: "waiting", run: waitingRow},
	{name: "start", run: startRow},
	{name: "takeover", run: takeoverRow},
	{name: "tui", run: tuiRow},
	{name: "frame", run: frameRow},
	{name: "upkeep", run: upkeepRow},
	{name: "git", run: gitRow},
	{name: "replay", run: replayRow},
	{name: "paths", run: pathsRow},
	{name: "features", run: featuresRow},
}

type settings struct {
	rows, workloads []string
	// only keeps the contenders and paths whose name holds it.
	only       string
	duration   time.Duration
	rounds     int
	scale      float64
	dir        string
	profileDir string
}

func main() {
	log.SetFlags(0)
	s, err := readFlags()
	if err != nil {
		log.Println(err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, s); err != nil {
		log.Fatal(err)
	}
}

func readFlags() (s settings, err error) {
	var rowNames []string
	for _, r := range rows {
		rowNames = append(rowNames, r.name)
	}
	chosenRows := flag.String("rows", strings.Join(rowNames, ","), "the rows to run")
	chosenLoads := flag.String("workloads", strings.Join(workloadNames, ","), "the workloads of the rows from engine to record")
	flag.StringVar(&s.only, "only", "", "run only the contenders, or paths, whose name holds this, such as sluice")
	flag.DurationVar(&s.duration, "duration", time.Second, "how long each contender runs in each round, up to a minute")
	flag.IntVar(&s.rounds, "rounds", 3, "rounds to take the median of, up to 100")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies every count of keys, lines and bytes; 0.01 makes a smoke test")
	flag.StringVar(&s.dir, "dir", os.TempDir(), "a directory on the disk to measure")
	flag.StringVar(&s.profileDir, "cpuprofile", "", "write CPU profiles of sluice's side into this directory")
	flag.Parse()
	s.rows = strings.Split(*chosenRows, ",")
	s.workloads = strings.Split(*chosenLoads, ",")
	for _, choice := range [][2][]string{{s.rows, rowNames}, {s.workloads, workloadNames}} {
		for _, name := range choice[0] {
			if !slices.Contains(choice[1], name) {
				return s, fmt.Errorf("%q is not one of %s", name, strings.Join(choice[1], ", "))
			}
		}
	}
	if flag.NArg() > 0 || s.duration <= 0 || s.duration > time.Minute || s.rounds < 1 || s.rounds > 100 || s.scale <= 0 || s.scale > 5 {
		return s, errors.New("bench takes no arguments, a -duration up to 1m, 1 to 100 -rounds and a -scale up to 5")
	}
	return s, nil
}

func run(ctx context.Context, s settings) error {
	dir, err := os.MkdirTemp(s.dir, "sluice-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{settings: s, ctx: ctx, root: dir, built: map[string]string{}}
	began := time.Now()
	b.step("machine", b.describeMachine)
	for _, r := range rows {
		if !slices.Contains(s.rows, r.name) {
			continue
		}
		if r.run != nil {
			b.step(r.name, func() { r.run(b) })
		} else {
			for _, name := range s.workloads {
				b.step(r.name+"-"+name, func() { r.workloads(b, b.workload(name)) })
			}
		}
	}
	b.report.write(os.Stdout)
	log.Printf("took %s", time.Since(began).Round(time.Second))
	return errors.Join(append(b.failures, ctx.Err())...)
}
