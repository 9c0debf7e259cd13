package traffic

import (
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/codec"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// rowReader is the reverse of a [rowWriter].
type rowReader struct {
	archive.Key
	columns [columnCount]codec.Reader
	forms   []formState
	shapes  []shapeState
	// shapesMet counts those that have had a row.
	shapesMet int
	grounds   []grounds
	at, nth   int64
}

type shapeState struct {
	shape  string
	form   int
	wanted bool
	latestNumbers
}

// readRows appends the rows from first to last whose shape is wanted. If none is, it decompresses no more than the shapes.
func readRows(rows []row, b archive.Block, first, last int64, wants func(shape string) bool) ([]row, error) {
	r := &rowReader{Key: b.Key, at: b.First, nth: -1}
	if err := r.open(b, columnForms, columnShapeOf); err != nil {
		return rows, err
	}
	r.readShapes()
	if err := r.damage(); err != nil {
		return rows, err
	}
	wantedShapes := 0
	for i := range r.shapes {
		s := &r.shapes[i]
		s.wanted = wants(s.shape)
		if s.wanted {
			wantedShapes++
		}
	}
	if wantedShapes == 0 {
		return rows, nil
	}
	if err := r.open(b, columnShapeOf, columnCount); err != nil {
		return rows, err
	}
	had := len(rows)
	if wantedShapes > len(r.shapes)/2 {
		rows = slices.Grow(rows, r.columns[columnCosts].Left()) // nearly always one byte for each row
	}
	var next row
	for r.columns[columnShapeOf].Left() > 0 && r.at <= last {
		if wanted := r.read(&next); wanted && next.last >= first && next.at <= last {
			rows = append(rows, next)
		}
	}
	if err := r.damage(); err != nil {
		return rows[:had], err
	}
	return rows, nil
}

// open decompresses the columns from first to before end.
func (r *rowReader) open(b archive.Block, first, end int) error {
	for i := first; i < end; i++ {
		text, err := b.Column(i)
		if err != nil {
			return err
		}
		r.columns[i] = codec.NewReader(text)
	}
	return nil
}

func (r *rowReader) damage() error {
	for i := range r.columns {
		if r.columns[i].Bad() {
			return archive.ErrDamaged
		}
	}
	return nil
}

// readReference gives a number up to known, which stands for the next entry of a list.
func readReference(r *codec.Reader, known int) int {
	bits := r.BareBits()
	r.Require(bits <= uint64(known))
	if bits == 0 || r.Bad() {
		return known
	}
	return int(bits - 1)
}

func (r *rowReader) read(into *row) (wanted bool) {
	c := &r.columns
	number := readReference(&c[columnShapeOf], r.shapesMet)
	if number >= len(r.shapes) {
		c[columnShapeOf].Require(false)
		return false
	}
	s := &r.shapes[number]
	r.readTime()
	into.shape, into.at, into.last, into.nth = s.shape, r.at, r.at, r.nth
	into.cost = countOfBits(c[columnCosts].BareBits())
	if number < r.shapesMet {
		into.remaining = readChange(&c[columnRemaining], &s.remaining)
	} else {
		form := &r.forms[s.form]
		into.remaining = readChange(&c[columnRemaining], &form.remaining)
		s.remaining = form.remaining
		r.shapesMet++
	}
	into.id = c[columnIDs].BareString()
	into.rest = c[columnRests].BareString()
	into.retryAfter = 0
	if isDenialShape(s.shape) {
		if opensAt := readChange(&c[columnWaits], &s.opensAt); opensAt.Present {
			into.retryAfter = engine.Duration(opensAt.N-(r.at-r.First)) * engine.Millisecond
		}
	}
	if r.Kind != archive.Calls {
		r.readEvidence(into)
	}
	return s.wanted
}

func (r *rowReader) readTime() {
	bits := r.columns[columnTimes].BareInt()
	r.at += bits >> 1
	r.nth = nextNth(r.nth, bits>>1)
	if bits&1 != 0 {
		r.nth = r.columns[columnTimes].BareInt()
	}
}

func (r *rowReader) readEvidence(into *row) {
	c := &r.columns
	into.isMerged = true
	into.repeats = c[columnRepeats].BareInt()
	into.last = into.at + c[columnRepeats].BareInt()
	number := readReference(&c[columnGroundsOf], len(r.grounds))
	if number == len(r.grounds) {
		r.grounds = append(r.grounds, grounds{c[columnGrounds].BareString(), c[columnGrounds].BareString()})
	}
	into.evidence = engine.Evidence{Terms: r.grounds[number].terms, Usage: c[columnUsage].BareString()}
	into.revisions = r.grounds[number].revisions
}
