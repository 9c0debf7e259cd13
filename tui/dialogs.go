package tui

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

// floating puts a box in the middle of the screen, and fades what is behind it.
func floating(f frame, under []draw.Line, box draw.Box, body []draw.Line, width int) []draw.Line {
	box.Focused = true
	lines := box.Around(body, width, min(len(body)+2, f.height))
	return draw.Over(draw.Fade(under, draw.Faint), lines, (f.width-width)/2, (f.height-len(lines))/2)
}

// A question goes ahead on y, and on no other key.
type question struct {
	title, text string
	detail      []draw.Line
	command     command
	yes         func()
	// back is the dialog to return to, if the answer is no.
	back dialog
}

// during keeps the question open while a job runs, so that it takes the keys that
// are typed ahead. The job finishes only if the question has not been answered.
func (q *question) during(f frame, j job) {
	f.prompt(q)
	f.start(func(ctx context.Context, service admin.Service) func() {
		finish := j(ctx, service)
		return func() {
			if f.dismiss(q) {
				f.prompt(q.back)
				finish()
			}
		}
	})
}

func (q *question) bindings(f frame) []binding {
	return []binding{
		keyYes.does(func() { f.dismiss(q); q.yes() }),
		keyCancel.does(func() { f.prompt(q.back) }).called("or any other key cancels"),
	}
}

func (q *question) typed(f frame, _ tea.Msg) { f.prompt(q.back) }

func (q *question) drawOver(f frame, under []draw.Line) []draw.Line {
	width := min(f.width, 76)
	body := append([]draw.Line{nil}, atMost(draw.Plain.Wrap(q.text, width-6), max(f.height-6, 1))...)
	for _, part := range [][]draw.Line{atMost(q.detail, f.height-len(body)-8), commandLines(q.command, width-6)} {
		if len(part) > 0 {
			body = slices.Concat(body, []draw.Line{nil}, part)
		}
	}
	box := draw.Box{Title: draw.Warn.Text(q.title), FootAside: hint("y", "yes, any other key no")}
	return floating(f, under, box, draw.Indent(append(body, nil), 2), width)
}
