package tui

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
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

func (e *explain) drawRecent(f frame, width, height int) []draw.Line {
	box := draw.Box{Title: draw.Strong.Text(f.ofThisNode("Recent decisions")), Aside: e.feed.note(), FootAside: hint(keyPast.label, "its past")}
	bursts := slices.Clone(e.feed.bursts)
	for _, b := range e.past.record.answer.bursts {
		// The record on disk has the recent calls too, with coarser times.
		if n := len(e.feed.bursts); n == 0 || b.Time.Before(e.feed.bursts[n-1].Time.Truncate(time.Second)) {
			bursts = append(bursts, b)
		}
	}
	if len(bursts) == 0 {
		return emptyBox(box, width, height, "", e.past.whyNone(f))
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
		return draw.Plain.Text(without(b.Attrs, func(a engine.Attr) bool { return e.subject.Attrs.Get(a.Name) == a.Value }).String())
	}
	whenWidth := widest(0, linesOf(bursts, when))
	adviceWidth := widest(12, linesOf(bursts, burst.advice))
	table := draw.NewTable(width, draw.Column{Width: whenWidth, Right: true}, draw.Column{Width: 7},
		draw.Column{Width: timesWidth(bursts), Right: true}, draw.Column{Width: adviceWidth}, draw.Column{Width: 1, Grow: 1})
	return func(b burst, selected bool) draw.Line {
		return table.Row(selected, when(b), b.label(), b.times(), b.advice(), draw.Facts(draw.Muted.Text(b.limit), b.costs(), others(b)))
	}
}
