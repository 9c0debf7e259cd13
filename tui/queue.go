package tui

import (
	"cmp"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// hasQueue stays true once calls have waited, so that the layout holds still while lines come and go.
func hasQueue(l admin.LimitStatus) bool { return l.Wait > 0 || l.Waiting > 0 || l.Waits.Calls() > 0 }

// drawQueueBox shows who waits for the selected key of a limit.
func drawQueueBox(f frame, l admin.LimitStatus, u engine.Usage, width, height int) []draw.Line {
	box := draw.Box{Title: draw.Strong.Text(f.ofThisNode("Queue"))}
	if waits := l.Waits; waits.Calls() > 0 {
		brief := draw.Muted.Text("waits average " + show.Wait(waits.Mean()))
		box.Foot = draw.First(width-6, draw.Muted.Text(show.Waits(waits)), brief)
	}
	if u.Waiting == 0 {
		return emptyBox(box, width, height, "", "Nobody waits for this key.")
	}
	box.Title = draw.Words(box.Title, draw.Muted.Text("of "+keyName(u.Key)))
	box.Aside = draw.Warn.Text(show.Count(u.Waiting) + " waiting")
	return box.Around(drawQueue(u, width-2, height-2), width, height)
}

// drawQueue returns a heading and the first waiters, in at most height rows.
func drawQueue(u engine.Usage, width, height int) []draw.Line {
	shown := u.Queued[:min(len(u.Queued), max(height-1, 0))]
	if int64(len(shown)) < u.Waiting && len(shown) > 1 {
		shown = shown[:len(shown)-1]
	}
	name := func(q engine.Queued) draw.Line { return draw.Plain.Text(show.Waiter(q, u.Key)) }
	needsWidth := len("needs")
	if u.Unit == engine.CountsCalls {
		needsWidth = 0
	}
	table := draw.NewTable(width,
		draw.Column{Title: "#", Width: len(show.Count(int64(len(shown)))), Right: true},
		draw.Column{Title: "waiting", Width: 7, Grow: 1, Peers: linesOf(shown, name)},
		draw.Column{Title: "needs", Width: needsWidth, Right: true},
		draw.Column{Title: "for", Width: 6, Right: true},
		draw.Column{Title: "gives up in", Width: 12, Right: true, Needs: 44},
	)
	lines := []draw.Line{table.Head()}
	for i, q := range shown {
		lines = append(lines, table.Row(false, draw.Muted.Textf("%d", i+1), name(q), draw.Plain.Text(show.Count(q.Needs)),
			draw.Warn.Text(cmp.Or(countdown(q.Waited), "0s")), draw.Muted.Text(countdown(q.GivesUpIn))))
	}
	if more := u.Waiting - int64(len(shown)); more > 0 && len(lines) < height {
		lines = append(lines, table.Row(false, nil, draw.Muted.Text("and "+show.Count(more)+" more"), nil, nil, nil))
	}
	return lines
}
