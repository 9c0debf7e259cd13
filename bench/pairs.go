package main

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/traffic/archive"
)

// A pair lasts as long as one contender's round elsewhere. The two take short turns
// in it, so both meet the same machine, and a difference of a few percent shows.
const (
	pairsPerRound = 3
	turnsPerPair  = 5
)

// A rival is a contender that stands still between its turns, so that what
// it leaves for later is done in its own next turn and not in the other's.
type rival struct {
	contender
	pause, resume func()
}

// servedRival stops the server's whole process.
func (b *bench) servedRival(s server) rival {
	send := func(signal syscall.Signal) func() {
		return func() { _ = s.cmd.Process.Signal(signal) } // an early end shows as a failed call
	}
	return rival{b.httpContender(s), send(syscall.SIGSTOP), send(syscall.SIGCONT)}
}

// pausedShelf keeps an embedded limiter from storing its record while it is locked.
type pausedShelf struct {
	archive.Shelf
	sync.RWMutex
}

func (s *pausedShelf) Open(ctx context.Context) (archive.Listing, error) {
	s.RLock()
	defer s.RUnlock()
	return s.Shelf.Open(ctx)
}

// raceInPairs is race for one peer that is nearly as fast. The ratio is the median of the pairs' own.
func (b *bench) raceInPairs(work string, l load, w *workload, own rival, peer string, target float64, startPeer func() rival) {
	if !b.wants(peer) {
		b.race(work, l, w, lazyContender{"sluice", 0, func() contender { return own.contender }})
		return
	}
	l.turn = b.duration / (2 * turnsPerPair)
	rivals := [2]rival{own, startPeer()}
	rivals[0].name, rivals[1].name = "sluice", peer
	var turns [2]func() sample
	for i, r := range rivals {
		d := b.drive(r.contender, l, w)
		r.pause()
		defer r.resume()
		turns[i] = func() sample {
			r.resume()
			defer r.pause()
			return d.round()
		}
	}
	var ours, theirs []sample
	var ratios []float64
	for number := range pairsPerRound * b.rounds {
		check(b.ctx.Err())
		pair := measurePair(turns, number)
		ours, theirs, ratios = append(ours, pair[0]), append(theirs, pair[1]), append(ratios, pair[0].value/pair[1].value)
	}
	b.report.lines = append(b.report.lines, line{
		work: work, workload: w.title, unit: perSecond, ours: medianSample(ours), peer: peer, theirs: medianSample(theirs),
		target: target, pairedRatio: percentile(ratios, 50),
	})
	b.report.notes = append(b.report.notes, fmt.Sprintf("%s, %s: the middle half of %d pairs has ratios from %.3f to %.3f.",
		work, w.title, len(ratios), percentile(ratios, 25), percentile(ratios, 75)))
}

// measurePair gives the means of each one's turns: a median would leave out work that comes once a second.
func measurePair(turns [2]func() sample, number int) (means [2]sample) {
	for turn := range 2 * turnsPerPair {
		i := (number + turn) % 2
		s := turns[i]()
		means[i].value += s.value / turnsPerPair
		means[i].p99 += s.p99 / time.Duration(turnsPerPair)
	}
	return means
}
