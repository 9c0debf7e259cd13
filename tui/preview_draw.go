package tui

import (
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// basisLines say how much traffic some figures rest on, and what that lacks.
func basisLines(title draw.Line, b admin.Basis, isGrowing bool, width int) []draw.Line {
	amount := draw.Plain.Text(show.Wait(b.Covers) + ", " + show.Plural(b.Calls, "call"))
	lines := []draw.Line{draw.First(width, draw.Words(title, draw.Muted.Text("of the last"), amount), draw.Words(title, amount))}
	if isGrowing {
		return append(lines, draw.Cool.Text("Replaying older calls too…"))
	}
	if missing := show.MissingInBrief(b); missing != "" {
		lines = append(lines, draw.Muted.Wrap(missing, width)...)
	}
	return lines
}

func drawPreview(title draw.Line, r admin.Preview, isGrowing bool, width, height int) []draw.Line {
	head := append([]draw.Line{title}, draw.Muted.Wrap("This policy has had no recent traffic to try it on.", width)...)
	if r.Calls > 0 {
		head = append(basisLines(title, r.Basis, isGrowing, width), previewEffect(r)...)
	}
	return stackPreview(head, r.Demand, warningLines(r.Warnings, width), width, height, func(rows int) []draw.Line {
		if rows > 1 && len(r.Keys) > 0 {
			return previewKeys(r.Keys[:min(rows-1, len(r.Keys))], width)
		}
		if whole := diffLines(r.Diff); len(whole) <= rows {
			return whole
		}
		return atMost(changedLines(r.Diff), rows)
	})
}

func warningLines(warnings []string, width int) (lines []draw.Line) {
	for _, warning := range warnings {
		lines = append(lines, draw.Warn.Wrap("! "+warning, width)...)
	}
	return lines
}

// stackPreview gives the spreads of a demand the room that leaves the notes whole, and a few rows for the rest.
func stackPreview(head []draw.Line, d *admin.Demand, notes []draw.Line, width, height int, rest func(rows int) []draw.Line) []draw.Line {
	const leastRest = 3
	lines := head
	if d != nil {
		room := height - len(head) - len(notes)
		lines = append(lines, spreadLines(*d, width, max(room-leastRest, min(room, leastSpread)))...)
	}
	lines = append(lines, notes...)
	if height-len(lines) > leastRest {
		lines = append(lines, nil)
	}
	return atMost(append(lines, rest(height-len(lines))...), max(height, 1))
}

func previewEffect(r admin.Preview) []draw.Line {
	effect := draw.Strong.Text("No more and no fewer denials")
	switch more := r.DeniedAfter - r.DeniedBefore; {
	case more > 0:
		effect = draw.Bad.Text(show.Plural(more, "more denial"))
	case more < 0:
		effect = draw.Good.Text(show.Plural(-more, "fewer denial"))
	}
	who := draw.Muted.Text("No key is newly limited")
	if r.NewlyLimited > 0 {
		who = draw.Warn.Text(show.Plural(r.NewlyLimited, "key") + " newly limited")
	}
	if r.Freed > 0 {
		who = draw.Facts(who, draw.Good.Text(show.Count(r.Freed)+" freed"))
	}
	lines := []draw.Line{draw.Words(effect, draw.Muted.Textf("(%s → %s)", show.Count(r.DeniedBefore), show.Count(r.DeniedAfter))), who}
	if r.ShadowBefore+r.ShadowAfter > 0 {
		lines = append(lines, draw.Words(draw.Plain.Text("Shadow would deny"), draw.Special.Textf("%s → %s", show.Count(r.ShadowBefore), show.Count(r.ShadowAfter))))
	}
	if before, after := r.WaitsBefore, r.WaitsAfter; before.Calls()+after.Calls() > 0 {
		lines = append(lines,
			draw.Words(draw.Plain.Text("Calls that wait"), draw.Warn.Textf("%s → %s", show.Count(before.Calls()), show.Count(after.Calls()))),
			draw.Muted.Textf("mean %s → %s, longest %s → %s", show.Wait(before.Mean()), show.Wait(after.Mean()), show.Wait(before.Longest), show.Wait(after.Longest)))
	}
	return lines
}

func previewKeys(keys []admin.PreviewKey, width int) []draw.Line {
	countWidth := len("calls")
	for _, k := range keys {
		countWidth = max(countWidth, len(show.Count(k.Calls)))
	}
	names := linesOf(keys, func(k admin.PreviewKey) draw.Line { return keyValues(k.Key) })
	table := draw.NewTable(width+1,
		draw.Column{Title: "key", Width: min(widest(3, names), max(width-3*countWidth-7, 1)), Peers: names},
		draw.Column{Title: "share denied", Width: 1, Grow: 1, Needs: 56},
		draw.Column{Title: "calls", Width: countWidth, Right: true},
		draw.Column{Title: "denied", Width: countWidth + 1, Right: true},
		draw.Column{Title: "→ then", Width: countWidth + 2},
	)
	lines := []draw.Line{table.Head()}
	for _, k := range keys {
		tone := draw.Bad
		if k.DeniedAfter < k.DeniedBefore {
			tone = draw.Good
		}
		lines = append(lines, table.Row(false, keyValues(k.Key), draw.Bar(draw.Fraction(k.DeniedAfter, k.Calls), table.Width(1), tone),
			draw.Muted.Text(show.Count(k.Calls)), draw.Plain.Text(show.Count(k.DeniedBefore)), tone.Text("→ "+show.Count(k.DeniedAfter))))
	}
	return withoutMarks(lines, width)
}
