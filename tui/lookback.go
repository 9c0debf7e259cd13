package tui

import (
	"context"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

const day = 24 * time.Hour

var spans = []time.Duration{5 * time.Minute, time.Hour, day, 7 * day}

// roundSteps are the times that one bar of a chart may stand for.
var roundSteps = []time.Duration{
	time.Second, 2 * time.Second, 3 * time.Second, 5 * time.Second, 6 * time.Second, 10 * time.Second, 15 * time.Second, 20 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 20 * time.Minute, 30 * time.Minute, 45 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 4 * time.Hour, 6 * time.Hour, 12 * time.Hour, day,
}

// A stretch of time holds since and ends before until.
type stretch struct{ since, until time.Time }

func (s stretch) holds(t time.Time) bool { return !t.Before(s.since) && t.Before(s.until) }

func (s stretch) length() time.Duration { return s.until.Sub(s.since) }

// lookBack is where in time the operator is looking. The views share one.
type lookBack struct {
	span time.Duration
	// limit is empty for all traffic.
	limit string
	// cursor is zero for the present. So is until, the end of the charts, unless the cursor is further back than they reach.
	cursor, until time.Time

	// total counted the calls when the series was asked for. While that stays, the charts only scroll.
	total  admin.Tally
	series fetch[admin.SeriesQuery, admin.Series]
	edits  fetch[editsQuery, []admin.Change]
}

// An editsQuery has the revision, since each edit makes a new one.
type editsQuery struct {
	admin.HistoryQuery
	revision int64
}

func newLookBack() *lookBack { return &lookBack{span: spans[0]} }

func (b *lookBack) hasCursor() bool { return !b.cursor.IsZero() }

// inUse reports whether the operator has asked for more than the last minutes of all traffic.
func (b *lookBack) inUse() bool { return b.hasCursor() || b.span != spans[0] || b.limit != "" }

// now is by the limiter's clock, which dates its record.
func (b *lookBack) now(f frame) time.Time {
	if b.series.answer.Now.IsZero() {
		return f.asOf
	}
	return b.series.answer.Now.Add(max(f.asOf.Sub(b.series.answeredAt), 0))
}

// step is the shortest round one for which the charts have room.
func (b *lookBack) step(f frame) time.Duration {
	for _, step := range roundSteps {
		if int(b.span/step) < chartColumns(f.width) {
			return step
		}
	}
	return day
}

// atCursor returns the time that the bar under the cursor stands for.
func (b *lookBack) atCursor(f frame) stretch {
	step := b.step(f)
	if b.series.answered.Step == engine.Duration(step) {
		step = time.Duration(b.series.answer.Step) // old totals are coarser
	}
	since := stepStart(b.cursor, step)
	return stretch{since, since.Add(step)}
}

// freshness is how long an answer about the time up to until stays good.
func (b *lookBack) freshness(f frame, until time.Time) time.Duration {
	const flushed, longest = time.Minute, 5 * time.Second
	switch {
	case !until.IsZero() && b.now(f).Sub(until) > flushed:
		return forever
	case f.status.Total == b.total && f.status.Node == "":
		return longest
	}
	return min(max(b.step(f)/30, time.Second/2), longest)
}

func (b *lookBack) load(f frame) {
	if f.asOf.IsZero() {
		return // the first status is followed by another load
	}
	b.followCursor(f)
	q := admin.SeriesQuery{Limit: b.limit, Until: b.until, Span: engine.Duration(b.span), Step: engine.Duration(b.step(f))}
	b.series.want(f, q, b.freshness(f, b.until), func(service admin.Service, ctx context.Context, q admin.SeriesQuery) (admin.Series, error) {
		series, err := service.Series(ctx, q)
		if isLatest := q.Limit == "" && q.Until.IsZero() && time.Duration(q.Span) == spans[0]; isLatest && (err != nil || !isRecording(f.status)) {
			return seriesOfStatus(f.status, f.asOf, q), nil
		}
		return series, err
	}, func() {
		b.total = f.status.Total
		b.loadEdits(f)
	})
	b.loadEdits(f)
}

func (b *lookBack) loadEdits(f frame) {
	if b.series.answer.Since.IsZero() {
		return
	}
	// The same question serves all spans, and a day's worth of moves.
	since := b.series.answer.Since
	if weekAgo := b.now(f).Add(-8 * day); weekAgo.Before(since) {
		since = weekAgo
	}
	q := editsQuery{admin.HistoryQuery{Since: since.Truncate(day), Edits: true, Count: engine.MaxPage}, f.status.Revision}
	b.edits.want(f, q, forever, func(service admin.Service, ctx context.Context, q editsQuery) ([]admin.Change, error) {
		return service.History(ctx, q.HistoryQuery)
	}, func() {})
}

// followCursor puts the cursor in the middle of the charts if it has left them.
func (b *lookBack) followCursor(f frame) {
	now := b.now(f)
	end := b.until
	if end.IsZero() {
		end = now.Add(time.Nanosecond)
	}
	if b.hasCursor() && (stretch{end.Add(-b.span), end}).holds(b.cursor) {
		return
	}
	b.until = time.Time{}
	if b.hasCursor() && now.Sub(b.cursor) > b.span {
		b.until = b.atCursor(f).until.Add((b.span / 2).Truncate(b.step(f)))
	}
}

// bar returns the time that point i of the series stands for.
func (b *lookBack) bar(i int) stretch {
	s := b.series.answer
	since := s.Since.Add(time.Duration(i) * time.Duration(s.Step))
	return stretch{since, since.Add(time.Duration(s.Step))}
}

// pointAt returns the point of the series that holds a time.
func (b *lookBack) pointAt(t time.Time) (admin.Point, bool) {
	s := b.series.answer
	if t.Before(s.Since) || s.Step == 0 || t.Sub(s.Since)/time.Duration(s.Step) >= time.Duration(len(s.Points)) {
		return admin.Point{}, false
	}
	return s.Points[t.Sub(s.Since)/time.Duration(s.Step)], true
}
