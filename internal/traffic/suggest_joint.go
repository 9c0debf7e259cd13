package traffic

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/stats"
)

// playPart makes a joint request in two steps: its takes, and then what it gives
// back. Otherwise the answer would not tell how much a key had used between them.
func (d *demand) playPart(ctx context.Context, e *event) {
	if !d.gather(e) {
		return
	}
	d.AdvanceTo(d.began + int64(e.elapsed))
	takes, returns := d.joint, d.joint
	takes.Parts, returns.Parts, d.joint.Parts = slices.Clone(takes.Parts), slices.Clone(returns.Parts), nil
	// Both keep all parts, since a limit that one of them replaces applies to none.
	for i, p := range takes.Parts {
		if p.Returns {
			takes.Parts[i].Cost = 0
		} else {
			returns.Parts[i].Cost, returns.Parts[i].Returns = 0, true
		}
	}
	answers := d.takeJoint(ctx, takes)
	charged := takes.IsCharged(answers)
	d.noteParts(takes, answers, charged)
	if !charged || !slices.ContainsFunc(returns.Parts, func(p engine.Part) bool { return p.Cost > 0 }) {
		return
	}
	for i, answer := range d.takeJoint(ctx, returns) {
		p := returns.Parts[i]
		if d.isBucket() && d.limit.Unit() != engine.CountsCalls && d.appliesTo(&answer) {
			d.addUse(&d.keys.own(p.Attrs).counts, stats.Use{At: int64(d.Now()), Units: -p.Cost}, "")
		}
	}
}

// noteParts adds up the parts that take from one key, as the engine does.
func (d *demand) noteParts(j engine.Joint, answers []engine.Decision, charged bool) {
	parts := j.Parts
	keys := make([]*keyDemand, len(parts))
	for i, p := range parts {
		if !p.Returns && d.appliesTo(&answers[i]) {
			keys[i] = &d.keys.own(p.Attrs).counts
		}
	}
	for i, key := range keys {
		if key == nil {
			continue
		}
		var units, calls int64
		for later := i; later < len(keys); later++ {
			if keys[later] == key {
				units = min(units+min(parts[later].Cost, boundless), boundless)
				calls++
				keys[later] = nil
			}
		}
		if d.limit.Unit() == engine.CountsCalls {
			units = min(units, 1)
		}
		answers[i].Allowed = charged
		if tier := d.tierNumber(parts[i].Attrs); d.noteTake(key, tier, units, j.Spent, &answers[i]) {
			key.peakIn(tier).calls += calls - 1
		}
	}
}
