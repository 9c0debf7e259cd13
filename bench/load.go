package main

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	batchSize = 100
	// maxRoundDecisions bounds a round in count, as its duration does in time.
	maxRoundDecisions = 500_000_000
	fillCallers       = 16
)

// A caller asks for each key in a run of names, in one request, and returns how
// many were admitted. It belongs to one goroutine.
type caller func(keys string) (admitted int, err error)

// A contender is one limiter, set up to be measured against the others.
type contender struct {
	name string
	dial func() caller
	// bulk, if set, replaces dial for bringing the keys to life.
	bulk func() caller
	// during, if set, starts something that runs for the length of each round.
	during func() (stop func())
	// decided, if set, is told how many decisions each round made.
	decided func(decisions int)
}

// A load is a number of callers, each of which waits for its answer.
type load struct {
	callers, batch int
	// untimed is for calls so short that reading the clock would show.
	untimed bool
	// rate, if set, is the calls a second. Each is timed from when it was due.
	rate int
	// turn, if set, is the length of a round.
	turn time.Duration
}

// A driver puts a contender under load, and keeps a ledger by which it checks that
// the contender has admitted exactly what its limits allow.
type driver struct {
	*bench
	contender
	load
	w        *workload
	open     []caller
	calls    []int64 // by key
	admitted int64
	// next is where each caller goes on in the workload's calls.
	next []int
}

// drive connects to a contender, and brings all of the workload's keys to life in it.
func (b *bench) drive(s contender, l load, w *workload) *driver {
	d := &driver{bench: b, contender: s, load: l, w: w, calls: make([]int64, len(w.tight))}
	for i := range l.callers {
		d.open = append(d.open, s.dial())
		d.next = append(d.next, len(w.calls.ids)/l.batch*i/l.callers*l.batch)
	}
	fillers := slices.Clone(d.open[:min(fillCallers, l.callers)])
	for i := 0; s.bulk != nil && i < len(fillers); i++ {
		fillers[i] = s.bulk()
	}
	d.runOnce(w.fill, fillers, batchSize)
	d.runOnce(w.race, d.open, l.batch)
	return d
}

// runOnce shares a sequence out among callers.
func (d *driver) runOnce(seq sequence, callers []caller, batch int) {
	var taken, admitted atomic.Int64
	d.together(callers, func(_ int, call caller) error {
		for d.ctx.Err() == nil {
			from := int(taken.Add(int64(batch))) - batch
			if from >= len(seq.ids) {
				break
			}
			n, err := call(seq.names[from*keyBytes : min(from+batch, len(seq.ids))*keyBytes])
			admitted.Add(int64(n))
			if err != nil {
				return err
			}
		}
		return d.ctx.Err()
	})
	d.record(seq, 0, len(seq.ids))
	d.verify(admitted.Load())
}

func (d *driver) together(callers []caller, work func(i int, call caller) error) {
	errs := make([]error, len(callers))
	var group sync.WaitGroup
	for i, call := range callers {
		group.Go(func() { errs[i] = work(i, call) })
	}
	group.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		failf("%s: %w", d.name, errors.Join(errs[i], d.ctx.Err()))
	}
}

// record enters count calls into the ledger, from a place in a sequence that wraps.
func (d *driver) record(seq sequence, from, count int) {
	if laps := int64(count / len(seq.ids)); laps > 0 {
		for _, id := range seq.ids {
			d.calls[id] += laps
		}
	}
	for i := range count % len(seq.ids) {
		d.calls[seq.ids[(from+i)%len(seq.ids)]]++
	}
}

func (d *driver) verify(newlyAdmitted int64) {
	d.admitted += newlyAdmitted
	var want int64
	for id, calls := range d.calls {
		if d.w.tight[id] {
			want += min(calls, tightCap)
		} else {
			want += min(calls, roomyCap)
		}
	}
	if d.admitted != want {
		failf("%s has admitted %d calls, and its limits allow exactly %d", d.name, d.admitted, want)
	}
}

type callerTally struct {
	decisions, admitted int
	latencies           []time.Duration
}

