package engine

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A line holds the requests that wait for one key, in order of arrival. The room
// that they need is not given to any that came later. It belongs to its shard's lock.
type line struct {
	name   lineName
	shard  int
	places []*linePlace
	// units is their sum, which saturates.
	units int64
}

type lineName struct {
	meter *meter
	key   string
}

// linePlace is a waiter's place in one line.
type linePlace struct {
	line     *line
	waiter   *Waiter
	units    int64
	deadline Time
	// kept is set if the waiter cannot use the key's room yet, for a reason elsewhere.
	kept bool
}

// findLine notes the step's line, and who is in it before some arrival.
func (s *step) findLine(arrival int64) {
	s.line = s.ownLine()
	s.position = s.line.position(arrival)
	s.ahead = s.line.unitsBefore(s.position)
}

// Arrivals count up from 1. Those of work that resumes are moved below zero, and so go first.
const resumingArrivals = math.MinInt64 / 2

// arrival is that of the call's request.
func (c *call) arrival() int64 {
	switch {
	case c.waiter != nil && c.waiter.waitedFor != "":
		return c.waiter.arrival
	case c.resumes:
		return 0
	}
	return math.MaxInt64
}

func (l *line) length() int {
	if l == nil {
		return 0
	}
	return len(l.places)
}

// position counts the places before an arrival.
func (l *line) position(arrival int64) int {
	if l == nil {
		return 0
	}
	i, _ := slices.BinarySearchFunc(l.places, arrival, func(p *linePlace, arrival int64) int { return cmp.Compare(p.waiter.arrival, arrival) })
	return i
}

// unitsBefore counts from the nearer end, since nearly all who ask are first or last.
func (l *line) unitsBefore(i int) int64 {
	if l == nil {
		return 0
	}
	if i > len(l.places)/2 && l.units < math.MaxInt64 {
		return l.units - sumOfUnits(l.places[i:])
	}
	return sumOfUnits(l.places[:i])
}

func sumOfUnits(places []*linePlace) (sum int64) {
	for _, p := range places {
		sum = addSat(sum, p.units)
	}
	return sum
}

// next returns the first place that waits for this key, or nil.
func (l *line) next() *linePlace {
	if i := slices.IndexFunc(l.places, func(p *linePlace) bool { return !p.kept }); i >= 0 {
		return l.places[i]
	}
	return nil
}

// join needs the key's shard locked.
func (e *Engine) join(w *Waiter, m *meter, key string, units int64) *linePlace {
	number := e.shardOf(key)
	l := e.shards[number].lines[lineName{m, key}]
	if l == nil {
		l = &line{name: lineName{m, strings.Clone(key)}, shard: number}
		put(&e.shards[number].lines, l.name, l)
		e.waitlist.lines.Add(1)
	}
	p := &linePlace{line: l, waiter: w, units: units}
	l.places = slices.Insert(l.places, l.position(w.arrival), p)
	l.units = addSat(l.units, units)
	m.memory.grow(w.bytes())
	return p
}

// bytes is about what one of the waiter's places takes in memory.
func (w *Waiter) bytes() int64 {
	const fixed, eachAttr = 600, 48
	r := &w.request
	n := fixed + len(r.ID) + len(r.Note) + eachAttr*len(r.Costs)
	for _, a := range r.Attrs {
		n += eachAttr + len(a.Name) + len(a.Value)
	}
	return int64(n)
}

func (c *call) leave(p *linePlace) {
	l := p.line
	i := l.position(p.waiter.arrival)
	i += slices.Index(l.places[i:], p)
	if i == 0 { // and not a copy of the whole line
		l.places[0] = nil
		l.places = l.places[1:]
	} else {
		l.places = slices.Delete(l.places, i, i+1)
	}
	if l.units == math.MaxInt64 {
		l.units = sumOfUnits(l.places)
	} else {
		l.units -= p.units
	}
	l.name.meter.memory.grow(-p.waiter.bytes())
	if len(l.places) > 0 {
		c.wakeNext(l)
		return
	}
	shard := &c.e.shards[l.shard]
	delete(shard.lines, l.name)
	if len(shard.lines) == 0 {
		shard.lines = nil
	}
	c.e.waitlist.lines.Add(-1)
}

func (c *call) keep(p *linePlace) {
	if !p.kept {
		p.kept = true
		c.wakeNext(p.line)
	}
}

func (c *call) wakeNext(l *line) {
	if p := l.next(); p != nil {
		c.e.waitlist.wake(p.waiter)
		c.wokeWaiters = true
	}
}

func (k *keyState) ownLine() *line {
	return k.meter.engine.shards[k.place.shard()].lines[lineName{k.meter, k.key}]
}

func (c *call) needPlaces(w *Waiter) {
	for _, p := range w.places {
		c.need(p.line.shard)
	}
}

// leaveLines needs the shards of the waiter's places locked.
func (c *call) leaveLines(w *Waiter) {
	if len(w.places) == 0 {
		return
	}
	for _, p := range w.places {
		c.leave(p)
	}
	w.places = nil
	c.e.waitlist.remove(w)
	c.wokeWaiters = true // which stops the alarm if nobody is left
}

// withPlaces runs f with those shards locked. The caller must serve the waiters that it wakes.
func (e *Engine) withPlaces(w *Waiter, f func(*call)) {
	if len(w.places) == 0 {
		return
	}
	c := e.begin()
	for locked := false; !locked; locked = c.lock() {
		c.start()
		c.needPlaces(w)
	}
	f(c)
	c.unlock()
	c.wokeWaiters = false
	c.end()
}

func (e *Engine) leaveLines(w *Waiter) { e.withPlaces(w, func(c *call) { c.leaveLines(w) }) }
