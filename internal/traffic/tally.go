package traffic

import (
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/engine/stats"
	"github.com/sluice/sluice/internal/codec"
)

const (
	keptSeconds   = 300
	recentSeconds = 10
	// maxGroups bounds a cache: conditions can combine in very many ways.
	maxGroups = 1024
)

// tallies count decisions, all together and by limit.
type tallies struct {
	all    series
	byName map[string]*limitSeries
	// names has each limit's name at its number.
	names  []string
	groups map[stats.Applied]*group
	// latest spares most calls a lookup: they tend to be like the one before.
	latest *group
	// revisions, if set, tells those in force.
	revisions func() Revisions
	costs     map[costName]*admin.Cost
	unitOf    func(limit string) string
}

// limitSeries is one limit's series, and the number by which events name the limit.
type limitSeries struct {
	series
	number int
}

// group is some limits that applied to a call together. It gathers a second's
// admissions, so that one costs the same however many limits there are.
type group struct {
	applied stats.Applied
	limits  []*limitSeries
	// numbers are theirs, as an event holds them.
	numbers string
	// revisions are theirs too, packed. A change of limits makes new groups.
	revisions       string
	second, allowed int64
	costs           groupCosts
	// These are the numbers that the forms of its latest events had.
	admissionForm, denialForm int
}

// series is a total, and a tally for each of the last seconds.
type series struct {
	total   admin.Tally
	seconds []stampedTally
}

type stampedTally struct {
	second int64
	admin.Tally
}

func add(to *admin.Tally, t admin.Tally) {
	to.Allowed += t.Allowed
	to.Denied += t.Denied
	to.Shadow += t.Shadow
}

func (s *series) add(second int64, keep int, t admin.Tally) {
	if s.seconds == nil {
		s.seconds = make([]stampedTally, keep+1)
	}
	slot := &s.seconds[second%int64(len(s.seconds))]
	if slot.second < second {
		*slot = stampedTally{second: second}
	}
	if slot.second == second { // a group can be late by more than is kept
		add(&slot.Tally, t)
	}
	add(&s.total, t)
}

func (s *series) at(second int64) admin.Tally {
	if len(s.seconds) > 0 && second >= 0 {
		if slot := s.seconds[second%int64(len(s.seconds))]; slot.second == second {
			return slot.Tally
		}
	}
	return admin.Tally{}
}

func (t *tallies) count(second int64, applied *group, d *engine.Decision) {
	var outcome admin.Tally
	if d.Allowed {
		outcome.Allowed = 1
		applied.admit(second)
	} else {
		outcome.Denied = 1
		t.named(d.Limit).add(second, recentSeconds, outcome)
	}
	for i := range d.Shadow {
		outcome.Shadow = 1
		t.named(d.Shadow[i].Limit).add(second, recentSeconds, admin.Tally{Shadow: 1})
	}
	t.all.add(second, keptSeconds, outcome)
}

func (t *tallies) named(name string) *limitSeries {
	s := t.byName[name]
	if s == nil {
		s = &limitSeries{number: len(t.byName)}
		t.names = append(t.names, strings.Clone(name))
		t.byName[t.names[s.number]] = s
	}
	return s
}

func (t *tallies) groupOf(applied stats.Applied) *group {
	if t.latest == nil || t.latest.applied != applied {
		t.latest = t.findGroup(applied)
	}
	return t.latest
}

func (t *tallies) findGroup(applied stats.Applied) *group {
	if g := t.groups[applied]; g != nil {
		return g
	}
	if len(t.groups) == maxGroups {
		t.flush()
		clear(t.groups)
	}
	g := &group{applied: applied, costs: t.costsOf(applied)}
	var numbers []byte
	for name := range applied.Limits() {
		s := t.named(name)
		g.limits = append(g.limits, s)
		numbers = codec.BareInt(numbers, s.number)
	}
	g.numbers = string(numbers)
	if t.revisions != nil {
		g.revisions = t.revisions().pack(applied)
	}
	t.groups[applied] = g
	return g
}

func (t *tallies) flush() {
	for _, g := range t.groups {
		g.flush()
	}
}

func (g *group) admit(second int64) {
	if second != g.second {
		g.flush()
		g.second = second
	}
	g.allowed++
}

func (g *group) flush() {
	for _, s := range g.limits {
		s.add(g.second, recentSeconds, admin.Tally{Allowed: g.allowed})
	}
	g.allowed = 0
	g.costs.flush()
}

// numberOf returns the number by which events name a limit.
func (r *Record) numberOf(limit string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tallies.named(limit).number
}

// Tally fills in the uptime and the traffic figures of a status and its limits.
func (r *Record) Tally(status *admin.Status) {
	status.Uptime = r.Uptime()
	now := int64(status.Uptime / engine.Second)
	r.mu.Lock()
	defer r.mu.Unlock()
	status.Total = r.tallies.all.total
	status.Seconds = make([]admin.Tally, 0, min(now, keptSeconds))
	for second := max(now-keptSeconds, 0); second < now; second++ {
		status.Seconds = append(status.Seconds, r.tallies.all.at(second))
	}
	r.tallies.flush()
	for i := range status.Limits {
		l := &status.Limits[i]
		s := r.tallies.named(l.Name)
		l.Total = s.total
		l.Cost = *r.tallies.costOf(l.Name, l.Unit())
		for second := now - recentSeconds + 1; second <= now; second++ {
			add(&l.Recent, s.at(second))
		}
	}
}
