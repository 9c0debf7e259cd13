package engine

import (
	"cmp"
	"math"
	"sort"
)

// An edit touches no usage. Instead, limits and overrides remember when they
// were in force, and a key is walked through that past when it is next looked
// at. Use that ran out under a short window therefore stays gone under a longer
// one, whether or not anything looked at it in between.

// moment orders changes, also those made at the same reading of the clock. A
// timed override's end has Seq 0, and so comes before them.
type moment struct {
	At  Time  `json:"at"`
	Seq int64 `json:"seq"`
}

var forever = moment{never, math.MaxInt64}

// endOf is after every change made at the given time.
func endOf(now Time) moment { return moment{now, math.MaxInt64} }

func (a moment) before(b moment) bool { return a.At < b.At || a.At == b.At && a.Seq < b.Seq }

// lens looks at one key of one meter. It is reused to spare allocations.
type lens struct {
	m *meter
	// terms points at the meter's own, or at overridden.
	*terms
	// layers are the overrides that match the key, past ones too, strongest first.
	layers     []matchedLayer
	overridden terms
	scratch    []byte
}

type matchedLayer struct {
	*layer
	shape *shape
}

// focus works out the terms for a key at the time now.
func (v *lens) focus(m *meter, key string, seed uint64, now Time) {
	v.m, v.terms, v.layers = m, &m.own, v.layers[:0]
	if len(m.shapes) > 0 {
		v.applyOverrides(key, seed, now)
	}
}

func (v *lens) applyOverrides(key string, seed uint64, now Time) {
	var keyRoom, matchRoom [maxPer]string
	values := splitKey(keyRoom[:0], key, len(v.m.per))
	if len(values) != len(v.m.per) {
		return
	}
	for _, s := range v.m.shapes {
		match := matchRoom[:0]
		for _, i := range s.positions {
			match = append(match, values[i])
		}
		v.scratch = appendKey(v.scratch[:0], match)
		stack := s.stacks[placeOf(view(v.scratch), seed).shard()][string(v.scratch)]
		for i := len(stack) - 1; i >= 0; i-- {
			v.layers = append(v.layers, matchedLayer{&stack[i], s.shape})
		}
	}
	if len(v.layers) > 0 && !v.m.retired {
		v.overridden = v.overlay(v.m.limit.Numbers, endOf(now))
		v.terms = &v.overridden
	}
}

// overlay returns the terms just before a moment, given the limit's numbers then.
func (v *lens) overlay(own Numbers, at moment) terms {
	t := terms{Numbers: own}
	for i := len(v.layers) - 1; i >= 0; i-- {
		l := v.layers[i]
		if !l.activeBefore(at) {
			continue
		}
		if l.block {
			t.blockedUntil = max(t.blockedUntil, l.until.At)
		}
		if l.exempt || l.Numbers != (Numbers{}) {
			t.Numbers, t.exempt = l.over(t.Numbers), l.exempt
		}
	}
	v.m.derive(&t)
	return t
}

// over returns under with the numbers that n gives put in its place.
func (n *Numbers) over(under Numbers) Numbers {
	return Numbers{
		Cap: cmp.Or(n.Cap, under.Cap), Window: cmp.Or(n.Window, under.Window), Burst: cmp.Or(n.Burst, under.Burst),
		Lease: cmp.Or(n.Lease, under.Lease), RetryAfter: cmp.Or(n.RetryAfter, under.RetryAfter),
		MinCost: cmp.Or(n.MinCost, under.MinCost), MaxCost: cmp.Or(n.MaxCost, under.MaxCost),
	}
}

// settle brings the focused key's usage up to now. It returns the pace at
// which the rest runs out, and whether there is any.
func (v *lens) settle(u usage, now Time) (pace, bool) {
	if len(v.m.past) == 0 && len(v.layers) == 0 && v.pace.complete() {
		return v.pace, u.settle(v.pace, now)
	}
	end := endOf(now)
	for at := v.changeAfter(moment{u.oldest(), -1}); ; at = v.changeAfter(at) {
		if !at.before(end) {
			at = end
		}
		p := v.paceBefore(at)
		if !p.complete() {
			p = instantly // numbers are forgotten only once all use under them has run out
		}
		if live := u.settle(p, at.At); !live || at == end {
			return p, live
		}
	}
}

// instantly is a pace at which all use from before now has run out.
var instantly = pace{1, math.MaxInt64}

// paceBefore returns the pace just before a moment. While a limit is off or
// removed, its use runs out at the pace that it last had.
func (v *lens) paceBefore(at moment) pace {
	var p pace
	for ; !p.complete() && at != (moment{}); at = v.changeBefore(at) {
		own, retired := v.m.limit.Numbers, v.m.retired
		if i := v.eraBefore(at); i < len(v.m.past) {
			own, retired = v.m.past[i].Numbers, v.m.past[i].Retired
		}
		if !retired {
			then := v.overlay(own, at).pace
			p = pace{cmp.Or(p.length, then.length), cmp.Or(p.rate, then.rate)}
		}
	}
	return p
}

// eraBefore returns the index of the era in force just before a moment.
func (v *lens) eraBefore(at moment) int {
	return sort.Search(len(v.m.past), func(i int) bool { return !v.m.past[i].Until.before(at) })
}

// changeAfter returns the next moment at which the key's terms changed, or forever.
func (v *lens) changeAfter(at moment) moment {
	next := forever
	if i := v.eraBefore(moment{at.At, at.Seq + 1}); i < len(v.m.past) {
		next = v.m.past[i].Until
	}
	for _, l := range v.layers {
		for _, edge := range [...]moment{l.from, l.until} {
			if at.before(edge) && edge.before(next) {
				next = edge
			}
		}
	}
	return next
}

// changeBefore is the mirror of changeAfter, with the zero moment for none.
func (v *lens) changeBefore(at moment) moment {
	var previous moment
	if i := v.eraBefore(at); i > 0 {
		previous = v.m.past[i-1].Until
	}
	for _, l := range v.layers {
		for _, edge := range [...]moment{l.from, l.until} {
			if edge.before(at) && previous.before(edge) {
				previous = edge
			}
		}
	}
	return previous
}

// reach bounds how long use can last under any mix of some numbers.
type reach struct {
	longest               Duration
	largest, smallestRate int64
}

func (r *reach) include(n *Numbers) {
	r.longest, r.largest = max(r.longest, n.Window, n.Lease), max(r.largest, n.Cap, n.Burst)
	if n.Cap > 0 {
		r.smallestRate = min(cmp.Or(r.smallestRate, n.Cap), n.Cap)
	}
}

// lifetime returns a time within which all of the meter's present use will
// have run out, given the reach of its overrides.
func (m *meter) lifetime(r reach) Duration {
	r.include(&m.limit.Numbers)
	for i := range m.past {
		r.include(&m.past[i].Numbers)
	}
	switch {
	case m.spec.leases:
		return max(r.longest, DefaultLease)
	case m.spec.refills && r.smallestRate > 0:
		return Duration(addSat(mulDiv(r.largest, int64(r.longest), r.smallestRate), 1))
	}
	return r.longest
}
