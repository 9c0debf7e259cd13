package tui

import (
	"strconv"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A burst is the calls that were alike within one second, so that one noisy
// caller does not sweep the others off the screen. Its event is the first of them.
type burst struct {
	admin.Event
	outcome
	count int64
}

// An outcome is what came of a call, and the limit that had a say, if one did.
type outcome struct {
	word           string
	tone           draw.Tone
	limit, message string
}

// outcomeOf names the rarest thing that happened. The event has a Decision or a Recorded.
func outcomeOf(e admin.Event) outcome {
	d := e.Decision
	switch crossings := e.Crossings(); {
	case len(e.Bans) > 0 && e.Bans[0].Shadow:
		return outcome{"shadow", draw.Special, e.Bans[0].Limit, "would start a ban"}
	case len(e.Bans) > 0:
		return outcome{"BAN", draw.Bad, e.Bans[0].Limit, "starts a ban"}
	case len(crossings) > 0:
		return outcome{"WARN", draw.Warn, crossings[0].Limit, "reaches the warning mark"}
	case e.Action == admin.ActionSettle:
		return outcome{word: "settled", tone: draw.Cool}
	case e.Action == admin.ActionCharge:
		return outcome{word: "charged", tone: draw.Cool}
	case e.Action == admin.ActionReturn:
		return outcome{word: "refund", tone: draw.Cool}
	case e.Action == admin.ActionSkip:
		return outcome{word: "skipped", tone: draw.Muted}
	case d.Code == engine.CodeBanned:
		return outcome{"banned", draw.Bad, d.Limit, d.Message}
	case !d.Allowed:
		return outcome{"denied", draw.Bad, d.Limit, d.Message}
	case len(d.Shadow) > 0:
		return outcome{"shadow", draw.Special, d.Shadow[0].Limit, d.Shadow[0].Message}
	}
	return outcome{word: "allowed", tone: draw.Good}
}

// burstID works for those from the record on disk too, which have no number.
func burstID(b burst) string {
	return strconv.FormatInt(b.Time.UnixNano(), 10) + b.word + " " + keyID(b.limit, b.Attrs)
}

func (b burst) label() draw.Line { return b.tone.Text(b.word) }

func (b burst) times() draw.Line {
	if b.count == 1 {
		return nil
	}
	return draw.Plain.Text("×" + show.Count(b.count))
}

// costs is empty for a call without named ones.
func (b burst) costs() draw.Line {
	if len(b.Costs) == 0 {
		return nil
	}
	return draw.Muted.Text(costsText(b.Cost.N, b.Costs))
}

// mainFigure is the one figure that matters to the limit: how far a warned key has
// come, how long a ban lasts, or the named cost that was asked for.
func (b burst) mainFigure(l engine.Limit) draw.Line {
	name := costName(l.Unit())
	switch crossings := b.Crossings(); {
	case len(b.Bans) > 0:
		return b.tone.Text("for " + b.Bans[0].For.String())
	case len(crossings) > 0:
		return draw.Warn.Textf("at %d%%", int(100*draw.Fraction(crossings[0].Used, crossings[0].Size)))
	case name != "":
		return draw.Plain.Text(show.Amount(b.Costs[name], name))
	}
	return nil
}

// advice is what the first caller of the burst was told.
func (b burst) advice() draw.Line {
	d := b.Decision
	if d == nil {
		d = &engine.Decision{Allowed: true, Remaining: b.Recorded.Remaining}
	}
	switch {
	case d.Waited > 0:
		return draw.Warn.Text("waited " + show.Wait(d.Waited))
	case d.RetryAfter > 0:
		return draw.Muted.Text("retry in " + show.Wait(d.RetryAfter))
	case !d.Allowed:
		return draw.Muted.Text(string(d.Code))
	case len(d.Shadow) > 0:
		return draw.Muted.Text("let through")
	case d.Remaining.Present:
		return draw.Muted.Text(show.Count(d.Remaining.N) + " left")
	}
	return nil
}

func timesWidth(bursts []burst) int { return widest(4, linesOf(bursts, burst.times)) }
