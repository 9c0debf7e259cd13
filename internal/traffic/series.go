package traffic

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

const usualPoints = 100

// Series returns totals over time.
func (r *Record) Series(ctx context.Context, q admin.SeriesQuery) (admin.Series, error) {
	s, err := r.seriesSpan(q)
	if err != nil {
		return admin.Series{}, err
	}
	view, done, err := r.ask(ctx, totalsKinds...)
	if err != nil {
		return admin.Series{}, err
	}
	defer done()
	kind, step := pickStep(view, s, cmp.Or(q.Step.In(engine.Millisecond), (s.last-s.first)/usualPoints+1))
	s.first -= s.first % step
	count := (s.last - s.first + step) / step
	if count > admin.MaxPoints {
		return admin.Series{}, engine.Errorf(engine.ErrInvalid, "that range and step make %d points, and the most is %d", count, admin.MaxPoints)
	}
	s.last = s.first + count*step - 1
	points := make([]admin.Point, count)
	var all []total
	err = eachTotal(ctx, view, kind, s, q.Limit, func(name string, t total) {
		if name == q.Limit {
			add(&points[(t.at-s.first)/step].Tally, t.Tally)
		}
		if name == "" {
			all = append(all, t)
		}
	})
	var heard int64
	for _, t := range inOrder(all) {
		heard = max(heard, t.recordedUntil(stepOf(kind)))
		p := &points[(t.at-s.first)/step]
		p.Starts += t.starts
		p.Recorded += millis(min(t.recordedMillis(stepOf(kind)), max(view.Now()+1-t.at, 0)))
	}
	explainMissing(points, s.first, step, r.knownUntil(view.Now(), heard), view.Gaps(s.first, s.last, kind))
	return admin.Series{Since: timeAt(s.first), Step: millis(step), Points: points, Now: timeAt(view.Now())}, err
}

func millis(n int64) engine.Duration { return engine.Duration(n) * engine.Millisecond }

func (r *Record) seriesSpan(q admin.SeriesQuery) (span, error) {
	const longest = 3660 * engine.Day
	s, err := r.spanOf(q.Since, q.Until)
	switch {
	case q.Span < 0 || q.Step < 0 || q.Span > longest || q.Step > longest:
		return s, engine.Errorf(engine.ErrInvalid, "a span or a step is from 0 to %s", longest)
	case q.Span > 0 && !q.Since.IsZero():
		return s, engine.Errorf(engine.ErrInvalid, "give since or a span, not both")
	case q.Since.IsZero():
		s.first = max(s.last+1-time.Duration(cmp.Or(q.Span, engine.Hour)).Milliseconds(), 0)
	case s.last-s.first > longest.In(engine.Millisecond):
		return s, engine.Errorf(engine.ErrInvalid, "a range is at most %s long", longest)
	}
	return s, err
}

// pickStep picks the coarsest totals that the wanted step is made of, if those reach back far enough.
func pickStep(view *archive.View, s span, wanted int64) (kind archive.Kind, step int64) {
	roundUp := func(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
	kinds := totalsKinds
	step = roundUp(wanted, archive.Second)
	if step >= archive.Minute {
		step, kinds = roundUp(step, archive.Minute), totalsKinds[1:]
	}
	if step%archive.Hour == 0 {
		kinds = nil
	}
	kind = finestTotals(view, s.first-s.first%step, kinds)
	return kind, roundUp(step, stepOf(kind))
}

func explainMissing(points []admin.Point, first, step, now int64, gaps []archive.Gap) {
	for i := range points {
		start := first + int64(i)*step
		// The calls of the last moment may be on their way from another process.
		if points[i].Recorded >= millis(min(step, now-2*archive.Second-start)) && (points[i].Recorded > 0 || start > now) {
			continue
		}
		points[i].Missing = admin.GapStopped
		for _, g := range gaps {
			if g.First < start+step && g.Last >= start {
				points[i].Missing = g.Cause
			}
		}
	}
}
