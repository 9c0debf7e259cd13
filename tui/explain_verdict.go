package tui

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

func deniedBy(d engine.Decision) draw.Line {
	return draw.Words(draw.Bad.Text("✗ DENIED"), draw.Plain.Text("by"), draw.Strong.Text(d.Limit+":"), draw.Plain.Text(d.Message))
}

func (e *explain) drawVerdict(f frame, width int) []draw.Line {
	d := e.answer.Decision
	var lines []draw.Line
	if d.Allowed {
		var room draw.Line
		if d.Remaining.Present {
			room = draw.Plain.Text("with room for " + show.Amount(d.Remaining.N, e.tightestUnit()))
		}
		lines = append(lines, draw.Words(draw.Good.Text("✓ PASSES now"), room))
	} else {
		lines = append(lines, deniedBy(d))
		lines = append(lines, draw.Plain.Wrap(e.cause(f), width)...)
		lines = append(lines, e.nextPass(f, width)...)
	}
	for _, shadow := range d.Shadow {
		lines = append(lines, draw.Special.Text("The shadow limit "+shadow.Limit+" would deny it."))
	}
	if note := leftOutNote(e.answer.LeftOut); note != "" {
		lines = append(lines, atMost(draw.Cool.Wrap(note, width), 2)...)
	}
	return append(lines, e.assumptions(width)...)
}

// tightestUnit is that of the limit with the least room, since a policy's limits may count different things.
func (e *explain) tightestUnit() string {
	for _, v := range e.answer.Limits {
		if v.Room() == e.answer.Remaining.N && isCounted(v.Usage) && !v.Shadow {
			return show.Unit(v.Kind, v.Unit)
		}
	}
	return ""
}

func leftOutNote(leftOut []engine.LeftOut) string {
	switch len(leftOut) {
	case 0:
		return ""
	case 1:
		return leftOut[0].Limit + " is left out: " + leftOut[0].Reason + "."
	}
	return show.Plural(int64(len(leftOut)), "limit") + " are left out, and listed below with the reasons."
}

// assumptions tell what the call has that the operator did not pick.
func (e *explain) assumptions(width int) []draw.Line {
	var added []string
	for _, attr := range e.call.Attrs {
		if attr.Value == newValue {
			added = append(added, "a new "+attr.Name)
		} else if attr.Value != e.subject.Attrs.Get(attr.Name) {
			added = append(added, engine.Attrs{attr}.String())
		}
	}
	if len(added) == 0 && e.call.Cost <= 1 && len(e.call.Costs) == 0 {
		return nil
	}
	text := "For a call that costs " + costsText(e.call.Cost, e.call.Costs) + prefixed(", with ", show.List(added))
	lines := atMost(draw.Muted.Wrap(text, width), 3)
	ask := hint(keyAsk.label, "changes the call")
	if last := len(lines) - 1; last >= 0 && draw.Facts(lines[last], ask).Width() <= width {
		lines[last] = draw.Facts(lines[last], ask)
		return lines
	}
	return append(lines, ask)
}

// cause says in figures why the limit that the decision names denies.
func (e *explain) cause(f frame) string {
	v, found := find(e.answer.Limits, func(v engine.Verdict) bool { return v.Limit == e.answer.Limit })
	if !found {
		return ""
	}
	u := v.Usage
	cost := e.call.Cost
	if name := costName(u.Unit); name != "" {
		cost = e.call.Costs[name]
	}
	l, _ := f.limit(u.Limit)
	switch code := e.answer.Code; {
	case code == engine.CodeBlocked:
		return "An override blocks it."
	case code == engine.CodeCost:
		return "A cost of " + show.Amount(cost, costName(u.Unit)) + " is outside what this limit ever admits."
	case code == engine.CodeBanned && u.BannedFor > 0:
		return "Its calls during the ban do not prolong it."
	case code == engine.CodeBanned && l.Ban.For > 0:
		return viewOf(u.Kind).whyFull(u, cost) + " This call would start a ban of " + l.Ban.For.String() + "."
	case u.Waiting > 0:
		return "It has used " + show.Used(u) + ", and any room goes first to the " + show.Plural(u.Waiting, "call") + " in its queue."
	}
	return viewOf(u.Kind).whyFull(u, cost)
}

// onlyReports is true of a shadow limit, unless it blocks the key.
func onlyReports(v engine.Verdict) bool { return v.Shadow && !v.Blocked }

func (e *explain) nextPass(f frame, width int) []draw.Line {
	if e.answer.RetryAfter == 0 {
		return draw.Warn.Wrap("Waiting will not help.", width)
	}
	// Where leases are held, a caller's retry_after is only advice: what counts is their end.
	var wait, leasesEnd engine.Duration
	leaseIsAwaited := false
	for _, v := range e.answer.Limits {
		if v.Denial == nil || onlyReports(v) {
			continue
		}
		if v.Kind.Leases() && v.Denial.Code == engine.Code(v.Kind) {
			leasesEnd = max(leasesEnd, v.OpensIn)
			leaseIsAwaited = leaseIsAwaited || v.Waiting > 0
		} else {
			wait = max(wait, v.Denial.RetryAfter)
		}
	}
	if leaseIsAwaited {
		return draw.Warn.Wrap("Passes again once the queue is empty and a lease has ended.", width)
	}
	if leasesEnd > wait {
		text := "Passes again once a lease is released, or expires in " + countdown(leasesEnd)
		if wait > 0 {
			text += ", and not within " + countdown(wait)
		}
		return draw.Warn.Wrap(text+".", width)
	}
	const tenth = 100 * engine.Millisecond
	left := show.Wait(wait)
	if wait < engine.Minute {
		left = (engine.Duration(wait.In(tenth)) * tenth).String()
	}
	return draw.Warn.Wrap("Passes again at "+f.timeAfter(wait)+", in "+left+".", width)
}
