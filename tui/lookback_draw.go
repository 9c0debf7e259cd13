package tui

import (
	"cmp"
	"time"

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

func keyHint(k *key, text string) draw.Line {
	return draw.Words(draw.Accent.Text(k.label), draw.Muted.Text(text))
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
	at := keyHint(keyCursor, "look back")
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
		return draw.Bad.Text("The record cannot be read: " + err.Error())
	}
	var notes []draw.Line
	if at := b.atCursor(f); b.hasCursor() {
		if point, found := b.pointAt(at.since); found && point.Missing != "" {
			notes = append(notes, draw.Warn.Text(missingText(point)))
		}
		for _, m := range b.marksIn(at) {
			notes = append(notes, draw.Words(m.symbol(), draw.Plain.Text(m.text)))
		}
	}
	if notes == nil {
		return draw.Spread(f.width-2, legend(), draw.Join(draw.Space(2), keyHint(keyLeap, "leap"), keyHint(keyGoTo, "go to a time")))
	}
	line := draw.Join(draw.Space(2), notes...)
	if len(notes) > 1 && line.Width() > f.width-2 {
		return draw.Words(draw.Muted.Textf("%d events:", len(notes)), line).Clip(f.width - 2)
	}
	return line.Clip(f.width - 2)
}

func missingText(p admin.Point) string {
	if p.Recorded == 0 {
		return "No record: " + causeText(p.Missing) + "."
	}
	return "Only " + show.Wait(p.Recorded) + " is on record: " + causeText(p.Missing) + "."
}

func causeText(cause admin.GapCause) string {
	return cmp.Or(map[admin.GapCause]string{
		admin.GapStopped:   "nothing was recording",
		admin.GapFailing:   "the store was failing",
		admin.GapExpired:   "it is older than the record keeps",
		admin.GapDropped:   "it gave way to newer calls",
		admin.GapBehind:    "calls came too fast",
		admin.GapUnwritten: "it could not be written",
		admin.GapDamaged:   "the record is damaged",
	}[cause], string(cause))
}

// stretchText writes "yesterday 14:00–14:45".
func stretchText(s stretch, now time.Time) string {
	layout := "15:04"
	if s.length() < time.Minute {
		layout = time.TimeOnly
	}
	until := s.until.Local().Format(layout)
	if s.until.After(now) {
		until = "now"
	}
	return dayText(s.since, now) + " " + s.since.Local().Format(layout) + "–" + until
}

func dayText(t, now time.Time) string {
	switch t.Local().Format(time.DateOnly) {
	case now.Local().Format(time.DateOnly):
		return "today"
	case now.Local().AddDate(0, 0, -1).Format(time.DateOnly):
		return "yesterday"
	}
	return t.Local().Format("Mon 2 Jan")
}
