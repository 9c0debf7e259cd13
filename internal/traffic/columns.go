package traffic

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/codec"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// A block of calls or denials holds each field of its rows in a column of its
// own, where like values follow each other and compress well. The numbers are stored.
const (
	columnTerms = iota // see [searchTerms]
	columnForms
	columnShapes
	columnValues
	columnShapeOf
	columnTimes
	columnCosts
	columnRemaining
	columnWaits
	columnIDs
	columnRests
	// Only merged denials have these.
	columnRepeats
	columnGrounds
	columnGroundsOf
	columnUsage
	columnCount
)

// rowWriter gathers rows, in the order of their times, for one block.
type rowWriter struct {
	kind archive.Kind
	// isThorough compresses well however long that takes.
	isThorough bool
	columns    [columnCount]column
	// recent has some of the shapes, by their hashes. One that it has lost is written again.
	recent *[recentShapes]recentShape
	shapes int
	forms  []blockForm
	// spared is what the shapes take, once they are read, beyond their columns.
	spared  int
	grounds map[grounds]int
	repeats []repeats
	terms   searchTerms
	// at, nth and flags are those of the latest row.
	first, last, at, nth int64
	flags                byte
	rows, nextLook       int
	// sealed counts the blocks before this one, and sealedRows their rows.
	sealed     uint64
	sealedRows uint32
}

// grounds are what the denials of many keys share.
type grounds struct{ terms, revisions string }

// repeats are those of a merged denial, which grow until its block is sealed.
type repeats struct{ count, first, last int64 }

// column is appended to in place, which unlike a slice that is returned needs no write barrier.
type column []byte

// addBits writes a varint.
func (c *column) addBits(bits uint64) {
	for ; bits >= 0x80; bits >>= 7 {
		*c = append(*c, byte(bits)|0x80)
	}
	*c = append(*c, byte(bits))
}

func (c *column) addString(text string) {
	c.addBits(uint64(len(text)))
	if text != "" {
		*c = append(*c, text...)
	}
}

// addReference writes zero for the next entry of a list, which is the most common.
func (c *column) addReference(number, known int) {
	if number == known {
		number = -1
	}
	c.addBits(uint64(number + 1))
}

// addChange writes zero for an absent number, and else how it differs from the last.
func (c *column) addChange(n engine.Count, last *int64) {
	var bits uint64
	if n.Present {
		bits = protowire.EncodeZigZag(n.N-*last) + 1
		*last = n.N
	}
	c.addBits(bits)
}

func readChange(r *codec.Reader, last *int64) engine.Count {
	bits := r.BareBits()
	if bits == 0 {
		return engine.Count{}
	}
	*last += protowire.DecodeZigZag(bits - 1)
	return engine.Count{N: *last, Present: true}
}

// add takes the row's shape apart from it, and keeps none of their texts.
func (w *rowWriter) add(shape *hashedShape, r *row) {
	if w.rows == 0 {
		w.begin(r.at)
	}
	w.rows++
	w.flags = shape.form.text[0]
	c := &w.columns
	latest, ofNew := w.addShape(shape)
	w.addTime(r)
	c[columnCosts].addBits(bitsOfCount(r.cost))
	c[columnRemaining].addChange(r.remaining, &latest.remaining)
	if ofNew != nil {
		ofNew.remaining = latest.remaining
	}
	c[columnIDs].addString(r.id)
	c[columnRests].addString(r.rest)
	if w.flags&flagDenial != 0 {
		opensAt := engine.Count{N: r.at - w.first + r.retryAfter.In(engine.Millisecond), Present: r.retryAfter > 0}
		c[columnWaits].addChange(opensAt, &latest.opensAt)
	}
	if w.kind != archive.Calls {
		w.addEvidence(r)
	}
}

func (w *rowWriter) begin(at int64) {
	w.first, w.last, w.at, w.nth = at, at, at, -1
	if w.recent == nil {
		w.recent = new([recentShapes]recentShape)
	}
}

