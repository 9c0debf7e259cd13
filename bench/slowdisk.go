package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

// cloudSync is about what a sync takes on a cloud's network volume.
const cloudSync = 4 * time.Millisecond

// onThisDisk makes a server's syncs take as long as the step asks for. strace
// stops it at no other call, and leaves it our own child.
func (b *bench) onThisDisk(cmd *exec.Cmd) *exec.Cmd {
	if b.syncDelay > 0 {
		delay := fmt.Sprintf("inject=fsync,fdatasync:delay_exit=%d", b.syncDelay.Microseconds())
		cmd.Args = slices.Concat([]string{"strace", "-D", "-f", "--seccomp-bpf", "-o", os.DevNull, "-e", "trace=fsync,fdatasync", "-e", delay, cmd.Path}, cmd.Args[1:])
		cmd.Path = must(exec.LookPath("strace"))
	}
	return cmd
}

func (b *bench) slowDown() {
	b.syncDelay = cloudSync
	b.cleanup(func() { b.syncDelay = 0 })
}

func slowDiskRow(b *bench) {
	b.slowDown()
	w := b.workload("uniform")
	for _, race := range []struct {
		work string
		load
		target float64
	}{
		{"HTTP, single calls, 1 connection", load{callers: 1, batch: 1}, 0.9},
		{"HTTP, single calls, 16 connections", load{callers: 16, batch: 1}, 1.7},
		{"HTTP, single calls, 64 connections", load{callers: 64, batch: 1}, 0},
		{"HTTP, batches of 100, 16 connections", load{callers: 16, batch: batchSize}, 0},
	} {
		b.race("slow disk, "+race.work, race.load, w, lazyContender{"sluice", 0, b.servedWindows}, lazyContender{"Redis", race.target, b.redisWindows})
	}
	b.clientRace("slow disk, ", w, 0)
}
