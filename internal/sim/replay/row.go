package replay

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/codec"
)

// A row is one line of any format, split up but not yet understood.
// Its fields share its memory, and last only until it is overwritten.
type row struct {
	line   int
	fields fields
	text   []byte
}

// keep copies the row's line out of the reader's buffer, into the row's own.
// A new string for each line would keep the garbage collector busier than the limits are.
func (r *row) keep(line []byte) string {
	r.text = append(r.text[:0], line...)
	return codec.View(r.text)
}

// BadLine is a line that could not be replayed.
type BadLine struct {
	Line  int    `json:"line"`
	Cause string `json:"cause"`
}

func (b *BadLine) Error() string { return fmt.Sprintf("line %d: %s", b.Line, b.Cause) }

type fieldKind uint8

const (
	scalar fieldKind = iota
	object
	array
)

type field struct {
	name, value string
	// inside counts the fields that follow an object or an array and lie within it.
	inside int32
	kind   fieldKind
}

// fields are a tree, with each object or array ahead of its contents.
type fields []field

// first returns the first field and what lies within it.
func (fs fields) first() fields { return fs[:1+fs[0].inside] }

// contents returns what lies within a result of find.
func (fs fields) contents() fields { return fs[min(len(fs), 1):] }

// text returns the value of a result of find.
func (fs fields) text() string {
	if len(fs) == 0 {
		return ""
	}
	return fs[0].value
}

// find returns the field at a dotted path and what lies within it, or nil.
// It prefers the exact name, but headers are often capitalised.
func (fs fields) find(path string) (found fields) {
	for i := 0; i < len(fs); i += 1 + int(fs[i].inside) {
		f := &fs[i]
		n := len(f.name)
		switch {
		case n == len(path) && f.name == path:
			return fs[i:].first()
		case n == len(path) && found == nil && strings.EqualFold(f.name, path):
			found = fs[i:].first()
		case f.kind != scalar && n < len(path) && path[n] == '.' && found == nil && strings.EqualFold(f.name, path[:n]):
			found = fs[i:].first().within(path[n+1:])
		}
	}
	return found
}

// within is find inside an object, or inside an array, whose elements are 0, 1 and so on, and last.
func (fs fields) within(path string) (element fields) {
	if fs[0].kind == object {
		return fs.contents().find(path)
	}
	index, deeper, goesOn := strings.Cut(path, ".")
	rest := fs.contents()
	for i := 0; len(rest) > 0; i++ {
		element = rest.first()
		rest = rest[len(element):]
		if index != strconv.Itoa(i) && (index != "last" || len(rest) > 0) {
			continue
		}
		if goesOn {
			return element.within(deeper)
		}
		return element
	}
	return nil
}

// paths returns those of the fields that hold a value or a list.
func (fs fields) paths(prefix string) (all []string) {
	for ; len(fs) > 0; fs = fs[len(fs.first()):] {
		if f := fs[0]; f.kind == object {
			all = append(all, fs.first().contents().paths(prefix+f.name+".")...)
		} else if f.name != "" {
			all = append(all, prefix+f.name)
		}
	}
	return all
}

func list(names []string) string {
	const most = 60
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return fmt.Sprintf("[%.2000s]", strings.Join(names, ", "))
}
