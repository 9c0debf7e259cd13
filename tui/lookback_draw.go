package tui

import (
	"cmp"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// heights returns those of the charts and of the caption under them.
func (b *lookBack) heights(f frame) (charts, caption int) {
	switch {
	case f.height < 14 && b.inUse():
		return 0, 2
	case f.height < 14:
		return 0, 0
	case b.inUse():
		return min(f.height/4+1, 14), 2
	case f.height >= 28:
		caption = 1
	}
	return min(max(f.height/5, 4), 12), caption
}

func (b *lookBack) height(f frame) int {
	charts, caption := b.heights(f)
	return charts + caption
}

// draw returns the charts and their caption. The first of the hints that fits stands beside the cursor's time.
func (b *lookBack) draw(f frame, hints ...draw.Line) []draw.Line {
	charts, caption := b.heights(f)
	lines := []draw.Line{draw.Spread(f.width-2, b.drawSpans(f), legend())}
	if b.inUse() {
		lines = []draw.Line{draw.Spread(f.width-2, b.drawSpans(f), draw.First(f.width-3-b.drawSpans(f).Width(), append(hints, nil)...)), b.drawNotes(f)}
	}
	return append(b.drawCharts(f, charts), draw.Indent(lines[:caption], 1)...)
}

// drawSpans shows the range, and the moment that is on the screen.
func (b *lookBack) drawSpans(f frame) draw.Line {
	line := draw.Accent.Text("t ")
	for _, span := range spans {
		tone := draw.Muted
		if span == b.span {
			tone = draw.Badge
		}
		line = draw.Cat(line, tone.Text(" "+engine.Duration(span).String()+" "))
	}
	at := hint(keyCursor.label, "look back")
	if b.hasCursor() {
		at = draw.Notice.Text(" " + stretchText(b.atCursor(f), b.now(f)) + " ")
	}
	return draw.Join(draw.Space(2), line, at)
}

func legend() draw.Line {
	var entries []draw.Line
	for _, kind := range []markKind{editMark, trialMark, startMark, {draw.GapGlyph, draw.Faint, "no record"}} {
		entries = append(entries, draw.Words(kind.symbol(), draw.Muted.Text(kind.name)))
	}
	return draw.Join(draw.Space(2), entries...)
}

// drawNotes tells what the marks and gaps under the cursor stand for.
func (b *lookBack) drawNotes(f frame) draw.Line {
	if err := cmp.Or(b.series.err, b.edits.err); err != nil {
		return draw.Bad.Text(recordFailure(err))
	}
	var notes []draw.Line
	if at := b.atCursor(f); b.hasCursor() {
		if point, found := b.pointAt(at.since); found && point.Missing != "" {
			notes = append(notes, draw.Warn.Text(missingText(point, b.series.answer.Step)))
		}
		for _, m := range b.marksIn(at) {
			notes = append(notes, draw.Words(m.symbol(), draw.Plain.Text(m.text)))
		}
	}
	if notes == nil {
		return draw.Spread(f.width-2, legend(), draw.Join(draw.Space(2), hint(keyLeap.label, "leap"), hint(keyGoTo.label, "go to a time")))
	}
	line := draw.Join(draw.Space(2), notes...)
	if len(notes) > 1 && line.Width() > f.width-2 {
		return draw.Words(draw.Muted.Textf("%d events:", len(notes)), line).Clip(f.width - 2)
	}
	return line.Clip(f.width - 2)
}

func missingText(p admin.Point, step engine.Duration) string {
	cause := show.GapCauseInBrief(p.Missing) + "."
	switch recorded := show.Wait(p.Recorded); {
	case p.Recorded == 0:
		return "No record: " + cause
	case recorded == show.Wait(step): // rounded up
		return "A moment is not on record: " + cause
	default:
		return "Only " + recorded + " is on record: " + cause
	}
}
