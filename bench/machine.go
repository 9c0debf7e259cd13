package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

func (b *bench) describeMachine() {
	hardware := fmt.Sprintf("%d cores, %s/%s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		hardware = string(model[1]) + ", " + hardware
	}
	versions := []string{runtime.Version()}
	for _, program := range [][]string{{"redis-server", "--version"}, {"nginx", "-v"}, {"git", "--version"}} {
		out, _ := exec.CommandContext(b.ctx, program[0], program[1]).CombinedOutput() // a row that needs it will complain
		if version := regexp.MustCompile(`\d+\.\d+\.\d+`).Find(out); version != nil {
			versions = append(versions, program[0]+" "+string(version))
		}
	}
	syncs := b.timeSyncs()
	b.report.machine = []string{
		fmt.Sprintf("%s; %s.", hardware, strings.Join(versions, ", ")),
		fmt.Sprintf("Appending 4 KiB and syncing it takes %s (p99 %s).", brief(percentile(syncs, 50)), brief(percentile(syncs, 99))),
		fmt.Sprintf("Medians of %d rounds of %s, at scale %g. A ratio above 1 is in sluice's favour.", b.rounds, b.duration, b.scale),
	}
}

func (b *bench) timeSyncs() []time.Duration {
	file := must(os.Create(filepath.Join(b.tempDir(), "sync")))
	defer file.Close()
	syncs := make([]time.Duration, 200)
	for i := range syncs {
		began := time.Now()
		must(file.Write(make([]byte, 4096)))
		check(file.Sync())
		syncs[i] = time.Since(began)
	}
	return syncs
}
