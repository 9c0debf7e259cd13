package tui

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// leasesExplained is how many of a key's leases are in view at once.
const leasesExplained = 4

func (e *explain) draw(f frame) []draw.Line {
	if e.past.open {
		return e.drawPast(f)
	}
	if e.call == nil {
		return emptyState(f.width, f.height, "", "Loading…")
	}
	verdict := draw.Indent(e.drawVerdict(f, f.width-4), 1)
	lines := draw.Box{Title: e.name().ClipAmong(f.width-4, nil)}.Around(verdict, f.width, len(verdict)+2)
	room := f.height - len(lines)
	limits := e.drawLimits(f, f.width, room-min(room/3, 4))
	if f.width >= 150 && len(limits) > room/2 {
		left := f.width * 3 / 5
		return append(lines, draw.Beside(draw.Block(e.drawLimits(f, left, room), left, room), e.drawRecent(f, f.width-left, room))...)
	}
	return slices.Concat(lines, limits, e.drawRecent(f, f.width, room-len(limits)))
}

func (e *explain) name() draw.Line {
	return draw.Words(draw.Muted.Text(e.subject.Policy), draw.Strong.Text(selectionName(e.subject.Attrs, e.subject.like)))
}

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
	text := "For a call that costs " + costsText(e.call.Cost, e.call.Costs)
	if len(added) > 0 {
		text += ", with " + show.List(added)
	}
	lines := atMost(draw.Muted.Wrap(text, width), 3)
	hint := draw.Words(draw.Accent.Text(keyAsk.label), draw.Muted.Text("changes the call"))
	if last := len(lines) - 1; last >= 0 && draw.Facts(lines[last], hint).Width() <= width {
		lines[last] = draw.Facts(lines[last], hint)
		return lines
	}
	return append(lines, hint)
}

// cause says in figures why the limit that the decision names denies.
func (e *explain) cause(f frame) string {
	i := slices.IndexFunc(e.answer.Limits, func(v engine.Verdict) bool { return v.Limit == e.answer.Limit })
	if i < 0 {
		return ""
	}
	u := e.answer.Limits[i].Usage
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

func (e *explain) drawRecent(f frame, width, height int) []draw.Line {
	box := draw.Box{Title: draw.Strong.Text(f.ofThisNode("Recent decisions")), Aside: e.feed.note(), FootAside: keyHint(keyPast, "its past")}
	bursts := slices.Clone(e.feed.bursts)
	for _, b := range e.past.record.answer.bursts {
		// The record on disk has the recent calls too, with coarser times.
		if n := len(e.feed.bursts); n == 0 || b.Time.Before(e.feed.bursts[n-1].Time.Truncate(time.Second)) {
			bursts = append(bursts, b)
		}
	}
	if len(bursts) == 0 {
		return box.Around(emptyState(width-2, height-2, "", e.past.whyNone(f)), width, height)
	}
	bursts = bursts[:min(len(bursts), max(height-2, 0))]
	row := e.callRows(f, bursts, width-2)
	return box.Around(linesOf(bursts, func(b burst) draw.Line { return row(b, false) }), width, height)
}

// callRows returns the way to draw each of the key's calls that are in view.
func (e *explain) callRows(f frame, bursts []burst, width int) func(b burst, selected bool) draw.Line {
	when := func(b burst) draw.Line {
		return draw.Muted.Text(strings.TrimPrefix(dayText(b.Time, f.past.now(f))+" "+clock(b.Time), "today "))
	}
	others := func(b burst) draw.Line {
		return draw.Plain.Text(slices.DeleteFunc(slices.Clone(b.Attrs), func(a engine.Attr) bool { return e.subject.Attrs.Get(a.Name) == a.Value }).String())
	}
	whenWidth, adviceWidth := 0, 12
	for _, b := range bursts {
		whenWidth = max(whenWidth, when(b).Width())
		adviceWidth = max(adviceWidth, b.advice().Width())
	}
	table := draw.NewTable(width, draw.Column{Width: whenWidth, Right: true}, draw.Column{Width: 7},
		draw.Column{Width: timesWidth(bursts), Right: true}, draw.Column{Width: adviceWidth}, draw.Column{Width: 1, Grow: 1})
	return func(b burst, selected bool) draw.Line {
		return table.Row(selected, when(b), b.label(), b.times(), b.advice(), draw.Facts(draw.Muted.Text(b.limit), b.costs(), others(b)))
	}
}
