package tui

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// history lists the changes, newest first, with the diff of the selected one.
type history struct {
	changes list[admin.Change]
	search  string
	// wanted is how many changes to read. It grows as the selection nears the end.
	wanted int
	// read are the changes that came back when asked were asked for.
	read  []admin.Change
	asked int
	// seeksOldest is set from a jump to the end until all changes have been read.
	seeksOldest bool
	// scrolled is how far the diff of the change scrolledID has been scrolled.
	scrolled   int
	scrolledID int64
}

const historyStep = 50

func newHistory() *history {
	return &history{wanted: historyStep, changes: list[admin.Change]{id: func(c admin.Change) string { return strconv.FormatInt(c.ID, 10) }}}
}

// enter starts each visit at the newest change.
func (h *history) enter() { h.changes.rewind() }

func (h *history) load(f frame) query {
	if h.changes.loaded && h.changes.at+f.height >= h.changes.total {
		h.wanted = min(max(h.wanted, h.changes.total+historyStep), engine.MaxPage)
	}
	q := admin.HistoryQuery{Count: h.wanted}
	search := h.search
	if search != "" {
		q.Count = engine.MaxPage
	}
	known := h.read
	if q.Count != h.asked {
		known = nil
	}
	return func(ctx context.Context, service admin.Service) (func(), error) {
		read, err := readHistory(ctx, service, q, known)
		changes := without(read, func(c admin.Change) bool {
			return !passesFilter(strings.Join([]string{string(c.Kind), c.By, c.Summary, c.Reason, strings.Join(c.Changed, " ")}, " "), search)
		})
		return func() {
			h.read = read
			h.asked = q.Count
			h.changes.showAll(changes)
			if h.seeksOldest && q.Count == engine.MaxPage {
				h.seeksOldest = false
				h.changes.move(toTheEnd, h.rowsInView(f))
			} else if h.changes.index() < 0 && len(changes) > 0 {
				h.changes.choose(0)
			}
		}, err
	}
}

// readHistory spares a long history from being read at each poll: no entry changes without a new one on top.
func readHistory(ctx context.Context, service admin.Service, q admin.HistoryQuery, known []admin.Change) ([]admin.Change, error) {
	if len(known) > 0 {
		newest, err := service.History(ctx, admin.HistoryQuery{Count: 1})
		if err != nil || len(newest) == 1 && newest[0].ID == known[0].ID && newest[0].Time.Equal(known[0].Time) {
			return known, err
		}
	}
	return service.History(ctx, q)
}

// heights returns those of the two boxes.
func (h *history) heights(f frame) (int, int) {
	top := min(max(h.changes.total+3, 6), f.height/2)
	return top, f.height - top
}

func (h *history) rowsInView(f frame) int {
	top, _ := h.heights(f)
	return top - 3
}

func (h *history) move(f frame, rows int) {
	h.seeksOldest = rows == toTheEnd
	if h.seeksOldest {
		h.wanted = engine.MaxPage
	}
	if h.changes.move(rows, h.rowsInView(f)) || h.seeksOldest {
		f.refresh()
	}
}

func (h *history) bindings(f frame) []binding {
	_, bottom := h.heights(f)
	bindings := append(moves(h.rowsInView(f), func(rows int) { h.move(f, rows) }), filterBindings(f, &h.search)...)
	c, ok := h.changes.selection()
	if !ok {
		return bindings
	}
	if hidden := len(changeDetail(c, f.width-4)) - (bottom - 2); hidden > 0 {
		bindings = append(bindings, keyScroll.takes(func(press string) {
			h.scrolled = min(max(h.scrolledIn(c)+direction(press)*max(bottom/2, 1), 0), hidden)
			h.scrolledID = c.ID
		}))
	}
	bindings = append(bindings, keyUndo.does(func() { askToUndo(f, c) }).unless(!c.Undoable, whyNotUndoable(f, c)))
	return append(bindings, keyCopy.does(func() {
		var text strings.Builder
		for _, line := range append([]draw.Line{draw.Plain.Text(c.Summary)}, diffLines(c.Diff)...) {
			text.WriteString(line.String() + "\n")
		}
		f.copy(text.String())
	}))
}

func (h *history) scrolledIn(c admin.Change) int {
	if c.ID != h.scrolledID {
		return 0
	}
	return h.scrolled
}

func (h *history) draw(f frame) []draw.Line {
	top, bottom := h.heights(f)
	box := draw.Box{Title: draw.Strong.Text("History"), Foot: filterMark(h.search), Focused: true}
	c, ok := h.changes.selection()
	switch {
	case !ok && h.search != "":
		return emptyBox(box, f.width, f.height, "No change matches.", howToClearFilter)
	case !ok:
		return emptyBox(box, f.width, f.height, "", "Edits, overrides and resets appear here, with who made them and why.")
	}
	detail := changeDetail(c, f.width-4)
	return append(box.Around(h.drawChanges(f, f.width-2, top-2), f.width, top),
		draw.Box{Title: draw.Strong.Textf("Change %d", c.ID), Aside: figure("revision", show.Count(c.Revision))}.
			Around(draw.Indent(detail[min(h.scrolledIn(c), len(detail)):], 1), f.width, bottom)...)
}

func (h *history) drawChanges(f frame, width, height int) []draw.Line {
	whenWidth, whoWidth := 4, 3
	for _, c := range h.changes.items {
		whenWidth = max(whenWidth, len(moment(c.Time, f.asOf)))
		whoWidth = max(whoWidth, min(draw.Plain.Text(c.By).Width(), width/5))
	}
	table := draw.NewTable(width,
		draw.Column{Title: "#", Width: len(strconv.FormatInt(h.changes.items[0].ID, 10)), Right: true}, draw.Column{Title: "when", Width: whenWidth},
		draw.Column{Title: "who", Width: whoWidth}, draw.Column{Title: "what", Width: 9, Needs: 90},
		draw.Column{Title: "change", Width: 20, Grow: 2}, draw.Column{Title: "why", Width: 3, Grow: 1, Needs: 110}, draw.Column{Width: 8, Right: true},
	)
	return h.changes.headedRows(table, height, func(c admin.Change, selected bool) draw.Line {
		summary := draw.Plain.Text(c.Summary)
		mark := draw.Line(nil)
		switch {
		case c.Undone:
			summary = summary.In(draw.Muted)
			mark = draw.Muted.Text("undone")
		case selected && c.Undoable && !f.status.ReadOnly:
			mark = hint("u", "undoes")
		}
		return table.Row(selected, draw.Muted.Textf("%d", c.ID), draw.Muted.Text(moment(c.Time, f.asOf)), draw.Plain.Text(c.By),
			draw.Cool.Text(strings.ReplaceAll(string(c.Kind), "_", " ")), summary, draw.Muted.Text(c.Reason), mark)
	})
}

func changeDetail(c admin.Change, width int) []draw.Line {
	lines := append(draw.Strong.Wrap(show.Text(c.Summary), width), draw.Muted.Wrap(show.Text(byWhom(c)), width)...)
	for _, warning := range c.Warnings {
		lines = append(lines, draw.Warn.Wrap(warning, width)...)
	}
	return slices.Concat(lines, []draw.Line{nil}, diffLines(c.Diff))
}

// byWhom says who made a change, when and why.
func byWhom(c admin.Change) string {
	return "Made" + prefixed(" by ", c.By) + " on " + c.Time.Local().Format("2 Jan 2006 at 15:04:05") + prefixed(": ", c.Reason)
}
