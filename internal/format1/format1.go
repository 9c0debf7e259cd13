// Package format1 converts the engine's records of format 1, whose fields were
// known by their position, to tagged ones.
//
// It names every op and tag by its number, since those never change, and shares
// nothing with the engine that could.
package format1

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/codec"
)

// The ops of format 1. Each became the op that is renumbered more.
const (
	opRules = 1 + iota
	opPut
	opAdd
	opGiveBack
	opReset
	opReceipt
	opStack
	opNote
	opTable

	renumbered = 15
)

const rulesPart = persist.Parts - 1

var errMalformed = errors.New("malformed record of format 1")

// Converter converts entries. Those of usage and receipts can only be read by
// the light of their limits.
type Converter struct {
	// limits are by the id of their meter.
	limits map[int64]engine.Limit
	// The newest entry of the limits, converted, and the notes that tell of trials.
	rules       []byte
	state, text string
}

// NewConverter returns one that knows these meters, and learns those in what it converts.
func NewConverter(meters []engine.Meter) *Converter {
	c := &Converter{limits: map[int64]engine.Limit{}}
	for _, m := range meters {
		c.limits[m.ID] = m.Limit
	}
	return c
}

// eachEntry visits the entries of a log, which are framed alike in every format.
func eachEntry(log []byte, visit func(offset, part int, body string) error) error {
	for r := codec.NewReader(codec.View(log)); r.Left() > 0; {
		offset := len(log) - r.Left()
		part, body := r.BareInt(), r.BareString()
		if r.Bad() || part >= persist.Parts || body == "" {
			return errMalformed
		}
		if err := visit(offset, int(part), body); err != nil {
			return err
		}
	}
	return nil
}

// IsOld reports whether a log begins with an entry of format 1.
func IsOld(log []byte) bool {
	r := codec.NewReader(codec.View(log))
	r.BareInt()
	body := r.BareString()
	return body != "" && body[0] <= opTable
}

// Log converts a run of entries, all of format 1.
func (c *Converter) Log(log []byte) (converted []byte, err error) {
	err = eachEntry(log, func(_, part int, body string) (err error) {
		converted, err = c.appendEntry(converted, part, body)
		return err
	})
	return converted, err
}

// State converts snapshots and their journal to snapshots that need none. end is where the journal ends.
func State(snapshots []persist.Snapshot, journal []persist.Segment, end persist.Position) ([]persist.Snapshot, error) {
	bodies, err := bodiesByPart(snapshots, journal)
	if err != nil {
		return nil, err
	}
	// Each entry of the limits was whole, so only the last one counts.
	bodies[rulesPart] = bodies[rulesPart][max(len(bodies[rulesPart])-1, 0):]
	c, converted := NewConverter(nil), make([]persist.Snapshot, persist.Parts)
	for part := rulesPart; part >= 0; part-- {
		s := &converted[part]
		s.At = end
		for _, body := range bodies[part] {
			s.Data, err = c.appendEntry(s.Data, part, body)
			if err != nil {
				return nil, fmt.Errorf("part %d: %w", part, err)
			}
		}
	}
	trials, err := c.Trials()
	converted[rulesPart].Data = append(converted[rulesPart].Data, trials...)
	return converted, err
}

func bodiesByPart(snapshots []persist.Snapshot, journal []persist.Segment) ([][]string, error) {
	bodies := make([][]string, persist.Parts)
	var errs []error
	for _, s := range snapshots {
		errs = append(errs, eachEntry(s.Data, func(_, part int, body string) error {
			bodies[part] = append(bodies[part], body)
			return nil
		}))
	}
	for _, segment := range journal {
		errs = append(errs, eachEntry(segment.Data, func(offset, part int, body string) error {
			if segment.From+persist.Position(offset) >= snapshots[part].At {
				bodies[part] = append(bodies[part], body)
			}
			return nil
		}))
	}
	return bodies, errors.Join(errs...)
}

func (c *Converter) appendEntry(buf []byte, part int, body string) (_ []byte, err error) {
	op, in, before := body[0], codec.NewReader(body[1:]), len(buf)
	buf, start := codec.BeginBare(codec.BareInt(buf, part))
	buf = append(buf, op+renumbered)
	switch op {
	case opRules:
		buf, err = c.appendRules(buf, in.Rest())
	case opPut, opAdd, opGiveBack, opReset, opTable:
		meter := in.BareInt()
		l, known := c.limits[meter]
		if !known {
			return buf[:before], nil // a meter is dropped only after its use has run out
		}
		buf = appendUsageEntry(codec.Int(buf, 1, meter), op, l.Kind, &in)
	case opReceipt:
		buf = c.appendReceipt(buf, &in)
	case opStack:
		buf = appendStack(buf, &in)
	case opNote:
		buf = c.appendNote(buf, &in)
	default:
		err = errMalformed
	}
	if err == nil && in.Bad() {
		err = errMalformed
	}
	buf = codec.End(buf, start)
	if op == opRules {
		c.rules = append([]byte{}, buf[before:]...)
	}
	return buf, err
}

// count reads the length of a list, which cannot exceed the bytes that are left.
func count(in *codec.Reader) int {
	n := in.BareInt()
	in.Require(n <= int64(in.Left()))
	return int(min(n, int64(in.Left())))
}

func readAttrs(in *codec.Reader) (attrs engine.Attrs) {
	for range count(in) {
		attrs = append(attrs, engine.Attr{Name: in.BareString(), Value: in.BareString()})
	}
	return attrs
}

// nest appends a field that holds what fill appends.
func nest(buf []byte, tag codec.Tag, fill func(buf []byte) []byte) []byte {
	buf, start := codec.Begin(buf, tag)
	return codec.End(fill(buf), start)
}

func appendAttrs(buf []byte, tag codec.Tag, attrs engine.Attrs) []byte {
	for _, a := range attrs {
		buf = nest(buf, tag, func(buf []byte) []byte { return codec.String(codec.String(buf, 1, a.Name), 2, a.Value) })
	}
	return buf
}
