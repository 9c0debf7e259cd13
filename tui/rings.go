package tui

import (
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A ring's entries come in on the right and slide out on the left.
var ringsView = &kindView{
	tab:        "Rings",
	kinds:      []engine.Kind{engine.Ring},
	about:      "A ring lets each key spend up to a cap in any stretch of time as long as its window.",
	showsCount: true,
	picture:    ringPicture,
	axis: func(width int) draw.Line {
		return draw.First(width, axisEnds(max(width, 24), "← leaving the ring", "now"), axisEnds(width, "← out", "now"))
	},

	time:      nextOpening,
	timeTitle: "next opening",

	whyFull: costDoesNotFit,
}

// nextOpening is when a full ring has room again, or any other gains more.
func nextOpening(u engine.Usage) engine.Duration {
	if u.OpensIn > 0 || len(u.Entries) == 0 {
		return u.OpensIn
	}
	return u.Window - u.Entries[0].Age
}

func ringPicture(u engine.Usage, width int) draw.Line {
	if width < 1 {
		return nil
	}
	if len(u.Entries) == 0 && u.Used > 0 { // the record of a denial has only their sum
		return usageGauge(u, width)
	}
	columns := make([]int, len(u.Entries))
	for i, e := range u.Entries {
		columns[i] = max(width-1-int(min(draw.Fraction(e.Age, u.Window), 1)*float64(width)), 0)
	}
	// Where entries share columns, their digits would run together and read as one number.
	crowded := len(columns) > max(width*2/3, min(width, 12))
	if !crowded {
		spreadOut(columns, width)
	}
	costs := make([]int64, width)
	for i, e := range u.Entries {
		costs[columns[i]] += e.Cost
	}
	tone := pressureTone(u)
	peak := slices.Max(costs)
	var line draw.Line
	gap := 0
	for _, cost := range costs {
		glyph := '●'
		switch {
		case cost <= 0:
			gap++
			continue
		case peak > 9 || crowded && peak > 1:
			glyph = draw.Level(draw.Fraction(cost, peak))
		case cost > 1:
			glyph = '0' + rune(cost)
		}
		line = append(append(line, draw.Faint.Repeat('·', gap)...), tone.Repeat(glyph, 1)...)
		gap = 0
	}
	return append(line, draw.Faint.Repeat('·', gap)...)
}

// spreadOut sets entries that share a column side by side, so that a burst can be counted.
func spreadOut(columns []int, width int) {
	for i := range columns {
		if i > 0 {
			columns[i] = max(columns[i], columns[i-1]+1)
		}
		columns[i] = min(columns[i], width-(len(columns)-i))
	}
}
