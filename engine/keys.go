package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// Keys returns one page of a limit's live keys. It locks one shard at a time.
func (e *Engine) Keys(ctx context.Context, q KeyQuery) (page KeyPage, err error) {
	m, scan, err := e.checkKeyQuery(&q)
	if err != nil {
		return page, err
	}
	r, err := e.ranking(ctx, m, scan)
	if err != nil {
		return page, err
	}
	page = KeyPage{Keys: []Usage{}, Total: r.total}
	if q.Live {
		page.RankedAgo = e.Now().Sub(r.at)
	}
	for _, key := range r.page(q.Offset, q.Count) {
		page.Keys = append(page.Keys, m.describe(key))
	}
	if q.Follow != nil {
		page.Followed = new(m.describe(keyOf(m.definition().ByNetwork(q.Follow), m.per)))
	}
	return page, nil
}

// checkKeyQuery also fills in the query's defaults.
func (e *Engine) checkKeyQuery(q *KeyQuery) (m *meter, scan keyScan, err error) {
	q.Count, err = PageSize(q.Offset, q.Count)
	if err != nil {
		return nil, scan, err
	}
	q.Search = strings.ToLower(q.Search)
	q.Order = cmp.Or(q.Order, ByPressure)
	if orders := []KeyOrder{ByPressure, ByUsed, ByReset, ByKey}; !slices.Contains(orders, q.Order) {
		return nil, scan, Errorf(ErrInvalid, "unknown order %.40q: use one of %v", q.Order, orders)
	}
	m, err = e.meter(q.Limit)
	if err != nil {
		return nil, scan, err
	}
	chosen, err := m.selector(q.Match, q.Like)
	_, followErr := m.selector(q.Follow, nil)
	return m, keyScan{*q, chosen}, cmp.Or(err, followErr)
}

// lookAt runs f on a key while its shard is locked.
func (m *meter) lookAt(key string, f func(k *keyState, now Time)) {
	c := m.engine.begin()
	defer c.end()
	k := &c.beside // which spares an allocation
	k.aim(m, key)
	m.engine.inShard(k.place.shard(), func(_ *rules, now Time) {
		k.look(now)
		f(k, now)
	})
}

func (m *meter) describe(key string) (row Usage) {
	m.lookAt(key, func(k *keyState, now Time) { row = k.describe(new(keyState), now) })
	return row
}

// LimitState is one limit as it is in force, without its overrides, and what it holds.
type LimitState struct {
	Limit
	IsOff bool `json:"off,omitempty"`
	// Keys can include idle keys that have not been swept yet.
	Keys int64 `json:"keys"`
	// InFlight is the number of held slots.
	InFlight      int64 `json:"in_flight,omitempty"`
	OverrideCount int64 `json:"override_count"`
	// Waiting counts the requests that wait for one of the keys, and LongestWait is how long the first has.
	Waiting     int64    `json:"waiting,omitempty"`
	LongestWait Duration `json:"longest_wait_ms,omitempty"`
	// Banned counts the keys that are, and like Keys can include some that no longer are.
	Banned int64 `json:"banned,omitempty"`
	// Bytes is about what the keys take in memory.
	Bytes int64 `json:"bytes"`
	// Full is set while the limit is refused new keys, or its policy new ids, for lack of room.
	Full bool `json:"full,omitempty"`
}

// statesScan is shared out among the limits. One with no more keys than its share counts them exactly.
const statesScan = 4 * smallScan

// LimitStates returns the limits in force with their counts.
func (e Host) LimitStates(ctx context.Context) ([]LimitState, error) {
	limits := e.Limits()
	few := min(smallScan, statesScan/int64(max(len(limits), 1)))
	var all []LimitState
	for _, l := range limits {
		m, err := e.meter(l.Name)
		if err != nil {
			continue // removed a moment ago
		}
		s := LimitState{Limit: l, IsOff: l.Off(), Keys: m.keys(), OverrideCount: e.countOverrides(m)}
		if s.Keys <= few || m.spec.leases {
			r, err := e.ranking(ctx, m, keyScan{KeyQuery: KeyQuery{Order: ByUsed, Count: 1, Live: true}})
			if err != nil {
				return nil, err
			}
			s.Keys = int64(r.total)
			if m.spec.leases {
				s.InFlight = r.used
			}
		}
		s.Bytes, s.Banned = m.bytes(), m.bannedKeys(few)
		s.Full = m.memory.full() || e.idAccount(l.Policy()).full()
		all = append(all, s)
	}
	e.countWaiters(all)
	return all, nil
}

// bytes includes the meter's companions.
func (m *meter) bytes() (n int64) {
	m.engine.readRules(func(*rules, Time) {
		n = m.memory.bytes.Load()
		for _, companion := range m.all() {
			if companion != nil {
				n += companion.memory.bytes.Load()
			}
		}
	})
	return n
}

// banMeter is for a caller that holds no lock.
func (m *meter) banMeter() (ban *meter) {
	m.engine.readRules(func(*rules, Time) { ban = m.ban })
	return ban
}

// bannedKeys is exact for a few.
func (m *meter) bannedKeys(few int64) int64 {
	ban := m.banMeter()
	if ban == nil {
		return 0
	}
	if ban.keys() <= few {
		ban.scan(func(*keyState) {}) // which drops the bans that have ended
	}
	return ban.keys()
}
