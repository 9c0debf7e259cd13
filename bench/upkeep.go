package main

import (
	"context"
	"io"
	"path/filepath"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/policy"
)

// upkeepRow compares p99s. A store cannot be told to skip its snapshots and
// sweeps, so the run without them is one with too few keys for them to take time.
func upkeepRow(b *bench) {
	large := b.workload("million")
	small := newWorkload(b.scaled(1000), false)
	open := func(w *workload) (*db.DB, *driver) {
		limits := must(policy.Parse("policies.toml", []byte(windowPolicies)))
		store := must(db.Open(filepath.Join(b.tempDir(), "sluice.db"), db.Options{Limits: limits, MaxKeys: maxKeys}))
		b.cleanup(func() { store.Close() })
		s := b.limiterContender(store.Engine())
		s.name = "sluice"
		s.during = nil
		return store, b.drive(s, load{callers: 64, batch: 1}, w)
	}
	store, loaded := open(large)
	_, light := open(small)
	beside := func(chore func(context.Context) error) func() sample {
		return func() sample {
			defer b.profileSelf()()
			defer b.repeat(chore)()
			return loaded.round()
		}
	}
	part := 0
	medians := b.alternate(light.round, loaded.round,
		beside(func(ctx context.Context) error { return store.Backup(ctx, io.Discard) }),
		beside(func(context.Context) error {
			part = (part + 1) % persist.Parts
			store.Engine().Host().Sweep(part)
			return nil
		}))
	for _, l := range []struct {
		work, peer    string
		with, without sample
		target        float64
	}{
		{"p99 with the store's own snapshots and sweeps", "itself, " + small.title, medians[1], medians[0], 0.5},
		{"p99 during backups", "itself, without", medians[2], medians[1], 0.5},
		{"p99 while one goroutine sweeps without pause", "itself, without", medians[3], medians[1], 0},
	} {
		b.report.lines = append(b.report.lines, line{
			work: l.work, workload: large.title, unit: seconds, peer: l.peer, target: l.target,
			ours: sample{value: l.with.p99.Seconds()}, theirs: sample{value: l.without.p99.Seconds()},
		})
	}
}

// repeat does a chore again and again in the background, until stop is called.
func (b *bench) repeat(chore func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	failed := make(chan error, 1)
	go func() {
		defer close(failed)
		for ctx.Err() == nil {
			if err := chore(ctx); err != nil && ctx.Err() == nil {
				failed <- err
				return
			}
		}
	}()
	return func() {
		cancel()
		check(<-failed)
	}
}
