package traffic

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/codec"
)

// Joint records an event for each part, so that filters, rates and rankings find
// its own key there. The decisions must have their traces, which it removes.
func (r *Record) Joint(j *engine.Joint, decisions []engine.Decision) {
	now := r.clock.Now()
	charged := j.IsCharged(decisions)
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, p := range j.Parts {
		d := &decisions[i]
		req := engine.Request{Policy: j.Policy, Attrs: p.Attrs, Cost: p.Cost}
		part := admin.Part{Number: i + 1, Of: len(j.Parts), Spent: j.Spent, Returns: p.Returns}
		if charged {
			r.tallies.groupOf(d.Trace.Applied).costs.admitPart(p)
		}
		if !d.Allowed || charged && !p.Returns || isAlert(d, d.Trace.Bans) {
			r.take(now, &req, &part, d)
			continue
		}
		action := admin.ActionSkip
		if charged {
			action = admin.ActionReturn
		}
		d.Trace = nil
		r.addSpend(now, action, &req, &part, costOf(&req, &part), &engine.Recorded{Limits: len(d.Rooms), Remaining: d.Remaining})
	}
}

// costOf has a part's cost even if that is 0.
func costOf(req *engine.Request, part *admin.Part) engine.Count {
	return engine.Count{N: req.Cost, Present: req.Cost > 0 || part != nil}
}

func appendPart(buf []byte, p *admin.Part) []byte {
	buf, start := codec.Begin(buf, tagPart)
	buf = codec.Int(codec.Int(buf, 1, p.Number), 2, p.Of)
	return codec.End(codec.Bool(codec.Bool(buf, 3, p.Spent), 4, p.Returns), start)
}

func readPart(r *codec.Reader) (p admin.Part) {
	for range r.Each(tagPart) {
		p = admin.Part{Number: int(r.Int(1)), Of: int(r.Int(2)), Spent: r.Bool(3), Returns: r.Bool(4)}
	}
	return p
}

// isAsked reports whether the event is played by [run.take].
func (e *event) isAsked() bool { return e.action == admin.ActionTake || e.part.Of > 0 }

// gather adds a part to the joint request that a run has met so far, and reports whether that is whole.
func (r *run) gather(e *event) bool {
	j := &r.joint
	if e.part.Number == 1 || e.Policy != j.Policy {
		j.Parts = nil
	}
	j.Policy, j.Spent, j.WithTrace = e.Policy, e.part.Spent, r.isDetailed
	j.Parts = append(j.Parts, engine.Part{Attrs: slices.Clone(e.Attrs), Cost: e.Cost, Returns: e.part.Returns})
	return e.part.Number == e.part.Of
}

// takeJoint gives an error as a denial of each part.
func (r *run) takeJoint(ctx context.Context, j engine.Joint) []engine.Decision {
	decisions, err := r.TakeJoint(ctx, j)
	if err != nil {
		r.errors += int64(len(j.Parts))
		r.lastError = err
		return make([]engine.Decision, len(j.Parts))
	}
	return decisions
}

// takePart plays a joint request once it has its last part.
func (r *run) takePart(ctx context.Context, e *event, answered func(*engine.Decision)) {
	isWhole := r.gather(e)
	r.partsAnswered = append(r.partsAnswered[:len(r.joint.Parts)-1], answered)
	if isWhole {
		for i, d := range r.takeJoint(ctx, r.joint) {
			r.partsAnswered[i](&d)
		}
		r.joint.Parts = nil
	}
}
