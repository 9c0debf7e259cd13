package traffic

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

const (
	// recentEvents bounds a sample from memory.
	recentEvents = 200_000
	// quickCalls is the most that a quick replay has.
	quickCalls = 100_000
	// readPerCall bounds the bytes that are unpacked for each call that a sample may have, since blocks mix all policies.
	readPerCall = 128
	// replayBytes bounds what a replay holds, by the estimates of [replayLoad].
	replayBytes = 192 << 20
)

// These bound how many replays run at once in this process. The quick ones, which
// follow someone's typing, never wait for another's long one.
var longReplays, quickReplays = make(chan struct{}, 2), make(chan struct{}, 1)

// sampleQuery asks for the newest calls of some policies.
type sampleQuery struct {
	policies []string
	// Without since, the range is so long.
	since, until time.Time
	length       engine.Duration
	mostCalls    int64
	// limits are those that will run.
	limits []engine.Limit
	// needsAllAttrs prefers the calls in memory, which have the attributes that no limit uses.
	needsAllAttrs bool
}

// A sample is recorded calls that can be read several times, and are few enough to replay.
type sample struct {
	// Basis lacks its Calls and Gaps.
	admin.Basis
	// began is the date at an uptime of zero, in Unix nanoseconds.
	began int64
	// each has the policies' calls, and the follow-ups of all.
	each func(context.Context, func(*event) bool) error
}

// withSample returns the sample's basis, without Calls, once use is done with it.
func (r *Record) withSample(ctx context.Context, q sampleQuery, use func(*sample) error) (basis admin.Basis, err error) {
	if q.mostCalls < 0 {
		return basis, engine.Errorf(engine.ErrInvalid, "the number of calls to replay cannot be negative")
	}
	q.mostCalls = min(cmp.Or(q.mostCalls, admin.MostReplayed), admin.MostReplayed)
	replays := longReplays
	if q.mostCalls <= quickCalls {
		replays = quickReplays
	}
	select {
	case replays <- struct{}{}:
		defer func() { <-replays }()
	case <-ctx.Done():
		return basis, ctx.Err()
	}
	now := r.clock.Wall()
	if q.until.After(now) {
		q.until = time.Time{}
	}
	if q.since.IsZero() {
		q.since = cmp.Or(q.until, now).Add(-time.Duration(q.length))
	}
	asked, err := r.spanOf(q.since, q.until)
	if err != nil {
		return basis, err
	}
	if _, next := r.snapshot(); r.past == nil || next > 1 && (r.past.Off || q.needsAllAttrs) {
		s := r.sampleOfMemory(q, now)
		return s.Basis, use(s)
	}
	calls, err := r.recorded(ctx, q.policies, asked)
	if err != nil {
		return basis, err
	}
	defer calls.view.Close()
	s, err := sampleOfDisk(ctx, calls, q, !r.past.Off)
	if err == nil {
		err = use(s)
	}
	if err == nil {
		basis = s.Basis
		basis.Gaps, err = r.gaps(ctx, calls.view, gapQuery{span: calls.span, kinds: []archive.Kind{archive.Calls}})
	}
	return basis, err
}

func (r *Record) sampleOfMemory(q sampleQuery, now time.Time) *sample {
	chunks := r.newest(uint64(min(q.mostCalls, recentEvents)))
	uptime := r.Uptime()
	s := &sample{began: now.UnixNano() - int64(uptime)}
	since := max(uptime-engine.Duration(now.Sub(q.since)), 0)
	if len(chunks) > 0 && chunks[0].first > 1 {
		for oldest := range chunks[0].events() {
			s.Shortened = oldest.elapsed > since
			since = max(since, oldest.elapsed)
			break
		}
	}
	hasEnd := !q.until.IsZero() && q.until.Before(now)
	until := uptime
	if hasEnd {
		until -= engine.Duration(now.Sub(q.until))
	}
	s.Covers = max(until-since, 0)
	s.each = func(ctx context.Context, visit func(*event) bool) error {
		for _, c := range chunks {
			for e := range c.events() {
				inRange := e.elapsed >= since && (!hasEnd || e.elapsed < until)
				if inRange && (e.Policy == "" || slices.Contains(q.policies, e.Policy)) && !visit(e) {
					return nil
				}
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	}
	return s
}

func sampleOfDisk(ctx context.Context, c *recorded, q sampleQuery, hasOwnCalls bool) (*sample, error) {
	oldest := c.since()
	c.keepNewest(q.mostCalls * readPerCall)
	if err := c.keepReplayable(ctx, q); err != nil {
		return nil, err
	}
	s := &sample{began: c.began.UnixNano(), each: c.each}
	s.Shortened = !oldest.IsZero() && c.span.first > oldest.UnixMilli()
	end := min(c.span.last, c.view.Now())
	since := cmp.Or(oldest, timeAt(end)).UnixMilli()
	// The quiet before the range's first call is on record too, unless calls have gone from there.
	if len(c.view.Gaps(c.span.first, since, archive.Calls)) == 0 {
		if earlier := c.view.Keys(0, since, archive.Calls); len(earlier) > 0 {
			since = earlier[0].First
		}
		if hasOwnCalls {
			since = min(since, c.began.UnixMilli())
		}
	}
	s.Covers = millis(max(end-max(since, c.span.first), 0))
	return s, nil
}
