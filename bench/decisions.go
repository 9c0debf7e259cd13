package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
)

const clientCallers = 256

func engineRow(b *bench, w *workload) {
	target := 1.3
	if w.name == "hot" {
		target = 0.8
	}
	lines := b.race("in memory, 2 goroutines", load{callers: 2, batch: 1, untimed: true}, w,
		lazyContender{"sluice", 0, func() contender {
			e := newEngine(windowPolicies, nil)
			// Nothing here waits, so it gets the same empty context as the libraries.
			return contender{during: b.profileSelf, dial: func() caller { return limiterCaller(context.Background(), e, nil) }}
		}},
		lazyContender{"go-limiter", target, func() contender { return goLimiter(w) }},
		lazyContender{"x/time/rate", target, timeRate},
		lazyContender{"throttled", target, throttledGCRA})
	for i := range lines {
		lines[i].noAllocs = true
	}
}

func (b *bench) redisWindows() contender { return b.startRedis(b.tempDir()).windows() }

func (b *bench) servedWindows() contender { return b.httpContender(b.serve(b.project(windowPolicies))) }

func embeddedRow(b *bench, w *workload) {
	b.race("embedded, window, 64 callers", load{callers: 64, batch: 1}, w,
		lazyContender{"sluice", 0, func() contender { return b.limiterContender(b.openNode(b.project(windowPolicies), "")) }},
		lazyContender{"Redis", 2, b.redisWindows})
}

func httpRow(b *bench, w *workload) {
	lines := b.race("HTTP, single calls, 64 connections", load{callers: 64, batch: 1}, w,
		lazyContender{"sluice", 0, b.servedWindows},
		lazyContender{"gubernator", 2, func() contender { return b.gubernator(w) }},
		lazyContender{"Redis, unpipelined", 0.8, b.redisWindows})
	for i := range lines {
		lines[i].lowerP99 = lines[i].peer == "gubernator"
	}
}

func batchRow(b *bench, w *workload) {
	b.race("HTTP, batches of 100, 16 connections", load{callers: 16, batch: batchSize}, w,
		lazyContender{"sluice", 0, b.servedWindows},
		lazyContender{"Redis, pipeline 100", 2, b.redisWindows},
		lazyContender{"gubernator", 5, func() contender { return b.gubernator(w) }})
}

// goRedisEntrants are the client as most use it, and with the experimental
// pipeliner that merges concurrent calls as sluice's client does.
func goRedisEntrants(server func() *redisServer, work func(r *redisServer, client redis.Scripter, keyPrefix string) contender, target float64) []lazyContender {
	return []lazyContender{
		{"go-redis", target, func() contender {
			r := server()
			return work(r, r.Client, "")
		}},
		{"go-redis, AutoPipeline", target, func() contender {
			r := server()
			return work(r, must(r.AutoPipeline()), "p")
		}},
	}
}

func clientRow(b *bench, w *workload) { b.clientRace("", w, 2) }

func (b *bench) clientRace(disk string, w *workload, target float64) {
	own := lazyContender{"sluice", 0, func() contender { return b.limiterContender(b.connect(b.serve(b.project(windowPolicies)))) }}
	peers := goRedisEntrants(func() *redisServer { return b.startRedis(b.tempDir()) }, (*redisServer).goRedis, target)
	b.race(disk+"Go client, 256 goroutines", load{callers: clientCallers, batch: 1}, w, slices.Insert(peers, 0, own)...)
}

// sharedRow keeps sluice's state in the very Redis that go-redis calls.
func sharedRow(b *bench, w *workload) {
	sharedRace(b, w, 1, 1)
	if w.name == "hot" {
		sharedRace(b, w, 3, 0)
	}
}

func sharedRace(b *bench, w *workload, nodes int, target float64) {
	r := b.startRedis(b.tempDir())
	var writes, commands, decisions float64
	own := lazyContender{"sluice", 0, func() contender {
		var limiters []engine.Limiter
		for range nodes {
			limiters = append(limiters, b.openNode(b.project(windowPolicies), "redis://"+r.addr))
		}
		s := b.limiterContender(limiters...)
		s.during = func() (stop func()) {
			// Redis writes once to a connection for all the replies that it has ready.
			writes -= r.stat("stats", "total_writes_processed")
			commands -= r.stat("stats", "total_commands_processed")
			stopProfile := b.profileSelf()
			return func() {
				stopProfile()
				writes += r.stat("stats", "total_writes_processed")
				commands += r.stat("stats", "total_commands_processed")
			}
		}
		s.decided = func(n int) { decisions += float64(n) }
		return s
	}}
	work := fmt.Sprintf("shared store, %s, 256 callers", show.Plural(int64(nodes), "node"))
	peers := goRedisEntrants(func() *redisServer { return r }, (*redisServer).goRedis, target)
	b.race(work, load{callers: clientCallers, batch: 1}, w, slices.Insert(peers, 0, own)...)
	b.report.notes = append(b.report.notes, fmt.Sprintf("%s, %s: %.3f round trips and %.2f commands, those within scripts included, for each decision.",
		work, w.title, writes/decisions, commands/decisions))
}
