package engine

import (
	"slices"
	"sync/atomic"
)

// A meter holds the usage that belongs to one name, kind and per. It outlives
// its limit until that usage has run out.
//
// Its id, spec and the name and per of its limit never change. The rest
// changes only while every shard is locked, so any one lock is enough to read it.
type meter struct {
	id    int64
	spec  *kindSpec
	name  string
	per   []string
	limit Limit
	// retired is set while no limit has this name, kind and per.
	retired bool
	// past holds earlier numbers, oldest first, while they can still matter.
	past []era

	// own is what applies to a key without overrides.
	own terms
	// shapes are those of the limit's overrides that fit per, strongest first.
	shapes []boundShape

	// Each table belongs to its shard's lock.
	tables [shardCount]usageTable
	keys   atomic.Int64
}

// era is a stretch of a meter's past that ended at Until.
type era struct {
	Until moment `json:"until"`
	Numbers
	Retired bool `json:"retired,omitempty"`
}

// terms are the rules for one key at one time.
type terms struct {
	Numbers
	size   int64
	off    bool
	exempt bool
	// blockedUntil is zero for a key that is not blocked.
	blockedUntil Time
	pace         pace
}

func newMeter(id int64, l Limit) *meter {
	return &meter{id: id, spec: l.Kind.spec(), name: l.Name, per: slices.Clone(l.Per)}
}

func (m *meter) isFor(l Limit) bool {
	return m.name == l.Name && m.spec.kind == l.Kind && slices.Equal(m.per, l.Per)
}

// define gives the meter new numbers from the moment at.
func (m *meter) define(l Limit, retired bool, at moment) {
	isNew := m.limit.Name == ""
	// What was taken under a larger burst takes longer to refill than the new one would.
	if !isNew && (retired != m.retired || m.spec.pace(&l.Numbers) != m.spec.pace(&m.limit.Numbers) || l.Burst != m.limit.Burst) {
		m.past = append(m.past, era{at, m.limit.Numbers, m.retired})
	}
	l.Per, l.Overrides = m.per, nil
	m.limit, m.retired = l, retired
	m.own = terms{Numbers: l.Numbers}
	m.derive(&m.own)
	if retired {
		m.own.pace = pace{}
	}
}

func (m *meter) derive(t *terms) {
	t.size, t.off, t.pace = m.spec.size(&t.Numbers), m.spec.off(&t.Numbers), m.spec.pace(&t.Numbers)
}

func (m *meter) find(at place, key string) (*head, usage) {
	if t := m.tables[at.shard()]; t != nil {
		return t.find(at.hash(), key)
	}
	return nil, nil
}

func (m *meter) table(shard int) usageTable {
	if m.tables[shard] == nil {
		m.tables[shard] = m.spec.newTable()
	}
	return m.tables[shard]
}

func (m *meter) remove(at place, key string) {
	if t := m.tables[at.shard()]; t != nil && t.remove(at.hash(), key) {
		m.keys.Add(-1)
	}
}

// filter drops the keys of one shard that keep refuses, and returns how many are left.
func (m *meter) filter(shard int, keep func(key string, h *head, u usage) bool) int {
	t := m.tables[shard]
	if t == nil {
		return 0
	}
	if removed := t.filter(keep); removed > 0 {
		m.keys.Add(-int64(removed))
	}
	left := t.size()
	if left == 0 {
		m.tables[shard] = nil
	}
	return left
}

// matches reports whether the key has all the values of match.
func (m *meter) matches(key string, match Attrs) bool {
	var room [maxPer]string
	values := splitKey(room[:0], key, len(m.per))
	for _, want := range match {
		if i := slices.Index(m.per, want.Name); i < 0 || i >= len(values) || values[i] != want.Value {
			return false
		}
	}
	return true
}
