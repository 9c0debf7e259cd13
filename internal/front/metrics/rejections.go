package metrics

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
)

const (
	// Strangers choose the keys, so these bound the series. The first keeps a
	// flood on one limit from hiding the keys of another.
	maxKeysPerLimit = 200
	maxKeys         = 2000
	// Denials are recent for this long. A series without any makes room for a new one.
	recentMinutes = 15
	idleAfter     = recentMinutes * time.Minute

	// Neither can be the label of a real key, which always holds an equals sign.
	otherKeys = "(other)"
	sharedKey = "(all)"
)

// rejections counts denials by key.
type rejections struct {
	now    func() time.Time
	mu     sync.Mutex
	groups map[groupName]*group
	keys   int
}

type groupName struct {
	limit  string
	shadow bool
}

type group struct {
	byKey map[string]*series
	other series
}

type series struct {
	label string
	count int64
	// Denials are far more frequent than collections, so only those read the clock.
	collected int64
	// minutes are those in which it grew lately, oldest first.
	minutes []minute
}

type minute struct {
	start time.Time
	count int64
}

// collect dates the denials since the last collection, and returns how many are recent.
// Prometheus cannot tell that from count: increase() misses all that came before a series' first scrape.
func (s *series) collect(now time.Time) (recent int64) {
	if s.count > s.collected {
		if len(s.minutes) == 0 || now.Sub(s.minutes[len(s.minutes)-1].start) >= time.Minute {
			s.minutes = append(s.minutes, minute{start: now})
		}
		s.minutes[len(s.minutes)-1].count += s.count - s.collected
		s.collected = s.count
	}
	s.minutes = slices.DeleteFunc(s.minutes, func(m minute) bool { return now.Sub(m.start) >= idleAfter })
	for _, m := range s.minutes {
		recent += m.count
	}
	return recent
}

func newRejections(now func() time.Time) *rejections {
	return &rejections{now: now, groups: map[groupName]*group{}}
}

func (r *rejections) add(limit string, key engine.Attrs, shadow bool) {
	id := make([]byte, 0, 128)
	for _, attr := range key {
		id = append(append(id, attr.Name...), '=')
		id = append(binary.AppendUvarint(id, uint64(len(attr.Value))), attr.Value...)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.groups[groupName{limit, shadow}]
	if g == nil {
		g = &group{byKey: map[string]*series{}}
		r.groups[groupName{strings.Clone(limit), shadow}] = g
	}
	switch s := g.byKey[string(id)]; {
	case s != nil:
		s.count++
	case len(g.byKey) >= maxKeysPerLimit || r.keys >= maxKeys:
		g.other.count++
	default:
		g.byKey[string(id)] = &series{label: cmp.Or(key.String(), sharedKey), count: 1}
		r.keys++
	}
}

// keyDenials is one series as it was collected.
type keyDenials struct {
	groupName
	key           string
	total, recent int64
}

// collect returns every series, and forgets those that have gone idle.
func (r *rejections) collect() (rows []keyDenials) {
	now := r.now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, g := range r.groups {
		maps.DeleteFunc(g.byKey, func(_ string, s *series) bool {
			recent := s.collect(now)
			if recent == 0 {
				r.keys--
				return true
			}
			rows = append(rows, keyDenials{name, s.label, s.count, recent})
			return false
		})
		if g.other.count > 0 {
			rows = append(rows, keyDenials{name, otherKeys, g.other.count, g.other.collect(now)})
		}
	}
	return rows
}
