package policy

import (
	"github.com/pelletier/go-toml/v2/unstable"
)

// span is a range of bytes in the text.
type span struct{ start, end int }

// origin is the way in which a table or array came to be, which decides what
// later statements may add to it.
type origin int

const (
	literal origin = iota // a value after an equals sign, complete as written
	implied               // a leading part of a header
	header
	dotted
)

type value struct {
	// span is that of a literal. For any other value it starts at the first mention.
	span
	key    string
	kind   unstable.Kind // Table, Array or that of a scalar
	origin origin
	scalar string
	parent *value
	depth  int
	items  []*value
	byKey  map[string]*value // only for tables that are too large to search
}

// get returns a table's member, or nil. v may be nil.
func (v *value) get(key string) *value {
	if v == nil {
		return nil
	}
	if v.byKey != nil {
		return v.byKey[key]
	}
	for _, item := range v.items {
		if item.key == key {
			return item
		}
	}
	return nil
}

func (v *value) add(key string, kind unstable.Kind, from origin, at int) *value {
	item := &value{span: span{at, at}, key: key, kind: kind, origin: from, parent: v, depth: v.depth + 1}
	v.items = append(v.items, item)
	switch {
	case v.byKey != nil:
		v.byKey[key] = item
	case v.kind == unstable.Table && len(v.items) > 16:
		v.byKey = map[string]*value{}
		for _, item := range v.items {
			v.byKey[item.key] = item
		}
	}
	return item
}

// within reports whether v is outer or lies inside it.
func (v *value) within(outer *value) bool {
	return v != nil && (v == outer || v.parent.within(outer))
}

func describe(v *value) string {
	switch v.kind {
	case unstable.Table:
		return "a table"
	case unstable.Array:
		return "a list"
	case unstable.String:
		return "a string"
	case unstable.Integer, unstable.Float:
		return "a number"
	case unstable.Bool:
		return "a boolean"
	}
	return "a date or time"
}

// itemsOf takes a single value for a list of one.
func itemsOf(v *value) []*value {
	if v.kind == unstable.Array {
		return v.items
	}
	return []*value{v}
}
