package tui

import (
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// Quotas are gauges that fill until a date.
var quotasView = &kindView{
	tab:        "Quotas",
	kinds:      []engine.Kind{engine.Quota},
	about:      "A quota lets each key spend up to a cap in each day, month or other period of the calendar.",
	showsCount: true,
	picture:    usageGauge,
	axis:       gaugeAxis,

	time:      resetsIn,
	timeTitle: "resets",
	date:      resetDate,

	whyFull: costDoesNotFit,
}

// resetDate is empty for a period so short that a countdown says more.
func resetDate(u engine.Usage, now time.Time) string {
	if u.ResetsIn == 0 || u.Period == "second" || u.Period == "minute" {
		return ""
	}
	// The rounding takes out the time that the answer was on its way.
	return now.Add(time.Duration(u.ResetsIn)).Round(time.Minute).Local().Format("2 Jan 15:04")
}

// runsOutText says when the key will have used up its quota, if that is before the reset.
func runsOutText(u engine.Usage, d detail) draw.Line {
	switch {
	case u.RunsOutIn == 0 || d < withDates:
		return nil
	case d < withEverything:
		return draw.Warn.Text("out in " + countdown(u.RunsOutIn))
	}
	return draw.Warn.Text("runs out in " + countdown(u.RunsOutIn))
}

// quotaOutlook says the same as a row's times in a sentence. It is empty for other kinds.
func quotaOutlook(u engine.Usage, now time.Time) draw.Line {
	if u.Kind != engine.Quota || u.ResetsIn == 0 {
		return nil
	}
	line := draw.Muted.Text("Resets in " + show.Wait(u.ResetsIn) + ".")
	if date := resetDate(u, now); date != "" {
		line = draw.Muted.Text("Resets on " + date + ", in " + countdown(u.ResetsIn) + ".")
	}
	if u.RunsOutIn > 0 {
		line = draw.Words(line, draw.Warn.Text("At this pace it runs out in "+countdown(u.RunsOutIn)+"."))
	}
	return line
}
