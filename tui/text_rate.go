package tui

import (
	"math"
	"strconv"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// recentRate writes a count from [admin.LimitStatus.Recent] as a rate.
func recentRate(f frame, count int64) string {
	seconds := min(max(f.status.Uptime.In(engine.Second), 1), 10)
	if f.status.AllNodes { // which may have run for longer
		seconds = 10
	}
	if count == 0 || count >= 10*seconds {
		return show.Count(count/seconds) + "/s"
	}
	return strconv.FormatFloat(float64(count)/float64(seconds), 'f', 1, 64) + "/s"
}

// limitDenials says how fast a limit is denying, if it is.
func limitDenials(f frame, l admin.LimitStatus) draw.Line {
	switch {
	case l.Recent.Denied > 0:
		return draw.Bad.Text(f.ofThisNode(recentRate(f, l.Recent.Denied) + " denied"))
	case l.Recent.Shadow > 0:
		return draw.Special.Text(f.ofThisNode("would deny " + recentRate(f, l.Recent.Shadow)))
	}
	return nil
}

func deniedTone(denied int64) draw.Tone {
	if denied > 0 {
		return draw.Bad
	}
	return draw.Muted
}

func lastSecond(s admin.Status) admin.Tally {
	if len(s.Seconds) == 0 {
		return admin.Tally{}
	}
	return s.Seconds[len(s.Seconds)-1]
}

// rateText picks the unit in which a rate is at least 1.
func rateText(perSecond float64) string {
	rate, unit := perSecond, "/s"
	if rate < 1 {
		rate, unit = 60*perSecond, "/min"
	}
	if rate < 1 {
		rate, unit = 3600*perSecond, "/h"
	}
	if rate < 10 {
		return strconv.FormatFloat(math.Round(10*rate)/10, 'f', -1, 64) + unit
	}
	return show.Count(int64(math.Round(rate))) + unit
}
