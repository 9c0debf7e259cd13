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
// holds scanning to a few hundredths of a core.
const (
	smallScan        = 5000
	rankingAgePerKey = Duration(4000)
	rankingSpare     = 1000
)

// keyScan is a query that has been checked.
type keyScan struct {
	KeyQuery
	chosen selector
}

// ranking is the two ends of a limit's keys in some order.
type ranking struct {
	at          Time
	first, last []string
	// total and used are over all keys that passed the filters.
	total int
	used  int64
}

func (r *ranking) covers(offset, count int) bool {
	return min(offset+count, r.total) <= len(r.first) || offset >= r.total-len(r.last)
}

func (r *ranking) page(offset, count int) []string {
	if skipped := r.total - len(r.last); offset >= skipped {
		return pageOf(r.last, offset-skipped, count)
	}
	return pageOf(r.first, offset, count)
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

func (e *Engine) ranking(ctx context.Context, m *meter, q keyScan) (*ranking, error) {
	size := m.keys()
	if !q.Live || size <= smallScan {
		return e.rank(ctx, m, q, q.Offset+q.Count, 0)
	}
	query := fmt.Sprintf("%d %s %t %q %s", m.id, q.Order, q.Reverse, q.Search, q.chosen.joined())
	last := e.rankings.get(query)
	if last != nil && last.covers(q.Offset, q.Count) && e.Now().Sub(last.at) < Duration(size)*rankingAgePerKey {
		return last, nil
	}
	first, final := q.Offset+q.Count, 0
	if last != nil && q.Offset > last.total/2 {
		first, final = 0, max(last.total-q.Offset, 0)
	}
	r, err := e.rank(ctx, m, q, first+first/4+rankingSpare, final+final/4+rankingSpare)
	if err == nil && !r.covers(q.Offset, q.Count) { // the end has moved far
		r, err = e.rank(ctx, m, q, q.Offset+q.Count, rankingSpare)
	}
	if err != nil {
		return nil, err
	}
	e.rankings.put(query, r)
	return r, nil
}

// waiterPressure ranks a key with a longer line above any that is only fuller, and below a banned one.
const waiterPressure = float64(never)

type rankedKey struct {
	score float64
	key   string
}

// rank scans the meter for the first and the last keys in the query's order.
func (e *Engine) rank(ctx context.Context, m *meter, q keyScan, firstCount, lastCount int) (*ranking, error) {
	r := &ranking{at: e.Now()}
	first := topOf[rankedKey]{n: firstCount, compare: q.compare}
	last := topOf[rankedKey]{n: lastCount, compare: func(a, b rankedKey) int { return q.compare(b, a) }}
	var lines map[lineName]*line
	visit := func(k *keyState, bannedFor Duration) {
		if !q.selects(k) {
			return
		}
		r.total++
		r.used = addSat(r.used, k.used)
		ranked := rankedKey{k.score(q.Order, bannedFor), k.key}
		if q.Order == ByPressure && lines != nil {
			ranked.score += float64(lines[lineName{m, k.key}].length()) * waiterPressure
		}
		for _, end := range [...]*topOf[rankedKey]{&first, &last} {
			if end.wants(ranked) {
				end.add(rankedKey{ranked.score, strings.Clone(k.key)})
			}
		}
	}
	ban := m.banMeter()
	for i, shard := range m.shardsWith(q.chosen) {
		if !m.occupies(shard) && !ban.occupies(shard) {
			continue
		}
		e.inShard(shard, func(_ *rules, now Time) {
			lines = e.shards[shard].lines
			m.eachShown(shard, now, visit)
		})
		first.trim()
		last.trim()
		if i%16 == 0 && r.total > smallScan {
			runtime.Gosched() // decisions come first
			if err := ctx.Err(); err != nil {
				return nil, err
			}
		}
	}
	for _, ranked := range first.sorted() {
		r.first = append(r.first, ranked.key)
	}
	for _, ranked := range slices.Backward(last.sorted()) {
		r.last = append(r.last, ranked.key)
	}
	return r, nil
}

func (q *keyScan) compare(a, b rankedKey) int {
	if q.Reverse {
		a, b = b, a
	}
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	return strings.Compare(a.key, b.key)
}

func (q *keyScan) selects(k *keyState) bool {
	return q.chosen.selectsKey(k.meter.per, k.key) && (q.Search == "" || k.meter.mentions(k.key, q.Search))
}

// eachShown visits the keys of a locked shard that are live or banned.
func (m *meter) eachShown(shard int, now Time, visit func(k *keyState, bannedFor Duration)) {
	if m.ban == nil || m.ban.tables[shard] == nil {
		m.eachLive(shard, now, func(k *keyState) { visit(k, 0) })
		return
	}
	var beside, idle keyState
	m.eachLive(shard, now, func(k *keyState) {
		k.place = placeOf(k.key, m.engine.seed)
		visit(k, k.banState(&beside, now).left)
	})
	m.ban.eachLive(shard, now, func(ban *keyState) {
		idle.aim(m, ban.key)
		idle.look(now)
		if !idle.live && idle.counted() {
			visit(&idle, ban.usage.fallsTo(0, ban.runsOut).Sub(now))
		}
	})
}

func (k *keyState) score(order KeyOrder, bannedFor Duration) float64 {
	switch {
	case order == ByKey:
		return 0
	case order == ByPressure && bannedFor > 0:
		return float64(never) * (1 + float64(bannedFor))
	case !k.live:
		return 0
	case order == ByReset || k.meter.spec.uncapped:
		return float64(k.usage.fallsTo(0, k.runsOut))
	case order == ByUsed:
		return float64(k.used)
	case !k.counted():
		return 0
	}
	return float64(k.used) / float64(k.size)
}

// mentions reports whether a value of the key contains lower, ignoring case.
func (m *meter) mentions(key, lower string) bool {
	var room [maxPer]string
	return slices.ContainsFunc(splitKey(room[:0], key, len(m.per)), func(value string) bool {
		return strings.Contains(strings.ToLower(value), lower)
	})
}
