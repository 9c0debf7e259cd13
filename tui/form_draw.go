package tui

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/tui/internal/draw"
)

func (fm *form) drawOver(f frame, under []draw.Line) []draw.Line {
	const fieldsWidth, sideBySide, previewHeight = 46, 70, 24
	width := min(f.width, 76)
	if fm.preview != nil {
		width = min(f.width, 112)
	}
	inner := width - 2
	// The foot keeps its height as short messages come and go, so the fields hold still.
	foot := []draw.Line{draw.Faint.Repeat('─', inner)}
	for _, part := range [][]draw.Line{fm.message(inner - 2), commandLines(fm.planned.command, inner-2)} {
		part = atMost(part, 4)
		foot = append(foot, draw.Indent(draw.Block(part, inner-2, max(len(part), 2)), 1)...)
	}
	var head []draw.Line
	if fm.notice != "" {
		head = draw.Indent(draw.Warn.Wrap(fm.notice, inner-2), 1)
	}
	room := max(f.height-2-len(head)-len(foot), 1)
	var body []draw.Line
	switch {
	case fm.preview == nil:
		body = fm.drawFields(inner, room)
	case inner < sideBySide:
		body = fm.drawFields(inner, max(room-5, 1))
		body = append(body, draw.Indent(draw.Block(fm.preview.draw(f, inner-2, 5), inner-2, min(room-len(body), 5)), 1)...)
	default:
		height := min(room, max(len(fm.shown())+1, previewHeight))
		left := min(fieldsWidth, inner*4/9)
		rule := slices.Repeat([]draw.Line{draw.Faint.Text(" │ ")}, height)
		body = draw.Beside(draw.Block(fm.drawFields(left, height), left, height), rule, fm.preview.draw(f, inner-left-4, height))
	}
	return floating(f, under, draw.Box{Title: fm.title}, slices.Concat(head, body, foot), width)
}

func (fm *form) drawFields(width, height int) []draw.Line {
	shown := fm.shown()
	labelWidth := 0
	for _, fd := range shown {
		labelWidth = min(max(labelWidth, draw.Plain.Text(fd.label).Width()), width/2)
	}
	rows := height
	if height > 2 && (len(shown) > height || len(fm.unused()) > 0) {
		rows-- // for a word on the fields that are out of sight
	}
	first := max(slices.Index(shown, fm.focus)-rows+1, 0)
	end := min(first+rows, len(shown))
	var lines []draw.Line
	for _, fd := range shown[first:end] {
		label := draw.Muted.Text(fd.label)
		mark := draw.Space(1)
		if fd == fm.culprit() {
			label = label.In(draw.Bad)
			mark = draw.Bad.Text("!")
		}
		focused := fd == fm.focus
		lines = append(lines, draw.Marked(focused, draw.Cat(label.Fit(labelWidth), mark, draw.Space(1), fd.draw(width-labelWidth-3, focused)), width))
	}
	if note := fm.outOfSight(shown[end:]); note != nil && rows < height {
		lines = append(lines, draw.Marked(false, note, width))
	}
	return lines
}

// outOfSight names the fields below the last in view, or else those that are folded away.
func (fm *form) outOfSight(below []*field) draw.Line {
	press := "↓"
	if len(below) == 0 && !fm.unfolded {
		press = keyFold.label
		below = fm.unused()
	}
	if len(below) == 0 {
		return nil
	}
	var names []string
	for _, fd := range below {
		names = append(names, fd.label)
	}
	return hint(press, strings.Join(names, ", "))
}

func (fm *form) message(width int) []draw.Line {
	switch {
	case fm.busy:
		return draw.Warn.Wrap("Applying…", width)
	case fm.failure != "":
		return draw.Bad.Wrap(fm.failure, width)
	case fm.planned.askFirst != "":
		return draw.Warn.Wrap(fm.planned.askFirst, width)
	}
	about := draw.Muted.Wrap(fm.focus.about, width)
	if lacking, ok := errors.AsType[incomplete](fm.planned.err); ok {
		return append(about, draw.Muted.Wrap(lacking.Error(), width)...)
	}
	if fm.planned.err != nil {
		return draw.Bad.Wrap(fm.planned.err.Error(), width)
	}
	return about
}
