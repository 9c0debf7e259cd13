package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/internal/show"
)

// fixedRateCallers is so many that a call seldom finds no connection free.
const fixedRateCallers = 128

func fixedRateRow(b *bench) {
	w := b.workload("uniform")
	race := func(disk string, rate int) {
		work := fmt.Sprintf("%sHTTP, %s calls a second, median", disk, show.Count(int64(rate)))
		lines := b.race(work, load{callers: fixedRateCallers, batch: 1, rate: rate}, w,
			lazyContender{"sluice", 0, b.servedWindows}, lazyContender{"Redis", 0, b.redisWindows})
		for i := range lines {
			lines[i].unit = seconds
		}
	}
	race("", 1000)
	race("", 10_000)
	b.slowDown()
	race("slow disk, ", 1000)
	race("slow disk, ", 10_000)
}

// arrivals gives the moments at which calls are due, as they come: at random, at
// a mean rate, whatever became of the earlier ones. It ends after the duration.
func arrivals(rate int, duration time.Duration) <-chan time.Time {
	due := make(chan time.Time, int(2*float64(rate)*duration.Seconds())+1)
	go func() {
		defer close(due)
		random := rand.New(rand.NewPCG(1, 1))
		began := time.Now()
		for at := time.Duration(0); at < duration; at += time.Duration(random.ExpFloat64() * 1e9 / float64(rate)) {
			// Go's own sleep is late by up to a millisecond.
			for left := at - time.Since(began); left > 0; left = at - time.Since(began) {
				_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(left))))
			}
			due <- began.Add(at)
		}
	}()
	return due
}
