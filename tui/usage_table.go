package tui

import (
	"cmp"
	"math"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A detail is how much a row says about its key. Each adds to the one before.
type detail int

const (
	terse detail = iota
	withDates
	withSize
	withStateFigure
	withUnit
	withEverything
)

// The parts of a row, other than its picture.
const (
	keyCell = iota
	tierCell
	usedCell
	sizeCell
	stateCell
	runsOutCell
	timeCell
	ruleCell
	cellCount
)

// A usageTable lays out the keys of one limit. Its columns only ever widen, so
// that the pictures hold still while keys come and go.
type usageTable struct {
	widths [withEverything + 1][cellCount]int
	// keys are those that a shortened key must be told from.
	keys []draw.Line
}

// fit makes room for a key.
func (t *usageTable) fit(u engine.Usage, now time.Time) {
	for d := range t.widths {
		widths := &t.widths[d]
		for i, cell := range usageCells(u, detail(d), now) {
			widths[i] = max(widths[i], cell.Width())
		}
		widths[timeCell] = max(widths[timeCell], len("59s"))
		if viewOf(u.Kind).showsCount {
			widths[usedCell] = max(widths[usedCell], len(show.Count(u.Size)))
			widths[stateCell] = max(widths[stateCell], len("FULL"))
		}
	}
}

func usageCells(u engine.Usage, d detail, now time.Time) (cells [cellCount]draw.Line) {
	cells[keyCell] = keyText(u, math.MaxInt, nil)
	cells[tierCell] = draw.Cool.Text(u.Tier)
	if d < withSize {
		cells[tierCell] = cells[tierCell].Cut(0, 3)
	}
	if viewOf(u.Kind).showsCount {
		cells[usedCell] = draw.Plain.Text(show.Count(u.Used))
		cells[sizeCell] = sizeText(u, d)
	}
	word, figure := keyState(u)
	cells[stateCell] = word
	if d >= withStateFigure {
		cells[stateCell] = draw.Words(word, figure)
	}
	cells[runsOutCell] = runsOutText(u, d)
	cells[timeCell] = timeText(u, d, now)
	if d == withEverything && u.Overridden && !u.Blocked && !u.Exempt {
		cells[ruleCell] = draw.Special.Text("*" + show.Rule(u.Kind, u.Numbers))
	}
	return cells
}

// keyText never gives up the mark of an override to fit.
func keyText(u engine.Usage, width int, peers []draw.Line) draw.Line {
	var mark draw.Line
	if u.Overridden {
		mark = draw.Special.Text("*")
	}
	return draw.Cat(keyValues(u.Key).ClipAmong(width-mark.Width(), peers), mark)
}

func sizeText(u engine.Usage, d detail) draw.Line {
	switch {
	case d < withSize:
		return nil
	case d < withUnit:
		return draw.Muted.Text("/" + show.Count(u.Size))
	}
	return draw.Muted.Text("/" + show.Amount(u.Size, show.Unit(u.Kind, u.Unit)))
}

func timeText(u engine.Usage, d detail, now time.Time) draw.Line {
	view := viewOf(u.Kind)
	left := countdown(view.time(u))
	switch {
	case isBanned(u) && d < withStateFigure:
		return pressureTone(u).Text(countdown(u.BannedFor))
	case d < withDates || view.date == nil || view.date(u, now) == "":
		return draw.Muted.Text(left)
	case d < withEverything:
		return draw.Muted.Text(view.date(u, now))
	}
	return draw.Muted.Text(view.date(u, now) + ", in " + left)
}

// columns has the picture third, and a key's use and its size in one.
func (t *usageTable) columns(l engine.Limit, d detail, width int, headed bool) []draw.Column {
	w := t.widths[d]
	columns := []draw.Column{
		{Title: perNames(l.Per), Width: max(min(w[keyCell], width*2/5), 1)},
		{Title: l.Tier, Width: min(w[tierCell], 12)},
		{Width: 1, Grow: 1},
		{Title: cmp.Or(show.Unit(l.Kind, l.Unit()), "used"), Width: w[usedCell] + w[sizeCell], Right: true},
		{Width: w[stateCell]},
		{Title: "at this pace", Width: w[runsOutCell]},
		{Title: viewOf(l.Kind).timeTitle, Width: w[timeCell], Right: true},
		{Width: w[ruleCell]},
	}
	for i, c := range columns {
		if headed && c.Width > 0 {
			columns[i].Width = max(c.Width, min(draw.Plain.Text(c.Title).Width(), width/5))
		}
	}
	return columns
}

const pictureColumn = 2

// choose returns the most detailed table that leaves room for a picture.
func (t *usageTable) choose(l engine.Limit, width int, headed bool) (detail, []draw.Column) {
	for d := withEverything; d > terse; d-- {
		least := max(width/8, 7)
		if d == withEverything {
			least = width / 4
		}
		if draw.NewTable(width, t.columns(l, d, width, headed)...).Width(pictureColumn) >= least {
			return d, t.columns(l, d, width, headed)
		}
	}
	// With no detail left to give up, the key yields.
	const smallestPicture = 3
	columns := t.columns(l, terse, width, headed)
	room := draw.NewTable(width, append([]draw.Column{{Width: 1}}, columns[1:]...)...).Width(pictureColumn)
	columns[0].Width = max(min(columns[0].Width, room+1-smallestPicture), 1)
	return terse, columns
}

// layout returns the heading, and the way to draw each key under it.
func (t *usageTable) layout(l engine.Limit, width int, headed bool, now time.Time) (draw.Line, func(engine.Usage, bool) draw.Line) {
	view := viewOf(l.Kind)
	d, columns := t.choose(l, width, headed)
	titles := linesOf(columns, func(c draw.Column) draw.Line { return draw.Muted.Text(c.Title) })
	table := draw.NewTable(width, columns...)
	titles[pictureColumn] = view.axis(table.Width(pictureColumn))
	return table.Row(false, titles...), func(u engine.Usage, selected bool) draw.Line {
		cells := usageCells(u, d, now)
		return table.Row(selected, keyText(u, table.Width(keyCell), t.keys), cells[tierCell], view.picture(u, table.Width(pictureColumn)),
			draw.Cat(cells[usedCell], cells[sizeCell].Fit(t.widths[d][sizeCell])), cells[stateCell], cells[runsOutCell], cells[timeCell], cells[ruleCell])
	}
}