// nextNth is the nth of the event that comes some milliseconds after one with that nth.
func nextNth(nth, after int64) int64 {
	if after > 0 {
		return 0
	}
	return nth + 1
}

// addTime writes the time since the row before, with a bit that tells whether the row's nth follows.
func (w *rowWriter) addTime(r *row) {
	times, after := &w.columns[columnTimes], r.at-w.at
	if r.nth == nextNth(w.nth, after) {
		times.addBits(uint64(after << 1))
	} else {
		times.addBits(uint64(after<<1 | 1))
		times.addBits(uint64(r.nth))
	}
	w.at, w.nth, w.last = r.at, r.nth, max(w.last, r.last)
}

func (w *rowWriter) addEvidence(r *row) {
	c := &w.columns
	w.repeats = append(w.repeats, repeats{r.repeats, r.at, r.last})
	c[columnUsage].addString(r.evidence.Usage)
	known := len(w.grounds)
	number, found := w.grounds[grounds{r.evidence.Terms, r.revisions}]
	if !found {
		if w.grounds == nil {
			w.grounds = map[grounds]int{}
		}
		number = known
		w.grounds[grounds{strings.Clone(r.evidence.Terms), strings.Clone(r.revisions)}] = number
		c[columnGrounds].addString(r.evidence.Terms)
		c[columnGrounds].addString(r.revisions)
	}
	c[columnGroundsOf].addReference(number, known)
}

// nextRow numbers rows through all blocks.
func (w *rowWriter) nextRow() uint32 { return w.sealedRows + uint32(w.rows) }

// repeat merges a single denial into an earlier row that is like it, unless that row's block is sealed.
func (w *rowWriter) repeat(earlier uint32, r *row) (merged bool) {
	inBlock := earlier - w.sealedRows // which wraps around for a sealed row
	if inBlock >= uint32(w.rows) {
		return false
	}
	w.repeats[inBlock].count++
	w.repeats[inBlock].last = r.at
	w.last = max(w.last, r.at)
	return true
}

// isFull is false within a joint request, or another node's block might come between its parts.
func (w *rowWriter) isFull(mostBytes int) bool {
	const rowsPerLook = 16
	if w.rows < w.nextLook || w.kind == archive.Calls && w.flags&flagGoesOn != 0 {
		return false
	}
	w.nextLook = w.rows + rowsPerLook
	return w.rawBytes() >= mostBytes
}

func (w *rowWriter) rawBytes() (bytes int) {
	for i := range w.columns {
		bytes += len(w.columns[i])
	}
	return bytes + w.spared
}

// seal appends the block, if it has rows, and starts the next.
func (w *rowWriter) seal(blocks []archive.Block) []archive.Block {
	if w.rows == 0 {
		return blocks
	}
	c := &w.columns
	c[columnTerms] = w.terms.seal(c[columnTerms])
	for _, r := range w.repeats {
		c[columnRepeats].addBits(uint64(r.count))
		c[columnRepeats].addBits(uint64(r.last - r.first))
	}
	pack := archive.Pack
	if !w.isThorough && w.rawBytes() >= busyBytes {
		pack = archive.PackQuickly
	}
	var full [columnCount][]byte
	for i := range c {
		full[i], c[i] = c[i], c[i][:0]
	}
	blocks = append(blocks, pack(archive.Key{Kind: w.kind, First: w.first, Last: w.last, Raw: uint32(w.spared)}, full[:]))
	clear(w.grounds)
	w.sealedRows = w.nextRow()
	w.repeats, w.shapes, w.rows, w.nextLook = w.repeats[:0], 0, 0, 0
	w.forms, w.spared = w.forms[:0], 0
	w.sealed++
	return blocks
}

// busyBytes in one second's block mean so many calls that the time to compress them counts.
const busyBytes = archive.MaxRaw / 4
