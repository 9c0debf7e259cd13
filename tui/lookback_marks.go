package tui

import (
	"slices"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A markKind is a sort of event that the charts point out.
type markKind struct {
	glyph rune
	tone  draw.Tone
	name  string
}

var (
	editMark  = markKind{'◆', draw.Warn, "edit"}
	trialMark = markKind{'◇', draw.Special, "trial"}
	startMark = markKind{'▲', draw.Cool, "start"}
)

func (k markKind) symbol() draw.Line { return k.tone.Repeat(k.glyph, 1) }

type mark struct {
	markKind
	text string
}

// marksIn returns what happened in one bar's time: changes, newest first, and then starts.
func (b *lookBack) marksIn(s stretch) (marks []mark) {
	limit := b.series.answered.Limit
	for _, c := range b.edits.answer {
		// The first change is the load that comes with the first start.
		if s.holds(c.Time) && c.ID > 1 && (limit == "" || c.Limit == limit || slices.Contains(c.Changed, limit)) {
			marks = append(marks, markOf(c))
		}
	}
	switch point, _ := b.pointAt(s.since); {
	case point.Starts == 1:
		marks = append(marks, mark{startMark, "sluice started"})
	case point.Starts > 1:
		marks = append(marks, mark{startMark, "sluice started " + show.Plural(point.Starts, "time")})
	}
	return marks
}

func markOf(c admin.Change) mark {
	when := clock(c.Time) + " "
	text := c.Summary + prefixed(", by ", c.By) + prefixed(": ", c.Reason)
	switch c.Kind {
	case admin.ChangeTrialEnd:
		return mark{trialMark, when + "trial over, " + c.Summary}
	case admin.ChangeTrial:
		return mark{trialMark, when + text}
	}
	return mark{editMark, when + text}
}
