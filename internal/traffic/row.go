package traffic

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/codec"
)

// Events are packed into bytes so that the record has a fixed size and costs the
// garbage collector nothing. An event's shape is what it shares with like ones:
// who asked, and how that ended. So a block holds each shape once, and most
// events get there without being decoded.
//
// Shapes and rests are stored: their numbers, flags and tags must not change.

var actions = []admin.Action{
	admin.ActionTake, admin.ActionSettle, admin.ActionCharge, admin.ActionRenew, admin.ActionRelease, admin.ActionRefund,
	admin.ActionReturn, admin.ActionSkip,
}

// A shape is a form, which many keys share, and then the attributes' values. A form is
// these flags, a length, the action, the policy, the attributes' names, and then tagged fields.
const (
	flagAllowed = 1 << iota
	flagReplayed
	// flagDenial is also set for a shadow denial.
	flagDenial
	flagAlert
	// flagGoesOn is set for each part of a joint request but the last.
	flagGoesOn
)

const (
	tagAskedLease codec.Tag = iota + 1
	tagLease
	tagDenial
	tagShadow
	tagLimits
	tagWait
	tagLimitsWait
	tagSlotsOnly
	tagPart
)

// The fields of a rest.
const (
	tagCost codec.Tag = iota + 1
	tagShadowWaits
	tagWarning
	tagBan
	tagWaited
)

// row is an event, taken apart but not decoded.
type row struct {
	shape, id       string
	cost, remaining engine.Count
	retryAfter      engine.Duration
	// rest has what few events have.
	rest string
	// A denial has its evidence, and the revisions of its limits.
	evidence  engine.Evidence
	revisions string
	// In a block it has a time, in Unix milliseconds. A merged denial also has that of its last repeat.
	at, last, repeats int64
	// nth counts the events before it in that millisecond.
	nth      int64
	isMerged bool
}

// clone lets go of the row's block.
func (r *row) clone() row {
	own := *r
	for _, text := range []*string{&own.shape, &own.id, &own.rest, &own.evidence.Terms, &own.evidence.Usage, &own.revisions} {
		*text = strings.Clone(*text)
	}
	return own
}

func isDenialShape(shape string) bool { return shape != "" && shape[0]&flagDenial != 0 }

// splitShape returns readers of a shape's form, from the action on, and of its values.
func splitShape(shape string) (form, values codec.Reader) {
	values = codec.NewReader(shape[min(len(shape), 1):])
	return codec.NewReader(values.BareString()), values
}

// policyOf also returns readers of what follows that: the attributes' names, and their values.
func policyOf(shape string) (policy string, names, values codec.Reader) {
	names, values = splitShape(shape)
	names.BareBits() // the action
	policy = names.BareString()
	return policy, names, values
}

// fresh is a row as it is in memory.
type fresh struct {
	row
	elapsed engine.Duration
	applied string
}

// An event in memory starts with its time, cost and remaining, in eight bytes each. Varints would take longer.
const headerBytes = 24

// beginEvent leaves the event's shape open.
func beginEvent(buf []byte, elapsed engine.Duration, cost, remaining engine.Count) (_ []byte, shapeStart int) {
	buf = binary.LittleEndian.AppendUint64(buf, uint64(elapsed))
	buf = binary.LittleEndian.AppendUint64(buf, bitsOfCount(cost))
	return codec.BeginBare(binary.LittleEndian.AppendUint64(buf, bitsOfCount(remaining)))
}

// read takes the first event of a chunk's data, and returns the others.
func (f *fresh) read(data []byte) (others []byte) {
	f.elapsed = engine.Duration(binary.LittleEndian.Uint64(data))
	f.cost = countOfBits(binary.LittleEndian.Uint64(data[8:]))
	f.remaining = countOfBits(binary.LittleEndian.Uint64(data[16:]))
	r := codec.NewReader(codec.View(data[headerBytes:]))
	f.shape, f.applied = r.BareString(), r.BareString()
	f.id, f.rest = r.BareString(), r.BareString()
	f.retryAfter = 0
	if isDenialShape(f.shape) {
		f.retryAfter = engine.Duration(r.BareBits())
		f.evidence = engine.Evidence{Terms: r.BareString(), Usage: r.BareString()}
		f.revisions = r.BareString()
	}
	return data[len(data)-r.Left():]
}

