package traffic

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// rankFromShelf is [Record.rank] with the calls of other processes too. The shelf does not
// have the limits that applied to a call, so those count that would apply now.
func (r *Record) rankFromShelf(ctx context.Context, limits []engine.Limit) (ranking admin.DenialRanking, events int64, err error) {
	view, done, err := r.ask(ctx, archive.Calls)
	if err != nil {
		return ranking, 0, err
	}
	defer done()
	byName, byShape := map[string]*limitCounter{}, map[string][]*limitCounter{}
	for _, l := range limits {
		byName[l.Name] = newLimitCounter(l)
	}
	now := view.Now()
	since := hasAllCallsSince(view)
	var e event
	err = wholeScan(view, span{since, now}, archive.Calls).each(ctx, func(call *row) bool {
		if events == rankedEvents {
			since = call.at
			return false
		}
		events++
		e.unpack(call)
		counters, known := byShape[call.shape]
		if !known && e.action == admin.ActionTake {
			counters = r.countersOf(ctx, &e, byName)
			byShape[call.shape] = counters
		}
		for _, l := range counters {
			l.count(&e)
		}
		return true
	})
	return admin.DenialRanking{Covers: millis(now - since), Limits: rankLimits(maps.Values(byName))}, events, err
}

// hasAllCallsSince is the start of that part of the last minute of which the shelf has each call.
func hasAllCallsSince(view *archive.View) int64 {
	now := view.Now()
	keys := view.Keys(0, now, archive.Seconds)
	if len(keys) == 0 {
		return now
	}
	since := max(now-archive.Minute, keys[0].First)
	for _, gap := range view.Gaps(since, now, archive.Calls) {
		if gap.Cause != admin.GapFailing { // in which no call was decided
			since = max(since, min(gap.Last+1, now))
		}
	}
	return since
}

func (r *Record) countersOf(ctx context.Context, e *event, byName map[string]*limitCounter) (counters []*limitCounter) {
	names := slices.Collect(e.deniers())
	plan, _ := r.past.owner.Plan(ctx, e.Request) // an edit since may have made the call invalid
	// A descriptor that brings its own limit meets only the limits for such, if there are any.
	isForSent := func(s engine.Step) bool { return s.Key.Get(engine.SentPer) != "" }
	standsAlone := e.part.Of > 0 && slices.ContainsFunc(plan, isForSent)
	for _, step := range plan {
		if standsAlone && !isForSent(step) {
			continue
		}
		names = append(names, step.Limit)
	}
	for _, name := range names {
		if l := byName[name]; l != nil && !slices.Contains(counters, l) {
			counters = append(counters, l)
		}
	}
	return counters
}
