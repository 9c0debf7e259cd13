package tui

import (
	tea "charm.land/bubbletea/v2"

	"github.com/sluice/sluice/tui/internal/draw"
)

// help lists the keys that worked when it was opened.
type help struct {
	keys []binding
	top  int
}

func (h *help) lines(width int) []draw.Line {
	table := draw.NewTable(width, draw.Column{Width: 13, Right: true}, draw.Column{Width: 1, Grow: 1})
	var looks, changes []draw.Line
	for _, b := range h.keys {
		label := draw.Accent.Text(b.label)
		text := draw.Plain.Text(b.help)
		section := &looks
		if b.changes {
			label = draw.Warn.Text("! " + b.label)
			section = &changes
		}
		if b.disabled != "" {
			label = label.In(draw.Muted)
			text = draw.Muted.Text(b.help + ". " + b.disabled)
		}
		*section = append(*section, table.Row(false, label, text))
	}
	return append(looks, changes...)
}

// scrolled returns the first line in view after a move. The screen may have another size by now.
func (h *help) scrolled(f frame, rows int) int {
	last := max(len(h.keys)-max(f.height-2, 1), 0)
	return min(max(min(h.top, last)+rows, 0), last)
}

func (h *help) bindings(f frame) []binding {
	return append(moves(f.height-2, func(rows int) { h.top = h.scrolled(f, rows) }),
		keyCancel.does(func() { f.dismiss(h) }).called("close"))
}

func (h *help) typed(f frame, _ tea.Msg) { f.dismiss(h) }

func (h *help) drawOver(f frame, under []draw.Line) []draw.Line {
	width := min(f.width, 80)
	box := draw.Box{Title: draw.Strong.Text("Keys"), Foot: draw.Words(draw.Special.Text("*"), draw.Muted.Text("after a key: it has an override"))}
	if !f.status.ReadOnly {
		box.Aside = draw.Words(draw.Warn.Text("!"), draw.Muted.Text("changes the limiter, and asks first"))
	}
	lines := h.lines(width - 2)[h.scrolled(f, 0):]
	if len(lines) > f.height-2 {
		box.FootAside = hint("↓", "more")
	}
	return floating(f, under, box, lines, width)
}
