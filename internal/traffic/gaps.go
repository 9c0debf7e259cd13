package traffic

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// maxStops bounds the stretches without a process that an answer lists. It has the longest.
const maxStops = 100

var partOfKind = [archive.Notes + 1]admin.GapPart{
	archive.Any: admin.LacksAll, archive.Calls: admin.LacksCalls, archive.Surplus: admin.LacksSomeDenials, archive.Denials: admin.LacksDenials,
}

// A gapQuery asks what some kinds of rows lack in a range.
type gapQuery struct {
	span
	kinds []archive.Kind
	// hasOwnStart is set if someone named the range's start. The time before the record began is then missing too.
	hasOwnStart bool
}

// gaps answers as far as the view has found out.
func (r *Record) gaps(ctx context.Context, view *archive.View, q gapQuery) ([]admin.Gap, error) {
	known := view.Gaps(q.first, q.last, q.kinds...)
	stops, err := r.stopsIn(ctx, view, q)
	var gaps []admin.Gap
	for _, g := range slices.Concat(known, stops) {
		gaps = append(gaps, admin.Gap{Since: timeAt(g.First), Until: timeAt(g.Last + 1), Lacks: partOfKind[g.Kind], Cause: g.Cause})
	}
	slices.SortStableFunc(gaps, func(a, b admin.Gap) int { return a.Since.Compare(b.Since) })
	return gaps, err
}

// stopsIn finds the stretches in which no process was recording.
func (r *Record) stopsIn(ctx context.Context, view *archive.View, q gapQuery) (stops []archive.Gap, err error) {
	s := q.span
	kind := finestTotals(view, s.first, totalsKinds[1:])
	step := stepOf(kind)
	var list []total
	err = eachTotal(ctx, view, kind, span{s.first - s.first%step, s.last}, "", func(_ string, t total) { list = append(list, t) })
	list = inOrder(list)
	// Only a gap that has another cause explains totals that are missing.
	explained := view.Gaps(s.first, s.last, kind)
	slices.SortFunc(explained, func(a, b archive.Gap) int { return cmp.Compare(a.First, b.First) })
	stop := func(first, last int64) {
		if r.mayBeIdleSince(first, view.Now()) {
			return
		}
		stops = appendStops(stops, span{max(first, s.first), min(last, s.last)}, explained, step/slicesPerStep)
	}
	next := s.first
	hasBegun := q.hasOwnStart || len(view.Keys(0, s.first-s.first%step-1, kind)) > 0
	for _, t := range list {
		for rest := t.recorded; rest != 0; rest &= rest - 1 {
			at := t.at + int64(bits.TrailingZeros64(rest))*step/slicesPerStep
			if hasBegun && at > next {
				stop(next, at-1)
			}
			next, hasBegun = at+step/slicesPerStep, true
		}
	}
	if hasBegun {
		stop(next, min(s.last, view.Now()-archive.Second))
	}
	slices.SortStableFunc(stops, func(a, b archive.Gap) int { return cmp.Compare(b.Last-b.First, a.Last-a.First) })
	return stops[:min(len(stops), maxStops)], err
}

// appendStops adds the parts of a stretch that some sorted gaps do not explain. A gap stands for each slice that it touches.
func appendStops(stops []archive.Gap, s span, explained []archive.Gap, slice int64) []archive.Gap {
	for _, e := range explained {
		if last := min(s.last, e.First-e.First%slice-1); last >= s.first {
			stops = append(stops, archive.Gap{First: s.first, Last: last, Cause: admin.GapStopped})
		}
		s.first = max(s.first, e.Last-e.Last%slice+slice)
	}
	if s.first <= s.last {
		stops = append(stops, archive.Gap{First: s.first, Last: s.last, Cause: admin.GapStopped})
	}
	return stops
}

// finestTotals picks the first of some kinds that has let nothing go since a time.
func finestTotals(view *archive.View, since int64, kinds []archive.Kind) archive.Kind {
	for _, kind := range kinds {
		if !slices.ContainsFunc(view.Gaps(since, math.MaxInt64, kind), archive.Gap.GaveWay) {
			return kind
		}
	}
	return archive.Hours
}

// eachTotal visits, in no order, the totals of all traffic and of one limit that start in a range.
func eachTotal(ctx context.Context, view *archive.View, kind archive.Kind, s span, limit string, visit func(name string, t total)) error {
	return eachTotalOf(ctx, view, kind, s, func(name string) bool { return name == "" || name == limit }, visit)
}

func eachTotalOf(ctx context.Context, view *archive.View, kind archive.Kind, s span, wants func(string) bool, visit func(string, total)) error {
	inRange := func(name string, t total) {
		if t.at >= s.first && t.at <= s.last {
			visit(name, t)
		}
	}
	for _, key := range view.Keys(s.first, s.last, kind) {
		if err := view.Use(ctx, key, func(b archive.Block) error { return readTotals(b, wants, inRange) }); err != nil {
			return err
		}
	}
	return nil
}
