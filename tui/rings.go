package tui

import (
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A ring's entries come in on the right and slide out on the left.
var ringsView = &kindView{
	title:   "Rings",
	kinds:   []engine.Kind{engine.Ring},
	about:   "A ring lets each key spend up to a cap in any stretch of time as long as its window.",
	counts:  true,
	picture: ringPicture,
	axis: func(_ engine.Limit, width int) draw.Line {
		return draw.First(width, ends(max(width, 24), "← leaving the ring", "now"), ends(width, "← out", "now"))
	},

	time:      nextOpening,
	timeTitle: "next opening",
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
	costs := make([]int64, width)
	for _, e := range u.Entries {
		back := int(min(draw.Fraction(e.Age, u.Window), 1) * float64(width))
		costs[min(max(width-1-back, 0), width-1)] += e.Cost
	}
	tone, peak := pressureTone(u), slices.Max(costs)
	var line draw.Line
	gap := 0
	for _, cost := range costs {
		glyph := '●'
		switch {
		case cost <= 0:
			gap++
			continue
		case peak > 9:
			glyph = draw.Level(draw.Fraction(cost, peak))
		case cost > 1:
			glyph = '0' + rune(cost)
		}
		line = append(append(line, draw.Faint.Repeat('·', gap)...), tone.Repeat(glyph, 1)...)
		gap = 0
	}
	return append(line, draw.Faint.Repeat('·', gap)...)
}
