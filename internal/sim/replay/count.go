package replay

import "github.com/sluice/sluice/engine"

func (r *run) count(c *call, decisions *[maxSets]engine.Decision) {
	if tookSlot := decisions[0].Lease > 0 || decisions[1].Lease > 0; tookSlot && c.holdAssumed {
		r.report.AssumedHolds++
	} else if tookSlot && r.format.toTheSecond && c.hold < engine.Second {
		r.report.CoarseHolds++
	}
	if c.wouldNotWait && decisions[0].Waited+decisions[1].Waited > 0 {
		r.report.AssumedWaits++
	}
	var admitted [maxSets]bool
	for set, p := range r.players {
		d := &decisions[set]
		if d.Waited > 0 {
			r.outcome(set).Waits.Add(d)
			p.limits[d.Trace.WaitedFor].counts.Waits.Add(d)
		}
		r.countLimits(set, c.Attrs, d)
		admitted[set] = d.Allowed
	}
	r.countCall(admitted)
	if r.report.Against != nil && admitted[0] && !r.players[1].policies[c.Policy] {
		r.report.Against.PolicyGone++
	}
}

func (r *run) outcome(set int) *Outcome {
	if set == 0 {
		return &r.report.Outcome
	}
	return &r.report.Against.Outcome
}

func (r *run) countCall(admitted [maxSets]bool) {
	r.report.Calls++
	for set := range r.players {
		if admitted[set] {
			r.outcome(set).Admitted++
		} else {
			r.outcome(set).Denied++
		}
	}
	if r.report.Against == nil {
		return
	}
	if admitted[0] && !admitted[1] {
		r.report.Against.NewlyDenied++
	} else if !admitted[0] && admitted[1] {
		r.report.Against.NewlyAdmitted++
	}
}

func (r *run) countLimits(set int, attrs engine.Attrs, d *engine.Decision) {
	p := r.players[set]
	deny := func(name string) {
		limit := p.limits[name]
		limit.counts.Denied++
		r.rankings[name].of(&limit.Limit, attrs).addDenial(set)
	}
	if d.Allowed {
		p.countAdmission(d.Trace.Applied)
	} else {
		deny(d.Limit)
	}
	for _, shadow := range d.Shadow {
		deny(shadow.Limit)
	}
	for _, ban := range d.Trace.Bans {
		limit := p.limits[ban.Limit]
		limit.counts.Bans++
		r.rankings[ban.Limit].of(&limit.Limit, attrs).addBan(set)
	}
	if !d.Replayed {
		p.countCrossings(d.Warnings)
	}
}
