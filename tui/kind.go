package tui

import (
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A kindView draws the keys of some kinds of limit as what they are.
type kindView struct {
	// tab is the title of the tab that lists them. Several views may share one.
	tab   string
	kinds []engine.Kind
	// about is one sentence on the kind, for when there is no such limit.
	about string
	// picture draws one key, and axis the heading over the pictures.
	picture func(u engine.Usage, width int) draw.Line
	axis    func(width int) draw.Line
	// showsCount is unset if a key's use is not worth a figure.
	showsCount bool
	// time is the time that matters about a key, and timeTitle its heading.
	time      func(u engine.Usage) engine.Duration
	timeTitle string
	// date, if set, writes that time as a date, where one suits.
	date func(u engine.Usage, now time.Time) string
	// whyFull is one sentence on why a key has no room for a call.
	whyFull func(u engine.Usage, cost int64) string
}

// kindViews has a view for each kind. A new limit starts out as the first kind.
var kindViews = []*kindView{windowsView, ringsView, cooldownsView, slotsView, quotasView}

// viewOf draws a kind from a newer server as a gauge, which suits any.
func viewOf(kind engine.Kind) *kindView {
	return kindViews[max(slices.IndexFunc(kindViews, func(v *kindView) bool { return slices.Contains(v.kinds, kind) }), 0)]
}

func usageGauge(u engine.Usage, width int) draw.Line {
	return draw.Gauge(draw.Fraction(u.Used, u.Size), width, pressureTone(u))
}

func resetsIn(u engine.Usage) engine.Duration { return u.ResetsIn }

func gaugeAxis(width int) draw.Line { return axisEnds(width, "empty", "full") }

func costDoesNotFit(u engine.Usage, cost int64) string {
	switch unit := show.Unit(u.Kind, u.Unit); {
	case u.Debt() > 0:
		return "It has used " + show.Used(u) + ", and waits until its debt of " + show.Count(u.Debt()) + " has run out."
	case cost == 0 || unit == engine.CountsCalls:
		return "It has used " + show.Used(u) + "."
	}
	return "It has used " + show.Used(u) + ", so a cost of " + show.Count(cost) + " does not fit."
}

func isCounted(u engine.Usage) bool { return !u.Off && !u.Exempt }
func isFull(u engine.Usage) bool    { return u.Size > 0 && u.Room() == 0 && isCounted(u) }
func isBanned(u engine.Usage) bool  { return u.BannedFor > 0 && !u.Blocked }

func pressureTone(u engine.Usage) draw.Tone {
	refused := isFull(u) || isBanned(u) || u.Waiting > 0
	switch {
	case u.Blocked:
		return draw.Bad
	case !isCounted(u):
		return draw.Muted
	case refused && u.Shadow:
		return draw.Special
	case refused:
		return draw.Bad
	case u.Warned || draw.Fraction(u.Used, u.Size) >= 0.75:
		return draw.Warn
	}
	return draw.Good
}

// keyState is one word on a key that is not simply counting, and a figure to go with it.
func keyState(u engine.Usage) (word, figure draw.Line) {
	tone := pressureTone(u)
	var strikes draw.Line
	if u.Strikes > 0 {
		strikes = draw.Warn.Text(show.Plural(u.Strikes, "strike"))
	}
	switch {
	case u.Blocked:
		return draw.Bad.Text("BLOCKED"), nil
	case u.Exempt:
		return draw.Special.Text("exempt"), nil
	case u.Off:
		return draw.Muted.Text("off"), nil
	case isBanned(u):
		return tone.Text("BANNED"), tone.Text(countdown(u.BannedFor))
	case u.Waiting > 0:
		return tone.Text("QUEUE " + show.Count(u.Waiting)), nil
	case u.Used == 0:
		return draw.Muted.Text("idle"), strikes
	case u.Debt() > 0 && !u.Kind.Leases():
		return tone.Text("DEBT"), tone.Text(show.Count(u.Debt()))
	case isFull(u) && viewOf(u.Kind).showsCount:
		return tone.Text("FULL"), strikes
	case u.Warned:
		return tone.Text("WARN"), tone.Textf("%d%%", int(100*draw.Fraction(u.Used, u.Size)))
	}
	return nil, strikes
}

// axisEnds writes an axis by its two ends.
func axisEnds(width int, left, right string) draw.Line {
	return draw.Spread(width, draw.Muted.Text(left), draw.Muted.Text(right))
}