// round measures the p99 of a request, and decisions a second or, at a fixed rate, the median time.
func (d *driver) round() sample {
	if d.during != nil {
		defer d.during()()
	}
	var (
		over          atomic.Bool
		before, after runtime.MemStats
	)
	tallies := make([]callerTally, d.callers)
	runtime.ReadMemStats(&before)
	began := time.Now()
	timer := time.AfterFunc(cmp.Or(d.turn, d.duration), func() { over.Store(true) })
	defer timer.Stop()
	var due <-chan time.Time
	if d.rate > 0 {
		due = arrivals(d.rate, d.duration)
	}
	d.together(d.open, func(i int, call caller) (err error) {
		tallies[i], err = d.loop(call, d.next[i], due, &over)
		return err
	})
	elapsed := time.Since(began)
	runtime.ReadMemStats(&after)

	var total callerTally
	for i, t := range tallies {
		d.record(d.w.calls, d.next[i], t.decisions)
		d.next[i] = (d.next[i] + t.decisions) % len(d.w.calls.ids)
		total = callerTally{total.decisions + t.decisions, total.admitted + t.admitted, append(total.latencies, t.latencies...)}
	}
	d.verify(int64(total.admitted))
	if total.decisions == 0 {
		failf("%s made no decision in %s", d.name, d.duration)
	}
	if d.decided != nil {
		d.decided(total.decisions)
	}
	value := float64(total.decisions) / elapsed.Seconds()
	if d.rate > 0 {
		value = percentile(total.latencies, 50).Seconds()
	}
	return sample{
		value:  value,
		p99:    percentile(total.latencies, 99),
		allocs: float64(after.Mallocs-before.Mallocs) / float64(total.decisions),
	}
}

func (d *driver) loop(call caller, from int, due <-chan time.Time, over *atomic.Bool) (t callerTally, err error) {
	names := d.w.calls.names
	at := from * keyBytes
	step := d.batch * keyBytes
	began := time.Now()
	last := time.Duration(0)
	for limit := maxRoundDecisions / d.callers; !over.Load() && t.decisions < limit; t.decisions += d.batch {
		if due != nil {
			moment, more := <-due
			if !more {
				break
			}
			last = moment.Sub(began)
		}
		admitted, err := call(names[at : at+step])
		if err != nil {
			return t, err
		}
		t.admitted += admitted
		at += step
		if at == len(names) {
			at = 0
		}
		if !d.untimed {
			now := time.Since(began)
			t.latencies = append(t.latencies, now-last)
			last = now
		}
	}
	return t, nil
}

// A lazyContender starts its contender only if it is to run.
type lazyContender struct {
	name string
	// target is how many times faster than this peer sluice should be.
	target float64
	start  func() contender
}

// race measures sluice, the first lazyContender, against each of the others. It
// returns the lines that it added to the report, which stay valid until the next.
func (b *bench) race(work string, l load, w *workload, lazyContenders ...lazyContender) []line {
	var rounds []func() sample
	lazyContenders = slices.Concat(lazyContenders[:1], slices.DeleteFunc(lazyContenders[1:], func(e lazyContender) bool { return !b.wants(e.name) }))
	for _, e := range lazyContenders {
		s := e.start()
		s.name = e.name
		rounds = append(rounds, b.drive(s, l, w).round)
	}
	medians := b.alternate(rounds...)
	first := len(b.report.lines)
	own := line{work: work, workload: w.title, unit: perSecond, ours: medians[0]}
	for i, peer := range lazyContenders[1:] {
		own.peer = peer.name
		own.theirs = medians[i+1]
		own.target = peer.target
		b.report.lines = append(b.report.lines, own)
	}
	if len(lazyContenders) == 1 {
		b.report.lines = append(b.report.lines, own)
	}
	return b.report.lines[first:]
}

// each makes a caller out of a function that decides on one key.
func each(decide func(key string) (bool, error)) caller {
	return func(keys string) (admitted int, err error) {
		for ; len(keys) > 0; keys = keys[keyBytes:] {
			allowed, err := decide(keys[:keyBytes])
			if err != nil {
				return admitted, err
			}
			if allowed {
				admitted++
			}
		}
		return admitted, nil
	}
}
