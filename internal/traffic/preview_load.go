package traffic

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
)

// keepReplayable shortens the range to the newest calls that a replay has time and memory for.
func (c *recorded) keepReplayable(ctx context.Context, q sampleQuery) error {
	var e event
	load := replayLoad{seen: map[uint64]struct{}{}}
	keepsEachUse := func(l engine.Limit) bool {
		return (l.Kind == engine.Ring || l.Kind == engine.Bucket) && slices.Contains(q.policies, l.Policy())
	}
	if slices.ContainsFunc(q.limits, keepsEachUse) {
		load.perCall = bytesPerUse
	}
	return c.scan(c.policies, true).each(ctx, func(r *row) bool {
		if load.calls >= q.mostCalls || load.bytes+load.mostLiveIDBytes > replayBytes {
			c.span.first = r.at
			return false
		}
		load.add(r, &e)
		return true
	})
}

// replayLoad estimates what three engines and the counts beside them hold for some calls.
type replayLoad struct {
	calls, bytes, perCall int64
	seen                  map[uint64]struct{}
	// The engines forget ids, so only those of the busiest stretch count in full.
	stretch, liveIDBytes, mostLiveIDBytes int64
}

const (
	bytesPerKey, bytesPerID, bytesPerLiveID, bytesPerWait = 700, 100, 600, 1500
	// bytesPerUse is for a ring's entry, or what the demand on a bucket keeps of a call.
	bytesPerUse = 48
	// copiesOfText is how often a key or an id is held.
	copiesOfText = 5
)

// add uses e to unpack the row, if it must.
func (l *replayLoad) add(r *row, e *event) {
	l.calls++
	l.bytes += l.perCall
	l.addOnce(r.shape)
	if r.id != "" {
		if stretch := r.at / engine.IDLifetime.In(engine.Millisecond); stretch != l.stretch {
			l.stretch, l.liveIDBytes = stretch, 0
		}
		l.bytes += bytesPerID
		l.liveIDBytes += int64(bytesPerLiveID + copiesOfText*(len(r.id)+len(r.shape)))
		l.mostLiveIDBytes = max(l.mostLiveIDBytes, l.liveIDBytes)
	}
	if r.rest == "" {
		return
	}
	e.unpack(r)
	for name := range e.Costs {
		l.addOnce(name)
	}
	if e.decision.Waited > 0 {
		l.bytes += int64(bytesPerWait + 2*(len(r.id)+len(r.shape)))
	}
}

func (l *replayLoad) addOnce(text string) {
	known := len(l.seen)
	l.seen[hashOf(text)] = struct{}{}
	if len(l.seen) > known {
		l.bytes += int64(bytesPerKey + copiesOfText*len(text))
	}
}
