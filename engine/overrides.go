package engine

import (
	"cmp"
	"slices"
	"strings"
)

// A book holds the overrides of one limit name. They go by name alone, so a
// block stays when its limit becomes another kind. A book changes only while
// every shard is locked.
type book struct {
	shapes []*shape
	// inFile holds the matches that have an override from the policies file.
	inFile map[stackRef]bool
	reach  reach
}

// A shape holds the overrides that match on one set of attribute names. A
// decision makes one lookup in each shape, however many overrides there are.
type shape struct {
	names []string // sorted
	// stacks holds the layers of each match, weakest first. A stack is replaced,
	// never changed in place.
	stacks [shardCount]map[string][]layer
	count  int
}

// boundShape is a shape with the positions of its names in a meter's per.
type boundShape struct {
	*shape
	positions []int
}

type stackRef struct {
	shape *shape
	key   string
}

// layer is one override, with the stretch of time for which it is in force.
type layer struct {
	Numbers
	from, until   moment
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

func (l *layer) activeBefore(at moment) bool { return l.from.before(at) && !l.until.before(at) }

func (l *layer) override(limit string, match Attrs, now Time) Override {
	o := Override{
		Limit: limit, Match: match, Numbers: l.Numbers, Block: l.block, Exempt: l.exempt,
		Reason: l.reason, By: l.by, InFile: l.origin == fromFile,
	}
	if l.origin == timed {
		o.For = l.until.At.Sub(now)
	}
	return o
}

// OverrideStack is all run-time overrides with one match, weakest first.
type OverrideStack struct {
	Limit string `json:"limit"`
	Match Attrs  `json:"match"`
	// At is the time from which each override's For counts.
	At        Time       `json:"at"`
	Overrides []Override `json:"overrides"`
}

// With returns the stack after adding o. A timed override goes on top, in
// place of any that it hides for good. A permanent one is merged into the
// permanent one below, so that setting a cap never lifts a block by accident.
func (s OverrideStack) With(o Override) OverrideStack {
	stack := slices.Clone(s.Overrides)
	switch {
	case o.For > 0:
		stack = append(slices.DeleteFunc(stack, o.hides), o)
	case len(stack) == 0 || stack[0].For > 0:
		stack = slices.Insert(stack, 0, o)
	default:
		old := stack[0]
		if !o.Exempt {
			o.Numbers = o.over(old.Numbers)
		}
		o.Exempt = o.Exempt || old.Exempt && o.Numbers == Numbers{}
		o.Block, o.Reason = o.Block || old.Block, cmp.Or(o.Reason, old.Reason)
		stack[0] = o
	}
	s.Overrides = stack
	return s
}

func (o Override) hides(under Override) bool {
	return under.For > 0 && under.For <= o.For && o.over(under.Numbers) == o.Numbers &&
		(o.Block || !under.Block) && (o.Exempt || !under.Exempt)
}

// restack returns a stack in which the active layers of the file, or else
// those set at run time, are replaced by want from the moment at.
func restack(old, want []layer, file bool, at moment, matters func(*layer) bool) []layer {
	var stack []layer
	inStep := true
	for _, l := range old {
		if (l.origin == fromFile) != file || !at.before(l.until) {
			stack = append(stack, l)
			continue
		}
		// A layer that goes on with the same numbers leaves no past behind, so
		// setting an override again and again takes no memory.
		if inStep = inStep && len(want) > 0 && want[0].Numbers == l.Numbers && want[0].origin == l.origin; inStep {
			l, want = want[0].since(l.from), want[1:]
		} else if l.until = at; !matters(&l) {
			continue
		}
		stack = append(stack, l)
	}
	for _, l := range want {
		stack = append(stack, l.since(at))
	}
	slices.SortStableFunc(stack, func(a, b layer) int { return cmp.Compare(a.origin, b.origin) })
	return stack
}

func (l layer) since(from moment) layer {
	l.from = from
	return l
}

func newLayer(o Override, origin origin, until moment) layer {
	return layer{Numbers: o.Numbers, until: until, origin: origin, block: o.Block, exempt: o.Exempt, reason: o.Reason, by: o.By}
}

// locate returns where the overrides with this match are kept.
func (e *Engine) locate(limit string, match Attrs) (*book, stackRef) {
	b := e.books[limit]
	if b == nil {
		b = &book{inFile: map[stackRef]bool{}}
		e.books[strings.Clone(limit)] = b
	}
	names := sortedNames(match)
	s := b.shape(names)
	if s == nil {
		s = &shape{names: names}
		b.shapes = append(b.shapes, s)
		e.bindShapes()
	}
	return b, stackRef{s, keyOf(match, names)}
}

func sortedNames(match Attrs) []string {
	names := make([]string, len(match))
	for i, attr := range match {
		names[i] = strings.Clone(attr.Name)
	}
	slices.Sort(names)
	return names
}

func (b *book) shape(names []string) *shape {
	for _, s := range b.shapes {
		if slices.Equal(s.names, names) {
			return s
		}
	}
	return nil
}

func (r stackRef) match() Attrs { return keyAttrs(r.shape.names, r.key) }

func (r stackRef) layers(seed uint64) []layer {
	return r.shape.stacks[placeOf(r.key, seed).shard()][r.key]
}

func (b *book) store(ref stackRef, stack []layer, seed uint64) {
	stacks := &ref.shape.stacks[placeOf(ref.key, seed).shard()]
	ref.shape.count -= len(*stacks)
	if len(stack) == 0 {
		delete(*stacks, ref.key)
	} else if *stacks == nil {
		*stacks = map[string][]layer{ref.key: stack}
	} else {
		(*stacks)[ref.key] = stack
	}
	ref.shape.count += len(*stacks)

	delete(b.inFile, ref)
	for i := range stack {
		b.reach.include(&stack[i].Numbers)
		if stack[i].origin == fromFile && stack[i].until == forever {
			b.inFile[ref] = true
		}
	}
}

// bindShapes tells each meter which shapes fit it: those that match more
// attributes first, then those whose attributes come first in its per.
func (e *Engine) bindShapes() {
	for _, m := range e.rules.Load().meters {
		m.shapes = nil
		b := e.books[m.name]
		if b == nil {
			continue
		}
		for _, s := range b.shapes {
			positions := make([]int, len(s.names))
			for i, name := range s.names {
				positions[i] = slices.Index(m.per, name)
			}
			if !slices.Contains(positions, -1) {
				m.shapes = append(m.shapes, boundShape{s, positions})
			}
		}
		slices.SortFunc(m.shapes, func(a, b boundShape) int {
			inOrder := func(s boundShape) []int { return slices.Sorted(slices.Values(s.positions)) }
			return cmp.Or(len(b.positions)-len(a.positions), slices.Compare(inOrder(a), inOrder(b)))
		})
	}
}
