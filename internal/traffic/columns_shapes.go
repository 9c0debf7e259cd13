package traffic

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/codec"
	"github.com/sluice/sluice/internal/prefetch"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// storedForm is a form, with what each of its rows would otherwise work out again.
type storedForm struct {
	text  string
	hash  uint64
	terms formTerms
	// numbers are those that it had in the latest block of each kind.
	numbers [archive.Denials + 1]int
}

func newStoredForm(text string) *storedForm {
	return &storedForm{text: text, hash: hashOf(text), terms: termsOfForm(text)}
}

// hashedShape is a shape in its two parts.
type hashedShape struct {
	form   *storedForm
	values string
	hash   xxh3.Uint128
}

// set works in place, since copying what was just written stalls the processor.
func (s *hashedShape) set(form *storedForm, values string) {
	s.form, s.values = form, values
	s.hash = xxh3.HashString128Seed(values, form.hash)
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

func (w *rowWriter) prefetch(shape *hashedShape) {
	if w.recent != nil {
		prefetch.ForWrite(uintptr(unsafe.Pointer(&w.recent[shape.hash.Lo%recentShapes])))
	}
}

// blockForm is a form of one block, with the values and the first remaining of its latest
// new shape. The next is written as it differs from those, which leaves a compressor little to look for.
type blockForm struct {
	*storedForm
	values    []byte
	remaining int64
}

// addShape writes a row's reference to its shape. Unless that is a recent one, it writes the shape too, and returns its form.
func (w *rowWriter) addShape(shape *hashedShape) (latest *latestNumbers, ofNew *blockForm) {
	known := w.shapes
	s, tag := &w.recent[shape.hash.Lo%recentShapes], shape.hash.Hi+w.sealed
	if s.tag != tag {
		ofNew = w.addForm(shape.form)
		w.addValues(ofNew, shape.values)
		*s = recentShape{tag, known, latestNumbers{remaining: ofNew.remaining}}
		w.shapes++
	}
	w.columns[columnShapeOf].addReference(s.number, known)
	return &s.latestNumbers, ofNew
}

func (w *rowWriter) addForm(form *storedForm) *blockForm {
	number, known := form.numbers[w.kind], len(w.forms)
	if number >= known || w.forms[number].storedForm != form {
		number = known
		form.numbers[w.kind] = number
		w.forms = append(w.forms, blockForm{storedForm: form})
		w.columns[columnForms].addString(form.text)
		w.terms.addForm(&form.terms)
	}
	w.columns[columnShapes].addReference(number, known)
	w.spared += len(form.text)
	return &w.forms[number]
}

// addValues writes, for each, how much of its start it shares with the one before, and the rest.
func (w *rowWriter) addValues(form *blockForm, packed string) {
	c := &w.columns
	values, earlier := codec.NewReader(packed), codec.NewReader(codec.View(form.values))
	for i := range form.terms.attrs {
		value := values.BareString()
		shared := sharedStart(value, earlier.BareString())
		c[columnShapes].addBits(uint64(shared))
		c[columnShapes].addBits(uint64(len(value) - shared))
		c[columnValues] = append(c[columnValues], value[shared:]...)
		w.spared += shared
		w.terms.addValue(&form.terms.attrs[i], value)
	}
	form.values = append(form.values[:0], packed...)
}

// sharedStart is the length of what two texts both start with.
func sharedStart(a, b string) (length int) {
	const word = 8
	for ; len(a) >= word && len(b) >= word; a, b = a[word:], b[word:] {
		differing := binary.LittleEndian.Uint64([]byte(a[:word])) ^ binary.LittleEndian.Uint64([]byte(b[:word]))
		if differing != 0 {
			return length + bits.TrailingZeros64(differing)/8
		}
		length += word
	}
	for i := 0; i < len(a) && i < len(b) && a[i] == b[i]; i++ {
		length++
	}
	return length
}

// readShapes is the reverse of addForm and addValues.
func (r *rowReader) readShapes() {
	c := &r.columns
	// A shape points into all as it was then, so that may grow.
	all := make([]byte, 0, min(int(r.Raw), 16*c[columnShapes].Left()+c[columnValues].Left()))
	for c[columnShapes].Left() > 0 {
		number := readReference(&c[columnShapes], len(r.forms))
		if number == len(r.forms) {
			r.forms = append(r.forms, newFormState(c[columnForms].BareString()))
		}
		form, start := &r.forms[number], len(all)
		all = append(all, form.text...)
		for i, earlier := range form.values {
			shared, own := c[columnShapes].BareInt(), c[columnValues].Text(c[columnShapes].BareInt())
			if shared > int64(len(earlier)) {
				c[columnShapes].Require(false)
				return
			}
			length := int(shared) + len(own)
			all = append(append(codec.BareInt(all, length), earlier[:shared]...), own...)
			form.values[i] = codec.View(all[len(all)-length:])
		}
		r.shapes = append(r.shapes, shapeState{shape: codec.View(all[start:]), form: number})
	}
}

// formState is to a reader what a [blockForm] is to a writer.
type formState struct {
	text      string
	values    []string
	remaining int64
}

func newFormState(text string) formState {
	_, names := policyOf(text)
	return formState{text: text, values: make([]string, min(names.BareBits(), uint64(names.Left())))}
}
