package engine

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Below smallScan keys a scan is cheap enough to repeat for every question.
// Above it, a live ranking is kept for rankingAgePerKey times its keys, which
// holds scanning to about a hundredth of a core.
const (
	smallScan        = 5000
	rankingAgePerKey = Duration(4000)
	rankingSpare     = 1000
)

// ranking is a stretch of a limit's keys in some order.
type ranking struct {
	at    Time
	first int
	keys  []string
	// total and used are over all keys that passed the filters.
	total int
	used  int64
}

func (r *ranking) covers(offset, count int) bool {
	return offset >= r.first && min(offset+count, r.total) <= r.first+len(r.keys)
}

type rankingCache struct {
	mu      sync.Mutex
	byQuery map[string]*ranking
}

func (c *rankingCache) get(query string) *ranking {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byQuery[query]
}

func (c *rankingCache) put(query string, r *ranking) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byQuery == nil || len(c.byQuery) >= 128 {
		c.byQuery = map[string]*ranking{}
	}
	c.byQuery[query] = r
}

func (c *rankingCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byQuery = nil
}

// PageSize checks the bounds of a query and returns its count, or the default.
func PageSize(offset, count int) (int, error) {
	if offset < 0 || offset > 1<<30 || count < 0 || count > MaxPage {
		return 0, Errorf(ErrInvalid, "a page starts at 0 or later and has at most %d rows", MaxPage)
	}
	return cmp.Or(count, DefaultPage), nil
}

// Keys returns one page of a limit's live keys. It locks one shard at a time.
func (e *Engine) Keys(ctx context.Context, q KeyQuery) (page KeyPage, err error) {
	m, err := e.checkKeyQuery(&q)
	if err != nil {
		return page, err
	}
	r, err := e.ranking(ctx, m, q)
	if err != nil {
		return page, err
	}
	page = KeyPage{Keys: []Usage{}, Total: r.total}
	if q.Live {
		page.RankedAgo = e.Now().Sub(r.at)
	}
	for _, key := range pageOf(r.keys, q.Offset-r.first, q.Count) {
		page.Keys = append(page.Keys, e.usage(m, key))
	}
	if q.Follow != nil {
		page.Followed = new(e.usage(m, keyOf(q.Follow, m.per)))
	}
	return page, nil
}

func pageOf[T any](all []T, offset, count int) []T {
	offset = min(max(offset, 0), len(all))
	return all[offset:min(offset+count, len(all))]
}

func (e *Engine) checkKeyQuery(q *KeyQuery) (m *meter, err error) {
	if q.Count, err = PageSize(q.Offset, q.Count); err != nil {
		return nil, err
	}
	orders := []KeyOrder{ByPressure, ByUsed, ByReset, ByKey}
	if q.Order = cmp.Or(q.Order, ByPressure); !slices.Contains(orders, q.Order) {
		return nil, Errorf(ErrInvalid, "unknown order %.40q: use one of %v", q.Order, orders)
	}
	if m, err = e.rules.Load().meter(q.Limit); err != nil {
		return nil, err
	}
	q.Search = strings.ToLower(q.Search)
	l := Limit{Name: m.name, Per: m.per}
	return m, cmp.Or(l.validateMatch(q.Match), l.validateMatch(q.Follow))
}

func (e *Engine) usage(m *meter, key string) (row Usage) {
	p := probe{lens: lens{m: m}, key: key, at: placeOf(key, e.seed)}
	e.locked(p.at.shard(), func() {
		c := call{e: e, now: e.clock.Now()}
		c.look(&p)
		row = p.describe(c.now)
	})
	return row
}

func (e *Engine) ranking(ctx context.Context, m *meter, q KeyQuery) (*ranking, error) {
	size := m.keys.Load()
	if !q.Live || size <= smallScan {
		return e.rank(ctx, m, q, q.Offset+q.Count)
	}
	query := fmt.Sprintf("%d %s %t %q %s", m.id, q.Order, q.Reverse, q.Search, q.Match)
	last := e.rankings.get(query)
	if last != nil && last.covers(q.Offset, q.Count) && e.Now().Sub(last.at) < Duration(size)*rankingAgePerKey {
		return last, nil
	}
	// The last pages are the first of the opposite order.
	depth, fromEnd := q.Offset+q.Count, last != nil && q.Offset > last.total/2
	if fromEnd {
		depth, q.Reverse = max(last.total-q.Offset, 0), !q.Reverse
	}
	r, err := e.rank(ctx, m, q, depth+depth/4+rankingSpare)
	if err != nil {
		return nil, err
	}
	if fromEnd {
		slices.Reverse(r.keys)
		r.first = r.total - len(r.keys)
	}
	e.rankings.put(query, r)
	return r, nil
}

