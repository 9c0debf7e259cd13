package traffic

import (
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

func splitShape(shape string) (form, values string) {
	r := codec.NewReader(shape[min(len(shape), 1):])
	r.BareString()
	return shape[:len(shape)-r.Left()], r.Rest()
}

// fieldsOf returns a reader of a form, or of a shape's, from the action on.
func fieldsOf(form string) codec.Reader {
	r := codec.NewReader(form[min(len(form), 1):])
	return codec.NewReader(r.BareString())
}

// policyOf also returns a reader of what follows that: the attributes' names.
func policyOf(form string) (policy string, names codec.Reader) {
	names = fieldsOf(form)
	names.BareBits() // the action
	policy = names.BareString()
	return policy, names
}

// formHeader is the flags and the length of a form that is still open.
const formHeader = 2

// beginForm starts a buffer anew, and leaves the form open for its tagged fields.
func beginForm(buf []byte, flags int, action admin.Action, req *engine.Request) []byte {
	buf = append(buf[:0], byte(flags), 0, byte(slices.Index(actions, action)))
	buf = codec.BareInt(codec.BareString(buf, req.Policy), len(req.Attrs))
	for _, a := range req.Attrs {
		buf = codec.BareString(buf, a.Name)
	}
	return buf
}

func endForm(buf []byte, part *admin.Part) []byte {
	if part != nil {
		buf[0] |= byte(flagIf(part.Number < part.Of, flagGoesOn))
		buf = appendPart(buf, part)
	}
	return codec.End(buf, formHeader)
}

func formOfTake(buf []byte, req *engine.Request, part *admin.Part, d *engine.Decision, trace *engine.Trace) []byte {
	flags := flagIf(d.Allowed, flagAllowed) | flagIf(d.Replayed, flagReplayed) | flagIf(isDenial(d), flagDenial) | flagIf(isAlert(d, trace.Bans), flagAlert)
	buf = beginForm(buf, flags, admin.ActionTake, req)
	if req.Lease != 0 || d.Lease != 0 {
		buf = codec.Int(codec.Int(buf, tagAskedLease, req.Lease), tagLease, d.Lease)
	}
	if !d.Allowed {
		buf = appendDenial(buf, tagDenial, &d.Denial)
	}
	for i := range d.Shadow {
		buf = appendDenial(buf, tagShadow, &d.Shadow[i])
	}
	if req.MayWait() || req.SlotsOnly {
		buf = codec.Bool(codec.Bool(codec.Int(buf, tagWait, req.Wait), tagLimitsWait, req.LimitsWait), tagSlotsOnly, req.SlotsOnly)
	}
	return endForm(buf, part)
}

func formOfSpend(buf []byte, action admin.Action, req *engine.Request, part *admin.Part, out *engine.Recorded) []byte {
	buf = beginForm(buf, flagIf(out.Replayed, flagReplayed)|flagIf(hasCrossing(out.Warnings), flagAlert), action, req)
	return endForm(codec.Int(buf, tagLimits, out.Limits), part)
}
