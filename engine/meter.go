package engine

import (
	"maps"
	"slices"
	"sync/atomic"
)

// A meter holds the usage that belongs to one limit's name, kind, per and counts. It
// outlives its limit until that usage has run out.
//
// The fields down to unit never change. The rest changes only while everything
// is locked, so any one lock is enough to read it.
type meter struct {
	engine *Engine
	id     int64
	spec   *kindSpec
	name   string
	per    []string
	unit   string

	limit Limit
	// loadedFrom is the limit as it was stored, or empty if it has been set since.
	loadedFrom string
	// retired is set while no limit has the meter.
	retired bool
	past    past
	// upcoming are the limits that the meter will have when trials end.
	upcoming []Limit
	// own is what applies to a key without overrides.
	own terms
	// tiers is that for each tier with a cap.
	tiers map[string]*terms
	companions
	// groups are those of the limit's overrides that fit per, strongest first.
	groups []boundGroup

	// Each table belongs to its shard's lock.
	tables [shardCount]usageTable
	// occupied has a bit for each table, so that a scan locks only the shards that have keys.
	occupied  [shardCount / 64]atomic.Uint64
	hints     atomic.Pointer[[shardCount]cellsHint]
	memory    account
	tierNames tierNames
	// mostUsed is the most that a key of a gradual kind has been seen to have in use.
	// A settlement can take that past any size.
	mostUsed atomic.Int64
}

// newMeter returns a meter that is retired until it is defined.
func (e *Engine) newMeter(id int64, l Limit) *meter {
	m := &meter{engine: e, id: id, spec: l.Kind.spec(), name: l.Name, per: slices.Clone(l.Per), unit: l.Unit()}
	m.memory.total = &e.memory
	m.set(l, true)
	return m
}

// define gives the meter new numbers from the moment at.
func (m *meter) define(l Limit, retired bool, at moment) {
	otherRates := m.spec.gradual && !maps.Equal(l.Caps, m.limit.Caps)
	if retired != m.retired || otherRates || m.spec.lasting(&l.Numbers) != m.spec.lasting(&m.limit.Numbers) {
		m.past.add(pastNumbers{at, m.limit.Numbers, m.limit.Caps, m.retired})
	}
	m.set(l, retired)
}

func (m *meter) set(l Limit, retired bool) {
	m.limit = l.bare()
	m.loadedFrom = ""
	m.retired = retired
	m.own = terms{Numbers: l.Numbers, measures: m.measure(&l.Numbers), packed: m.packTerms(l.Numbers, "")}
	m.tiers = nil
	if retired {
		m.own.expiry = expiry{}
		return
	}
	for tier := range l.Caps {
		n := forTier(l.Numbers, l.Caps, tier)
		put(&m.tiers, tier, &terms{Numbers: n, measures: m.measure(&n), packed: m.packTerms(n, tier)})
	}
}

func (m *meter) measure(n *Numbers) measures {
	found := m.spec.measure(n)
	if m.limit.Period != "" && n.Period != "" {
		found.expiry.calendar = m.engine.calendar(calendarName{n.Period, n.Zone})
	}
	return found
}

// sawUse keeps mostUsed.
func (m *meter) sawUse(used int64) {
	for most := m.mostUsed.Load(); m.spec.gradual && used > most; most = m.mostUsed.Load() {
		m.mostUsed.CompareAndSwap(most, used)
	}
}

// extremes cover all numbers that the meter had, has or will have.
func (m *meter) extremes() extremes {
	x := m.past.extremes
	for i := range m.upcoming {
		x.includeTiers(&m.upcoming[i].Numbers, m.upcoming[i].Caps)
	}
	x.includeTiers(&m.limit.Numbers, m.limit.Caps)
	return x
}

// lifetime returns a time within which all present use under these overrides will have run out.
func (m *meter) lifetime(overrides extremes) Duration {
	overrides.merge(m.extremes())
	overrides.largest = max(overrides.largest, m.mostUsed.Load())
	return m.spec.lifetime(overrides)
}

// find returns nil if the key has no cell.
func (m *meter) find(at place, key string) (*head, usage) {
	if t := m.tables[at.shard()]; t != nil {
		return t.find(at.hash(), key)
	}
	return nil, nil
}

// changeTable runs f on a shard's table, and counts the keys and bytes that it
// adds or removes. Those that usage holds outside its cell are f's to count.
func (m *meter) changeTable(shard int, f func(usageTable)) {
	t := m.tables[shard]
	var keys, bytes int64
	if t == nil {
		t = m.spec.newTable()
		m.tables[shard] = t
		m.occupied[shard/64].Or(1 << (shard % 64))
	} else {
		keys, bytes = t.size(), t.bytes()
	}
	f(t)
	if added := t.size() - keys; added != 0 {
		m.memory.count.Add(added)
	}
	m.memory.grow(t.bytes() - bytes)
	m.updateHint(shard)
}

func (m *meter) remove(at place, key string) {
	if _, u := m.find(at, key); u != nil {
		m.memory.grow(-m.heapBytes(u))
		m.changeTable(at.shard(), func(t usageTable) { t.remove(at.hash(), key) })
	}
}

// filter drops the keys of one shard that keep refuses, and returns how many are left.
func (m *meter) filter(shard int, keep func(key string, h *head, u usage) bool) int64 {
	if m.tables[shard] == nil {
		return 0
	}
	m.changeTable(shard, func(t usageTable) {
		t.filter(func(key string, h *head, u usage) bool {
			kept := keep(key, h, u)
			if !kept {
				m.memory.grow(-m.heapBytes(u))
			}
			return kept
		})
	})
	t := m.tables[shard]
	if t.size() == 0 {
		m.memory.grow(-t.bytes())
		m.tables[shard] = nil
		m.occupied[shard/64].And(^(uint64(1) << (shard % 64)))
	}
	return t.size()
}

func (m *meter) heapBytes(u usage) int64 {
	if !m.spec.listLike {
		return 0
	}
	return u.(list).heapBytes()
}

// occupies needs no lock. m may be nil.
func (m *meter) occupies(shard int) bool {
	return m != nil && m.occupied[shard/64].Load()&(1<<(shard%64)) != 0
}

func (m *meter) keys() int64 { return m.memory.count.Load() }