type rankedKey struct {
	score float64
	key   string
}

// rank scans the meter for the first depth keys in the query's order.
func (e *Engine) rank(ctx context.Context, m *meter, q KeyQuery, depth int) (*ranking, error) {
	r := &ranking{at: e.Now()}
	best := topOf[rankedKey]{n: depth, compare: func(a, b rankedKey) int {
		if q.Reverse {
			a, b = b, a
		}
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return strings.Compare(a.key, b.key)
	}}
	for i, shard := range e.shardsWith(m, q.Match) {
		if m.keys.Load() == 0 {
			break
		}
		e.locked(shard, func() {
			now := e.clock.Now()
			e.eachLive(m, shard, now, func(p *probe) {
				if (len(q.Match) == 0 || m.matches(p.key, q.Match)) && (q.Search == "" || m.mentions(p.key, q.Search)) {
					r.total, r.used = r.total+1, addSat(r.used, p.used)
					if k := (rankedKey{p.score(q.Order), p.key}); best.wants(k) {
						best.add(rankedKey{k.score, strings.Clone(k.key)})
					}
				}
			})
		})
		if best.trim(); i%16 == 0 && r.total > smallScan {
			runtime.Gosched() // decisions come first
			if err := ctx.Err(); err != nil {
				return nil, err
			}
		}
	}
	for _, ranked := range best.sorted() {
		r.keys = append(r.keys, ranked.key)
	}
	return r, nil
}

func (p *probe) score(order KeyOrder) float64 {
	switch {
	case order == ByKey:
		return 0
	case order == ByReset || !p.m.spec.needsCap:
		return float64(p.usage.fallsTo(0, p.runs))
	case order == ByUsed:
		return float64(p.used)
	case p.off || p.exempt:
		return 0
	}
	return float64(p.used) / float64(p.size)
}

// mentions reports whether a value of the key contains lower, ignoring case.
func (m *meter) mentions(key, lower string) bool {
	var room [maxPer]string
	return slices.ContainsFunc(splitKey(room[:0], key, len(m.per)), func(value string) bool {
		return strings.Contains(strings.ToLower(value), lower)
	})
}

// topOf keeps the first n of the values added to it, in memory proportional to n.
type topOf[T any] struct {
	n       int
	compare func(a, b T) int
	values  []T
	// trimmed is set once values[n-1] is a bar that later values must beat.
	trimmed bool
}

func (t *topOf[T]) wants(value T) bool { return !t.trimmed || t.compare(value, t.values[t.n-1]) < 0 }
func (t *topOf[T]) add(value T)        { t.values = append(t.values, value) }

// trim is apart from add so that the sorting can be done without a lock.
func (t *topOf[T]) trim() {
	if len(t.values) >= 2*t.n {
		t.values, t.trimmed = t.sorted(), true
	}
}

func (t *topOf[T]) sorted() []T {
	slices.SortFunc(t.values, t.compare)
	return t.values[:min(t.n, len(t.values))]
}

// LimitStatuses returns the limits in force with the counts that the engine
// knows: keys, slots in flight and overrides.
func (e *Engine) LimitStatuses(ctx context.Context) ([]LimitStatus, error) {
	var all []LimitStatus
	for _, l := range e.Limits() {
		m, err := e.rules.Load().meter(l.Name)
		if err != nil {
			continue // removed a moment ago
		}
		s := LimitStatus{Limit: l, IsOff: l.Off(), Keys: m.keys.Load(), OverrideCount: e.countOverrides(m)}
		if s.Keys <= smallScan || m.spec.leases {
			r, err := e.ranking(ctx, m, KeyQuery{Order: ByUsed, Count: 1, Live: true})
			if err != nil {
				return nil, err
			}
			if s.Keys = int64(r.total); m.spec.leases {
				s.InFlight = r.used
			}
		}
		all = append(all, s)
	}
	return all, nil
}
