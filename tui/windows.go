package tui

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/tui/internal/draw"
)

// Windows and buckets are gauges that fill.
var windowsView = &kindView{
	title:   "Windows",
	kinds:   []engine.Kind{engine.Window, engine.Bucket},
	about:   "A window lets each key spend up to a cap, and then starts over.",
	counts:  true,
	picture: usageGauge,
	axis:    func(_ engine.Limit, width int) draw.Line { return ends(width, "empty", "full") },

	time:      func(u engine.Usage) engine.Duration { return u.ResetsIn },
	timeTitle: "resets",
}

func usageGauge(u engine.Usage, width int) draw.Line {
	return draw.Gauge(draw.Fraction(u.Used, u.Size), width, pressureTone(u))
}
