package engine

import (
	"cmp"
	"slices"
)

// A stack holds the overrides of one limit that have the same match.
type stack struct {
	id int64
	// key is the one that it has in its group.
	key string
	// layers is weakest first, and is replaced, never changed in place. A timed
	// layer stays after its end until the stack next changes, as part of the past.
	layers []layer
	// past has what the layers added up to before each change.
	past past
}

// layer is one override.
type layer struct {
	Numbers
	// until is never unless the origin is timed.
	until         Time
	origin        origin
	block, exempt bool
	reason, by    string
}

// origin ranks overrides with the same match.
type origin uint8

const (
	fromFile origin = iota
	permanent
	timed
)

func newLayer(o *Override, origin origin, until Time) layer {
	return layer{Numbers: o.Numbers, until: until, origin: origin, block: o.Block, exempt: o.Exempt, reason: o.Reason, by: o.By}
}

func (l *layer) activeAt(now Time) bool { return now < l.until }
func (l *layer) end() moment            { return moment{at: l.until} }

// override takes the match with its patterns joined.
func (l *layer) override(limit string, joined Attrs, now Time) Override {
	match, like := joined.SplitLike()
	o := Override{
		Limit: limit, Match: match, Like: like, Numbers: l.Numbers, Block: l.block, Exempt: l.exempt,
		Reason: l.reason, By: l.by, InFile: l.origin == fromFile,
	}
	if l.origin == timed {
		o.For = l.until.Sub(now)
	}
	return o
}

// apply lays the overrides in force over some terms.
func (s *stack) apply(t *terms, now Time) {
	for i := range s.layers {
		l := &s.layers[i]
		if !l.activeAt(now) {
			continue
		}
		if l.block {
			t.blockedUntil = max(t.blockedUntil, l.until)
		}
		if l.exempt || l.Numbers != (Numbers{}) {
			l.layOver(&t.Numbers)
			t.exempt = l.exempt
		}
	}
}

// layOverBefore lays what the stack gave just before a moment over some numbers.
func (s *stack) layOverBefore(at moment, under *Numbers) {
	if then := s.past.from(at); len(then) > 0 {
		then[0].layOver(under)
		return
	}
	for i := range s.layers {
		if l := &s.layers[i]; !l.end().before(at) {
			l.layOver(under)
		}
	}
}

func (s *stack) numbersBefore(at moment) *Numbers {
	n := new(Numbers)
	s.layOverBefore(at, n)
	return n
}

func (s *stack) changeAfter(at moment) moment {
	next := s.past.changeAfter(at)
	for i := range s.layers {
		if l := &s.layers[i]; l.origin == timed && at.before(l.end()) {
			next = earlierOf(next, l.end())
		}
	}
	return next
}

func (s *stack) changeBefore(at moment) moment {
	previous := s.past.changeBefore(at)
	for i := range s.layers {
		if end := s.layers[i].end(); end.before(at) {
			previous = laterOf(previous, end)
		}
	}
	return previous
}

// replace puts want in the place of the layer from the file, or else of those
// set at run time, from the moment at. It remembers the numbers before any step
// that matters, so setting an override again and again takes no memory.
func (s *stack) replace(inFile bool, want []layer, at moment, matters func(before, after *Numbers) bool) {
	remember := func(until moment, before, after *Numbers) {
		if matters(before, after) {
			s.past.add(pastNumbers{until: until, Numbers: *before})
		}
	}
	for end := s.changeAfter(s.past.end()); end.before(at); end = s.changeAfter(end) {
		remember(end, s.numbersBefore(end), s.numbersBefore(end.next()))
	}
	before := s.numbersBefore(at)
	goes := func(l layer) bool { return (l.origin == fromFile) == inFile || l.end().before(at) }
	s.layers = append(slices.DeleteFunc(slices.Clone(s.layers), goes), want...)
	slices.SortStableFunc(s.layers, func(a, b layer) int { return cmp.Compare(a.origin, b.origin) })
	remember(at, before, s.numbersBefore(at.next()))
}

func (s *stack) isEmpty() bool { return len(s.layers) == 0 && len(s.past.list) == 0 }

func (s *stack) extremes() extremes {
	x := s.past.extremes
	for i := range s.layers {
		x.include(&s.layers[i].Numbers)
	}
	return x
}
