package tui

import (
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// limitTitle names a limit and its rule, and says if it is not simply in force.
func limitTitle(f frame, l admin.LimitStatus, width int) draw.Line {
	name := draw.Strong.Text(l.Name)
	return draw.Words(name, limitSummary(f, l, width-name.Width()-1))
}

// limitSummary says as much of a limit's rule, tiers and conditions as fits beside its marks.
func limitSummary(f frame, l admin.LimitStatus, width int) draw.Line {
	marks := limitMarks(f, l)
	conditions := draw.Cool.Text(show.Conditions(l.Limit))
	untiered := l
	var byTier, conditional draw.Line
	if l.Cap > 0 && l.Tier != "" {
		untiered.Caps = nil
		byTier = draw.Muted.Text("by " + l.Tier)
	}
	if len(l.When)+len(l.Unless) > 0 {
		conditional = draw.Cool.Text("if…")
	}
	rule := limitRule(untiered)
	return draw.First(width,
		draw.Words(limitRule(l), conditions, marks),
		draw.Words(rule, byTier, conditions, marks),
		draw.Words(rule, byTier, conditional, marks),
		draw.Words(rule, conditional, marks),
		draw.Words(marks, rule, conditional),
	)
}

func limitRule(l admin.LimitStatus) draw.Line {
	rule := show.RuleInForce(l.Limit, l.OverrideCount)
	if l.IsOff {
		return draw.Warn.Text(rule)
	}
	return draw.Muted.Text(rule)
}

func limitMarks(f frame, l admin.LimitStatus) draw.Line {
	var marks draw.Line
	if l.Shadow {
		marks = draw.Special.Text("shadow")
	}
	if l.Banned > 0 {
		marks = draw.Words(marks, draw.Bad.Text(show.Count(l.Banned)+" banned"))
	}
	if l.Waiting > 0 {
		marks = draw.Words(marks, draw.Warn.Text(show.Count(l.Waiting)+" waiting"))
	}
	if l.Full {
		marks = draw.Words(marks, draw.Bad.Text("no room"))
	}
	for _, t := range f.status.Trials {
		if t.Limit == l.Name && !t.Paused {
			return draw.Words(marks, draw.Warn.Text("trial "+countdown(t.EndsIn)))
		}
	}
	return marks
}

// limitTerms spells out what a row of the list has no room for.
func limitTerms(l engine.Limit, width int) []draw.Line {
	var networks, warning string
	if len(l.Prefix) > 0 {
		networks = "counts by network: " + show.Per(l)
	}
	if l.WarnAt > 0 {
		warning = "warns at " + l.WarnAt.String()
	}
	terms := appendNew(nil, show.Conditions(l), networks, prefixed("caps by ", show.Tiers(l)), warning, show.Ban(l.Ban), show.Queueing(l.Numbers))
	return draw.Plain.Wrap(strings.Join(terms, " · "), width)
}