// beginForm leaves it open for its tagged fields.
func beginForm(buf []byte, flags int, action admin.Action, req *engine.Request) (_ []byte, start int) {
	buf, start = codec.BeginBare(append(buf, byte(flags)))
	buf = codec.BareString(append(buf, byte(slices.Index(actions, action))), req.Policy)
	buf = codec.BareInt(buf, len(req.Attrs))
	for _, a := range req.Attrs {
		buf = codec.BareString(buf, a.Name)
	}
	return buf, start
}

// endShape closes a form, and the shape that has it.
func endShape(buf []byte, shapeStart, formStart int, attrs engine.Attrs, part *admin.Part) []byte {
	if part != nil {
		buf[shapeStart] |= byte(flagIf(part.Number < part.Of, flagGoesOn))
		buf = appendPart(buf, part)
	}
	buf = codec.End(buf, formStart)
	for _, a := range attrs {
		buf = codec.BareString(buf, a.Value)
	}
	return codec.End(buf, shapeStart)
}

// beginRest writes what follows the shape, and leaves the rest open after its costs.
func beginRest(buf []byte, applied, id string, costs engine.Costs) (_ []byte, restStart int) {
	buf, restStart = codec.BeginBare(codec.BareString(codec.BareString(buf, applied), id))
	if len(costs) == 0 {
		return buf, restStart // ranging over even an empty map takes time
	}
	for name, n := range costs {
		var start int
		buf, start = codec.Begin(buf, tagCost)
		buf = codec.End(codec.BareInt(codec.BareString(buf, name), n), start)
	}
	return buf, restStart
}

func appendTake(buf []byte, elapsed engine.Duration, req *engine.Request, part *admin.Part, d *engine.Decision, applied *group, trace *engine.Trace) []byte {
	flags := flagIf(d.Allowed, flagAllowed) | flagIf(d.Replayed, flagReplayed) | flagIf(isDenial(d), flagDenial) | flagIf(isAlert(d, trace.Bans), flagAlert)
	buf, shapeStart := beginEvent(buf, elapsed, costOf(req, part), d.Remaining)
	buf, start := beginForm(buf, flags, admin.ActionTake, req)
	if req.Lease != 0 || d.Lease != 0 {
		buf = codec.Int(codec.Int(buf, tagAskedLease, req.Lease), tagLease, d.Lease)
	}
	id := d.ID
	if !d.Allowed {
		id = req.ID
		buf = appendDenial(buf, tagDenial, &d.Denial)
	}
	for i := range d.Shadow {
		buf = appendDenial(buf, tagShadow, &d.Shadow[i])
	}
	if req.MayWait() || req.SlotsOnly {
		buf = codec.Bool(codec.Bool(codec.Int(buf, tagWait, req.Wait), tagLimitsWait, req.LimitsWait), tagSlotsOnly, req.SlotsOnly)
	}
	buf = endShape(buf, shapeStart, start, req.Attrs, part)
	buf, start = beginRest(buf, applied.numbers, id, req.Costs)
	if len(d.Shadow)+len(d.Warnings)+len(trace.Bans) > 0 || d.Waited != 0 {
		buf = appendShadowWaits(buf, d.Shadow)
		buf = appendEach(buf, tagWarning, d.Warnings, appendWarning)
		buf = appendEach(buf, tagBan, trace.Bans, appendBan)
		buf = codec.Int(buf, tagWaited, d.Waited)
	}
	buf = codec.End(buf, start)
	if isDenial(d) {
		buf = codec.BareInt(buf, d.RetryAfter)
		buf = codec.BareString(codec.BareString(buf, trace.Evidence.Terms), trace.Evidence.Usage)
		buf = codec.BareString(buf, applied.revisions)
	}
	return buf
}

func appendSpend(buf []byte, elapsed engine.Duration, action admin.Action, req *engine.Request, part *admin.Part, cost engine.Count, out *engine.Recorded) []byte {
	buf, shapeStart := beginEvent(buf, elapsed, cost, out.Remaining)
	buf, start := beginForm(buf, flagIf(out.Replayed, flagReplayed)|flagIf(hasCrossing(out.Warnings), flagAlert), action, req)
	buf = endShape(codec.Int(buf, tagLimits, out.Limits), shapeStart, start, req.Attrs, part)
	buf, start = beginRest(buf, "", req.ID, req.Costs)
	return codec.End(appendEach(buf, tagWarning, out.Warnings, appendWarning), start)
}
