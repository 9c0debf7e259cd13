package traffic

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/codec"
)

// chunk is a run of encoded events, the first of which has the number first.
type chunk struct {
	first, count uint64
	// hasDenials and hasAlerts spare a filter the chunks without any.
	hasDenials, hasAlerts bool
	// forms has each once, so that whatever follows from one is worked out once.
	forms     []chunkForm
	formBytes int
	data      []byte
}

// chunkForm is what events of many keys share in memory.
type chunkForm struct {
	// applied has the numbers of the limits that applied to a take.
	form, applied string
	// Only a denial has these.
	grounds
}

// isFull counts the forms too: each call may have one of its own.
func (c *chunk) isFull() bool { return len(c.data)+c.formBytes >= chunkBytes }

// formNumbers has those of the newest chunk's forms.
type formNumbers map[chunkForm]int

// of adds the form to the chunk if it is new there. It tries a guess first, and then sets that.
func (n formNumbers) of(c *chunk, f *chunkForm, guess *int) int {
	if *guess < len(c.forms) && c.forms[*guess] == *f {
		return *guess
	}
	number, known := n[*f]
	if !known {
		const entryBytes = 128
		number = len(c.forms)
		c.forms = append(c.forms, chunkForm{strings.Clone(f.form), f.applied, f.grounds})
		c.formBytes += entryBytes + len(f.form) + len(f.terms)
		n[c.forms[number]] = number
	}
	*guess = number
	return number
}

// An event starts with these, at fixed places. Varints would take longer. Its attributes'
// values follow, and then its tail: the id, the rest and, for a denial, its wait and usage.
const (
	atElapsed     = 0
	atCost        = 8
	atRemaining   = 16
	atValuesBytes = 24
	atTailBytes   = 28
	atForm        = 32
	headerBytes   = 34
	// emptyTailBytes are the lengths of no id and no rest.
	emptyTailBytes = 2
)

// fresh is a row as it is in memory, where its shape is in two parts.
type fresh struct {
	row
	elapsed engine.Duration
	// form is its number in the chunk.
	form   int
	values string
}

// read takes the first event of a chunk's data, and returns the others.
func (f *fresh) read(data []byte) (others []byte) {
	order, header := binary.LittleEndian, data[:headerBytes]
	f.elapsed = engine.Duration(order.Uint64(header[atElapsed:]))
	f.cost = countOfBits(order.Uint64(header[atCost:]))
	f.remaining = countOfBits(order.Uint64(header[atRemaining:]))
	f.form = int(order.Uint16(header[atForm:]))
	tailStart := headerBytes + int(order.Uint32(header[atValuesBytes:]))
	end := tailStart + int(order.Uint32(header[atTailBytes:]))
	f.values = codec.View(data[headerBytes:tailStart])
	f.id, f.rest, f.retryAfter = "", "", 0
	if end-tailStart > emptyTailBytes {
		f.readTail(codec.View(data[tailStart:end]))
	}
	return data[end:]
}

func (f *fresh) readTail(tail string) {
	r := codec.NewReader(tail)
	f.id, f.rest = r.BareString(), r.BareString()
	if r.Left() > 0 {
		f.retryAfter = engine.Duration(r.BareBits())
		f.evidence.Usage = r.Rest()
	}
}

// openEvent is the end of a chunk's data, while an event is appended.
type openEvent struct {
	buf                         []byte
	start, tailStart, restStart int
}

// begin leaves the event's rest open, after its costs.
func (e *openEvent) begin(elapsed engine.Duration, form int, req *engine.Request, id string, cost, remaining engine.Count) {
	order := binary.LittleEndian
	e.start = len(e.buf)
	buf := slices.Grow(e.buf, headerBytes)[:e.start+headerBytes]
	header := buf[e.start:]
	order.PutUint64(header[atElapsed:], uint64(elapsed))
	order.PutUint64(header[atCost:], bitsOfCount(cost))
	order.PutUint64(header[atRemaining:], bitsOfCount(remaining))
	order.PutUint16(header[atForm:], uint16(form))
	for _, a := range req.Attrs {
		buf = codec.BareString(buf, a.Value)
	}
	e.tailStart = len(buf)
	e.buf, e.restStart = codec.BeginBare(codec.BareString(buf, id))
	if len(req.Costs) == 0 {
		return // ranging over even an empty map takes time
	}
	for name, n := range req.Costs {
		buf, start := codec.Begin(e.buf, tagCost)
		e.buf = codec.End(codec.BareInt(codec.BareString(buf, name), n), start)
	}
}

// end takes the data with the whole tail.
func (e *openEvent) end(buf []byte) []byte {
	header := buf[e.start:]
	binary.LittleEndian.PutUint32(header[atValuesBytes:], uint32(e.tailStart-e.start-headerBytes))
	binary.LittleEndian.PutUint32(header[atTailBytes:], uint32(len(buf)-e.tailStart))
	return buf
}

func appendTake(buf []byte, elapsed engine.Duration, form int, req *engine.Request, part *admin.Part, d *engine.Decision, trace *engine.Trace) []byte {
	id := d.ID
	if !d.Allowed {
		id = req.ID
	}
	e := openEvent{buf: buf}
	e.begin(elapsed, form, req, id, costOf(req, part), d.Remaining)
	buf = e.buf
	if len(d.Shadow)+len(d.Warnings)+len(trace.Bans) > 0 || d.Waited != 0 {
		buf = appendShadowWaits(buf, d.Shadow)
		buf = appendEach(buf, tagWarning, d.Warnings, appendWarning)
		buf = appendEach(buf, tagBan, trace.Bans, appendBan)
		buf = codec.Int(buf, tagWaited, d.Waited)
	}
	buf = codec.End(buf, e.restStart)
	if isDenial(d) {
		buf = append(codec.BareInt(buf, d.RetryAfter), trace.Evidence.Usage...)
	}
	return e.end(buf)
}

func appendSpend(buf []byte, elapsed engine.Duration, form int, req *engine.Request, cost engine.Count, out *engine.Recorded) []byte {
	e := openEvent{buf: buf}
	e.begin(elapsed, form, req, req.ID, cost, out.Remaining)
	return e.end(codec.End(appendEach(e.buf, tagWarning, out.Warnings, appendWarning), e.restStart))
}
