package pattern

import (
	"slices"

	"github.com/gaissmai/bart"
)

// Index finds the patterns that match a value without trying each. It
// keeps a V with every pattern. Its zero value is empty.
type Index[V any] struct {
	byText   map[string]*Entry[V]
	networks *bart.Table[*Entry[V]]
	// A text is kept under its start, or else under its end. Only those that
	// fix neither, such as *bot*, are tried for every value.
	starts, ends affixes[V]
}

// Entry is a pattern in an index.
type Entry[V any] struct {
	*Pattern
	Value V
}

// affixes holds patterns by the start or the end that they fix.
type affixes[V any] struct {
	byAffix map[string][]*Entry[V]
	lengths []int
}

func (x *Index[V]) affixOf(p *Pattern) (*affixes[V], string) {
	if p.parts[0] != "" {
		return &x.starts, p.parts[0]
	}
	return &x.ends, p.parts[len(p.parts)-1]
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
	a, affix := x.affixOf(p)
	if a.byAffix == nil {
		a.byAffix = map[string][]*Entry[V]{}
	}
	a.byAffix[affix] = append(a.byAffix[affix], added)
	if !slices.Contains(a.lengths, len(affix)) {
		a.lengths = append(a.lengths, len(affix))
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
	a, affix := x.affixOf(gone.Pattern)
	a.byAffix[affix] = slices.DeleteFunc(a.byAffix[affix], func(e *Entry[V]) bool { return e == gone })
	if len(a.byAffix[affix]) == 0 {
		delete(a.byAffix, affix)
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
			found = appendMatching(found, x.starts.byAffix[value[:n]], value)
		}
	}
	for _, n := range x.ends.lengths {
		if n <= len(value) {
			found = appendMatching(found, x.ends.byAffix[value[len(value)-n:]], value)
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
