package tui

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/tui/internal/draw"
)

// Cooldowns are bars that drain.
var cooldownsView = &kindView{
	tab:   "Cooldowns",
	kinds: []engine.Kind{engine.Cooldown},
	about: "A cooldown makes each key wait after each call that it was allowed.",
	picture: func(u engine.Usage, width int) draw.Line {
		return draw.Bar(draw.Fraction(u.ResetsIn, u.Window), width, draw.Cool)
	},
	axis: func(width int) draw.Line { return axisEnds(width, "ready", "just called") },

	time:      resetsIn,
	timeTitle: "ready in",

	whyFull: func(u engine.Usage, _ int64) string {
		return "It must wait " + u.Window.String() + " after each call that was allowed."
	},
}
