package traffic

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/codec"
)

// A ranking looks at the last minute, or at as much of it as rankedEvents
// cover. One over many events is kept for a while, which holds ranking to
// about a hundredth of a core.
const (
	rankedEvents       = 50_000
	freshEvents        = 2000
	rankingAgePerEvent = 40 * engine.Millisecond / 1000
)

type rankingCache struct {
	mu      sync.Mutex
	until   engine.Duration
	ranking admin.DenialRanking
}

// KeyShape tells how a call's attributes make a key, as a limit's fields of these names do.
type KeyShape struct {
	Per    []string
	Prefix map[string]engine.PrefixLengths
}

// keyCounter counts something for each key of one limit.
type keyCounter[C any] struct {
	shape   KeyShape
	byKey   map[string]*keyed[C]
	scratch []byte
}

type keyed[C any] struct {
	key    engine.Attrs
	counts C
}

// of returns the counts for the key in attrs, and whether it is a new one.
func (k *keyCounter[C]) of(attrs engine.Attrs) (entry *keyed[C], isNew bool) {
	if len(k.shape.Prefix) > 0 {
		attrs = engine.Limit{Prefix: k.shape.Prefix}.ByNetwork(attrs)
	}
	k.scratch = k.scratch[:0]
	for _, name := range k.shape.Per {
		k.scratch = codec.BareString(k.scratch, attrs.Get(name))
	}
	if entry := k.byKey[string(k.scratch)]; entry != nil {
		return entry, false
	}
	if k.byKey == nil {
		k.byKey = map[string]*keyed[C]{}
	}
	entry = &keyed[C]{key: attrs.Pick(k.shape.Per)}
	k.byKey[string(k.scratch)] = entry
	return entry, true
}

func compareKeys(a, b engine.Attrs) int {
	return slices.CompareFunc(a, b, func(x, y engine.Attr) int { return strings.Compare(x.Value, y.Value) })
}

// Denials ranks the keys that these limits denied lately, or in a past range.
func (r *Record) Denials(ctx context.Context, q admin.DenialQuery, limits []engine.Limit) (admin.DenialRanking, error) {
	count, err := engine.PageSize(0, q.Count)
	if err != nil {
		return admin.DenialRanking{}, err
	}
	if !q.Since.IsZero() || !q.Until.IsZero() {
		return r.pastDenials(ctx, q, count)
	}
	r.ranking.mu.Lock()
	defer r.ranking.mu.Unlock()
	if now := r.Uptime(); now >= r.ranking.until {
		var events int64
		r.ranking.ranking, events = r.rankLastMinute(ctx, limits, now)
		if events > freshEvents {
			r.ranking.until = now + engine.Duration(events)*rankingAgePerEvent
		}
	}
	ranking := r.ranking.ranking
	ranking.Limits = slices.Clone(ranking.Limits)
	for i := range ranking.Limits {
		top := ranking.Limits[i].Top
		ranking.Limits[i].Top = slices.Clone(top[:min(count, len(top))])
	}
	return ranking, nil
}

// rankLastMinute reads the shelf where that knows more. One that fails is told in the status.
func (r *Record) rankLastMinute(ctx context.Context, limits []engine.Limit, now engine.Duration) (_ admin.DenialRanking, events int64) {
	if r.hasAllNodes() || r.hasJustStarted(now) {
		ranking, events, err := r.rankFromShelf(ctx, limits)
		if err == nil && (r.hasAllNodes() || ranking.Covers > now) {
			return ranking, events
		}
	}
	return r.rank(limits, now)
}

// hasJustStarted reports whether the last minute began before this process, and the shelf gets whatever calls this one has had.
func (r *Record) hasJustStarted(uptime engine.Duration) bool {
	if r.past == nil || uptime >= engine.Minute {
		return false
	}
	_, next := r.snapshot()
	return !r.past.Off || next == 1
}

type callCounts struct{ calls, denied int64 }

type limitCounter struct {
	engine.Limit
	keyCounter[callCounts]
}

func newLimitCounter(l engine.Limit) *limitCounter {
	return &limitCounter{l, keyCounter[callCounts]{shape: KeyShape{l.Per, l.Prefix}}}
}

func (l *limitCounter) count(e *event) {
	entry, _ := l.of(e.Attrs)
	entry.counts.calls++
	if e.decision.Limit == l.Name || slices.ContainsFunc(e.decision.Shadow, func(d engine.Denial) bool { return d.Limit == l.Name }) {
		entry.counts.denied++
	}
}

func (r *Record) rank(limits []engine.Limit, now engine.Duration) (ranking admin.DenialRanking, events int64) {
	byNumber := map[int]*limitCounter{}
	for _, l := range limits {
		byNumber[r.numberOf(l.Name)] = newLimitCounter(l)
	}
	chunks := r.newest(rankedEvents)
	since := max(now-engine.Minute, 0)
	for _, c := range chunks {
		for e := range c.events() {
			if e.seq == chunks[0].first && e.seq > 1 {
				since = max(since, e.elapsed)
			}
			if e.elapsed < since || e.action != admin.ActionTake {
				continue
			}
			events++
			for number := range e.appliedLimits() {
				if l := byNumber[number]; l != nil {
					l.count(e)
				}
			}
		}
	}
	return admin.DenialRanking{Covers: now - since, Limits: rankLimits(maps.Values(byNumber))}, events
}

func rankLimits(counters iter.Seq[*limitCounter]) []admin.LimitDenials {
	ranked := []admin.LimitDenials{}
	for l := range counters {
		if summary := l.summary(); summary.Denied > 0 {
			ranked = append(ranked, summary)
		}
	}
	slices.SortFunc(ranked, func(a, b admin.LimitDenials) int {
		return cmp.Or(cmp.Compare(b.Denied, a.Denied), cmp.Compare(a.Limit, b.Limit))
	})
	return ranked
}

func (l *limitCounter) summary() admin.LimitDenials {
	s := admin.LimitDenials{Limit: l.Name, Shadow: l.Shadow, Keys: int64(len(l.byKey))}
	for _, entry := range l.byKey {
		s.Calls += entry.counts.calls
		s.Denied += entry.counts.denied
		if entry.counts.denied > 0 {
			s.Top = append(s.Top, admin.KeyDenials{Key: entry.key, Calls: entry.counts.calls, Denied: entry.counts.denied})
		}
	}
	s.DeniedKeys = int64(len(s.Top))
	slices.SortFunc(s.Top, func(a, b admin.KeyDenials) int {
		return cmp.Or(cmp.Compare(b.Denied, a.Denied), compareKeys(a.Key, b.Key))
	})
	return s
}
