package pattern

import (
	"slices"
	"strings"

	"github.com/gaissmai/bart"
)

// Index finds the patterns that match a value without trying each. It
// keeps a V with every pattern. Its zero value is empty.
type Index[V any] struct {
	byText   map[string]*Entry[V]
	networks *bart.Table[*Entry[V]]
	// Each text is kept under one piece that it fixes, and tried only for the values that have that piece.
	starts, ends, insides shelf[V]
}

// Entry is a pattern in an index.
type Entry[V any] struct {
	*Pattern
	Value V
	// shelf and piece are where a text is kept.
	shelf *shelf[V]
	piece string
}

type shelf[V any] struct {
	byPiece map[string][]*Entry[V]
	lengths []int
}

const (
	// Trying this many texts is cheaper than looking for pieces all over a value.
	fewTexts = 8
	// longestInside bounds the lookups for each byte of a value.
	longestInside = 6
)

// place chooses the text's start, or else its end. If many share that, as with
// /api/*/orders or *bot*, it chooses the piece that the fewest are kept under.
func (x *Index[V]) place(e *Entry[V]) {
	last := len(e.parts) - 1
	e.shelf, e.piece = &x.starts, e.parts[0]
	if e.piece == "" {
		e.shelf, e.piece = &x.ends, e.parts[last]
	}
	if last == 0 || len(e.shelf.byPiece[e.piece]) < fewTexts {
		return
	}
	consider := func(s *shelf[V], piece string) {
		if piece != "" && len(s.byPiece[piece]) < len(e.shelf.byPiece[e.piece]) {
			e.shelf, e.piece = s, piece
		}
	}
	consider(&x.ends, e.parts[last])
	for _, part := range e.parts[1:last] {
		n := min(len(part), longestInside)
		for i := range len(part) - n + 1 {
			consider(&x.insides, part[i:i+n])
		}
	}
}

// Entry returns that of a pattern, which it adds if it is new.
func (x *Index[V]) Entry(p *Pattern) *Entry[V] {
	if known := x.byText[p.Text]; known != nil {
		return known
	}
	added := &Entry[V]{Pattern: p}
	if x.byText == nil {
		x.byText = map[string]*Entry[V]{}
	}
	x.byText[p.Text] = added
	if p.IsNetwork() {
		if x.networks == nil {
			x.networks = new(bart.Table[*Entry[V]])
		}
		x.networks.Insert(p.Network, added)
		return added
	}
	x.place(added)
	s := added.shelf
	if s.byPiece == nil {
		s.byPiece = map[string][]*Entry[V]{}
	}
	s.byPiece[added.piece] = append(s.byPiece[added.piece], added)
	if !slices.Contains(s.lengths, len(added.piece)) {
		s.lengths = append(s.lengths, len(added.piece))
	}
	return added
}

// Find returns the entry with this Text, or nil.
func (x *Index[V]) Find(text string) *Entry[V] { return x.byText[text] }

// Remove takes an entry out.
func (x *Index[V]) Remove(gone *Entry[V]) {
	delete(x.byText, gone.Text)
	if gone.IsNetwork() {
		x.networks.Delete(gone.Network)
		return
	}
	byPiece := gone.shelf.byPiece
	byPiece[gone.piece] = slices.DeleteFunc(byPiece[gone.piece], func(e *Entry[V]) bool { return e == gone })
	if len(byPiece[gone.piece]) == 0 {
		delete(byPiece, gone.piece)
	}
}

// AppendMatches appends the entries that match a value, in no particular order.
func (x *Index[V]) AppendMatches(found []*Entry[V], value string) []*Entry[V] {
	if x.networks != nil {
		if network, ok := NetworkOf(value); ok {
			for _, e := range x.networks.Supernets(network) {
				found = append(found, e)
			}
		}
	}
	for _, n := range x.starts.lengths {
		if n <= len(value) {
			found = appendMatching(found, x.starts.byPiece[value[:n]], value)
		}
	}
	for _, n := range x.ends.lengths {
		if n <= len(value) {
			found = appendMatching(found, x.ends.byPiece[value[len(value)-n:]], value)
		}
	}
	for _, n := range x.insides.lengths {
		for i := 0; i+n <= len(value); i++ {
			piece := value[i : i+n]
			candidates := x.insides.byPiece[piece]
			if candidates != nil && strings.Index(value, piece) == i { // a piece that comes again adds nothing
				found = appendMatching(found, candidates, value)
			}
		}
	}
	return found
}

func appendMatching[V any](found, candidates []*Entry[V], value string) []*Entry[V] {
	for _, e := range candidates {
		if e.Matches(value) {
			found = append(found, e)
		}
	}
	return found
}
