package traffic

import (
	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/codec"
)

// storedForm is a form, with what each of its rows would otherwise work out again.
type storedForm struct {
	text  string
	hash  uint64
	terms formTerms
}

func newStoredForm(text string) *storedForm {
	return &storedForm{text, hashOf(text), termsOfForm(text)}
}

// hashedShape is a shape in its two parts.
type hashedShape struct {
	form   *storedForm
	values string
	hash   xxh3.Uint128
}

func (f *storedForm) with(values string) hashedShape {
	return hashedShape{f, values, xxh3.HashString128Seed(values, f.hash)}
}

// recentShapes is as many as stay in the processor's cache. A table of all of a block's would miss that for most rows.
const recentShapes = 1 << 13

type recentShape struct {
	// tag stands for the shape and its block.
	tag    uint64
	number int
	latestNumbers
}

// latestNumbers are those of a shape's latest row, from which those of its next differ little.
type latestNumbers struct{ remaining, opensAt int64 }

// addShape writes a row's reference to its shape, and the shape itself unless that is a recent one.
func (w *rowWriter) addShape(shape *hashedShape) *latestNumbers {
	c, known := &w.columns, w.shapes
	s, tag := &w.recent[shape.hash.Lo%recentShapes], shape.hash.Hi+w.sealed
	if s.tag != tag {
		*s = recentShape{tag: tag, number: known}
		w.shapes++
		c[columnShapes].addBits(uint64(len(shape.form.text) + len(shape.values)))
		c[columnShapes] = append(c[columnShapes], shape.form.text...)
		c[columnShapes] = append(c[columnShapes], shape.values...)
		w.terms.add(&shape.form.terms, codec.NewReader(shape.values))
	}
	c[columnShapeOf].addReference(s.number, known)
	return &s.latestNumbers
}
