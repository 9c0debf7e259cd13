package replay

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
)

// A call from Envoy is recorded as a line for each descriptor, and played as one.

// jointCall has the parts that the file has. A filter may have left others out.
type jointCall struct {
	engine.Joint
	place
	of int
	// numbers are those of the parts. The record on disk lists a denial after the others.
	numbers []int
}

// fillPart reads one descriptor.
func (in *interpreter) fillPart(r *row, c *call, n *needs) error {
	if _, err := in.fillAttrs(r, c, n, true); err != nil {
		return err
	}
	attrs := r.fields.find("attrs").contents()
	for _, name := range [...]string{engine.SentCap, engine.SentPer} {
		if value := attrs.find(name).text(); value != "" && c.Attrs.Get(name) == "" {
			c.Attrs = append(c.Attrs, engine.Attr{Name: name, Value: value})
		}
	}
	cost, err := in.count("cost", r.fields.find("cost").text())
	c.Cost = cost.N
	return err
}

// goesOnWith reports whether a call is another part of this one.
func (j *jointCall) goesOnWith(c *call) bool {
	return c.at == j.at && c.Policy == j.Policy && c.part.Of == j.of && !slices.Contains(j.numbers, c.part.Number)
}

// gather keeps a part until its call is whole.
func (r *run) gather(c *call) {
	if r.joint == nil {
		r.joint = &jointCall{Joint: engine.Joint{Policy: c.Policy, Spent: c.part.Spent, WithTrace: true}, place: c.place, of: c.part.Of}
	}
	r.joint.Parts = append(r.joint.Parts, engine.Part{Attrs: slices.Clone(c.Attrs), Cost: c.Cost, Returns: c.part.Returns})
	r.joint.numbers = append(r.joint.numbers, c.part.Number)
}

// playGathered plays the call whose parts have been kept, if there is one.
func (r *run) playGathered(ctx context.Context) error {
	j := r.joint
	if j == nil {
		return nil
	}
	r.joint = nil
	return r.blame(j.line, r.playJoint(ctx, j))
}

func (r *run) playJoint(ctx context.Context, j *jointCall) (err error) {
	var decisions [maxSets][]engine.Decision
	for set, p := range r.players {
		if !p.policies[j.Policy] {
			continue
		}
		decisions[set], err = p.TakeJoint(ctx, j.Joint)
		if err != nil {
			return err
		}
	}
	var admitted [maxSets]bool
	for set := range r.players {
		admitted[set] = !slices.ContainsFunc(decisions[set], func(d engine.Decision) bool { return !d.Allowed })
		for i, d := range decisions[set] {
			if !d.Allowed || admitted[set] && !j.Parts[i].Returns {
				r.countLimits(set, j.Parts[i].Attrs, &d)
			}
		}
	}
	if slices.ContainsFunc(j.Parts, func(p engine.Part) bool { return !p.Returns }) {
		r.countCall(admitted)
	}
	return nil
}
