package tui

import (
	"github.com/sluice/sluice/engine"
)

// Windows and buckets are gauges that fill.
var windowsView = &kindView{
	tab:        "Windows",
	kinds:      []engine.Kind{engine.Window, engine.Bucket},
	about:      "A window lets each key spend up to a cap, and then starts over.",
	showsCount: true,
	picture:    usageGauge,
	axis:       gaugeAxis,

	time:      resetsIn,
	timeTitle: "resets",

	whyFull: costDoesNotFit,
}
