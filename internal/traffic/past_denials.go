package traffic

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// A ranking of the past reads the newest of these, which takes about a tenth of a second.
const (
	rankedRows   = 200_000
	rankedShapes = 50_000
)

func (r *Record) pastDenials(ctx context.Context, q admin.DenialQuery, count int) (ranking admin.DenialRanking, err error) {
	s, err := r.spanOf(q.Since, q.Until)
	if err != nil {
		return ranking, err
	}
	if q.Since.IsZero() {
		s.first = max(s.last+1-archive.Minute, 0)
	}
	view, done, err := r.ask(ctx, archive.Surplus, archive.Denials, archive.Seconds, archive.Minutes)
	if err != nil {
		return ranking, err
	}
	defer done()
	counters := denialCounters{byLimit: map[string]*limitCounter{}, byShape: map[string][]*callCounts{}, byTerms: map[string][]engine.Limit{}}
	s.first, err = counters.count(ctx, view, s)
	if err != nil {
		return ranking, err
	}
	ranking = admin.DenialRanking{Covers: millis(min(s.last+1-s.first, 1<<42)), Limits: rankLimits(maps.Values(counters.byLimit))}
	calls, err := callsByLimit(ctx, view, s, counters.byLimit)
	for i := range ranking.Limits {
		l := &ranking.Limits[i]
		l.Calls, l.Keys = max(calls[l.Limit], l.Denied), 0
		l.Top = slices.Clone(l.Top[:min(count, len(l.Top))])
	}
	if err == nil {
		ranking.Gaps, err = r.gaps(ctx, view, gapQuery{span: s, kinds: []archive.Kind{archive.Surplus, archive.Denials}, hasOwnStart: true})
	}
	return ranking, err
}

// denialCounters counts merged denials by the keys that their limits had then.
type denialCounters struct {
	byLimit map[string]*limitCounter
	// byShape has the counts that a shape adds to, and byTerms the limits of some evidence.
	byShape map[string][]*callCounts
	byTerms map[string][]engine.Limit
	decoded event
}

// count returns the start of the part of the range that it has counted.
func (c *denialCounters) count(ctx context.Context, view *archive.View, s span) (first int64, err error) {
	first, rows := s.first, 0
	err = wholeScan(view, s, archive.Surplus, archive.Denials).each(ctx, func(r *row) bool {
		rows++
		if rows > rankedRows || len(c.byShape) > rankedShapes {
			first = max(r.at, s.first)
			return false
		}
		for _, counts := range c.of(r) {
			counts.denied += r.shareIn(s)
		}
		return true
	})
	return first, err
}

// shareIn takes a merged denial's calls to be spread evenly from its first to its last.
func (r *row) shareIn(s span) int64 {
	before := func(at int64) int64 {
		switch {
		case at <= r.at:
			return 0
		case at > r.last:
			return r.repeats + 1
		}
		return ((at-r.at)*r.repeats + r.last - r.at - 1) / (r.last - r.at)
	}
	return before(s.last+1) - before(s.first)
}

func (c *denialCounters) of(r *row) []*callCounts {
	counts, known := c.byShape[r.shape]
	if known {
		return counts
	}
	kept := r.clone()
	c.decoded.readShape(kept.shape)
	limits, known := c.byTerms[kept.evidence.Terms]
	if !known {
		limits = kept.evidence.Limits()
		c.byTerms[kept.evidence.Terms] = limits
	}
	for name := range c.decoded.deniers() {
		if i := slices.IndexFunc(limits, func(l engine.Limit) bool { return l.Name == name }); i >= 0 {
			counts = append(counts, c.countsOf(&limits[i]))
		}
	}
	c.byShape[kept.shape] = counts
	return counts
}

// countsOf is for the key in c.decoded.
func (c *denialCounters) countsOf(l *engine.Limit) *callCounts {
	counter := c.byLimit[l.Name]
	if counter == nil {
		counter = newLimitCounter(*l)
		c.byLimit[l.Name] = counter
	}
	counter.shape = KeyShape{l.Per, l.Prefix} // an edit may have changed it
	entry, _ := counter.of(c.decoded.Attrs)
	return &entry.counts
}

// callsByLimit is by whole seconds or, for more than some hours, by whole minutes.
func callsByLimit(ctx context.Context, view *archive.View, s span, limits map[string]*limitCounter) (map[string]int64, error) {
	kinds := totalsKinds
	if s.last-s.first > 2*archive.Hour {
		kinds = kinds[1:]
	}
	kind, calls := finestTotals(view, s.first, kinds), map[string]int64{}
	s.first -= s.first % stepOf(kind)
	wants := func(name string) bool { return limits[name] != nil }
	return calls, eachTotalOf(ctx, view, kind, s, wants, func(name string, t total) { calls[name] += t.Allowed + t.Denied })
}
