package tui

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// drawLimits draws a box for each limit, from as far down as keeps the selected one in view.
func (e *explain) drawLimits(f frame, width, height int) []draw.Line {
	var lines []draw.Line
	selected := e.findings.index()
	for i, v := range e.findings.items {
		box := e.drawLimit(f, v, width, i == selected)
		if i > selected && len(lines)+len(box) > height {
			break
		}
		if len(lines)+len(box) > height {
			lines = lines[min(len(lines)+len(box)-height, len(lines)):]
		}
		lines = append(lines, box...)
	}
	return lines[:min(len(lines), max(height, 0))]
}

func (e *explain) drawLimit(f frame, found finding, width int, selected bool) []draw.Line {
	v := found.Verdict
	if found.leftOut != "" {
		return []draw.Line{draw.Marked(selected, draw.Cat(draw.Space(1), draw.Words(draw.Plain.Text(v.Limit), draw.Cool.Text("left out:"), draw.Muted.Text(found.leftOut))), width)}
	}
	l, _ := f.limit(v.Limit)
	l.Name = v.Limit // that of a past denial may have been deleted
	var table usageTable
	table.fit(v.Usage, f.asOf)
	_, row := table.layout(engine.Limit{Kind: v.Kind}, width-2, false, f.asOf)
	body := append([]draw.Line{row(v.Usage, selected)}, draw.Indent(append(sources(l.Limit, v, width-4), keyNotes(f, l.Limit, v.Usage, width-4)...), 1)...)
	if selected && len(v.Leases) > 0 {
		e.leases.follow(v.Usage)
		body = append(body, e.leases.draw(width-2, leasesExplained+1, true)...)
	}
	if selected && len(v.Queued) > 0 {
		body = append(body, drawQueue(v.Usage, width-2, leasesExplained+1)...)
	}
	verdict := draw.Good.Text("✓ passes")
	switch {
	case v.Denial != nil && onlyReports(v):
		verdict = draw.Special.Text("would deny")
	case v.Denial != nil:
		verdict = draw.Bad.Text("✗ denies")
	}
	if l.Policy() != e.call.Policy {
		verdict = draw.Words(verdict, draw.Muted.Text("calls to "+l.Policy()))
	}
	box := draw.Box{Title: draw.Words(draw.Strong.Text(v.Limit), draw.Muted.Text(string(v.Kind)), limitMarks(f, l)), Aside: verdict, Focused: selected}
	if count := len(e.findings.items); selected && count > 1 {
		box.FootAside = hint("↑ ↓", fmt.Sprintf("limit %d of %d", e.findings.index()+1, count))
	}
	return box.Around(body, width, len(body)+2)
}

// keyNotes tells of a key's ban or strikes, its warning, and a quota's dates.
// For a past denial, the limit may have lost its ban or its warning mark since.
func keyNotes(f frame, l engine.Limit, u engine.Usage, width int) (lines []draw.Line) {
	var rule, mark string
	if l.Ban.For > 0 {
		rule = " This limit " + show.Ban(l.Ban) + "."
	}
	if l.WarnAt > 0 {
		mark = " of " + l.WarnAt.String()
	}
	switch {
	case u.BannedFor > 0:
		lines = pressureTone(u).Wrap("Banned until "+f.timeAfter(u.BannedFor)+"."+rule, width)
	case u.Strikes > 0:
		lines = draw.Warn.Wrap("It has "+show.Plural(u.Strikes, "strike")+"."+rule, width)
	}
	if u.Warned {
		lines = append(lines, draw.Warn.Wrap("It has reached the warning mark"+mark+".", width)...)
	}
	if outlook := quotaOutlook(u, f.asOf); outlook != nil {
		lines = append(lines, outlook)
	}
	return lines
}

// sources lists the numbers in force, by where they come from.
func sources(l engine.Limit, v engine.Verdict, width int) []draw.Line {
	var origins, values []draw.Line
	for _, s := range v.Sources {
		value := draw.Strong.Text(s.Field)
		if number := show.Numbers(v.Numbers).Get(s.Field); number != "" {
			value = draw.Words(draw.Muted.Text(s.Field), draw.Strong.Text(number))
		} else if s.Override == nil {
			continue
		}
		from := origin(s)
		if tier := tierOf(l, s); tier != nil {
			from = draw.Words(tier, from)
		}
		if i := slices.IndexFunc(origins, func(other draw.Line) bool { return other.String() == from.String() }); i >= 0 {
			values[i] = draw.Facts(values[i], value)
		} else {
			origins = append(origins, from)
			values = append(values, value)
		}
	}
	var lines []draw.Line
	for i, from := range origins {
		if line := draw.Join(draw.Space(2), values[i], from); line.Width() <= width {
			lines = append(lines, line)
		} else {
			lines = append(lines, values[i], draw.Cat(draw.Space(2), from))
		}
	}
	return lines
}

// tierOf says which tier a cap is for, if it is the cap of a limit that has tiers.
func tierOf(l engine.Limit, s engine.Source) draw.Line {
	switch {
	case s.Tier != "":
		return draw.Cool.Text("for " + engine.Attrs{{Name: l.Tier, Value: s.Tier}}.String())
	case s.Field == "cap" && s.Override == nil && l.Tier != "":
		return draw.Cool.Text("for any " + l.Tier + " without its own")
	}
	return nil
}

func origin(s engine.Source) draw.Line {
	s.Tier = "" // tierOf names it
	style := draw.Muted
	if s.Override != nil {
		style = draw.Special
	} else if s.TrialEndsIn > 0 {
		style = draw.Warn
	}
	return style.Text(show.Origin(s))
}
