package tui

import (
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

func (s *limits) draw(f frame) []draw.Line {
	top, bottom := s.heights(f)
	l, _ := s.selected(f)
	return slices.Concat(
		draw.Box{
			Title: draw.Strong.Text("Limits"), Aside: draw.Muted.Text(f.status.Policies), Focused: !s.inOverrides,
			Foot: draw.Facts(filterMark(s.search), draw.Muted.Text(f.ofThisNode("rates over 10s"))), FootAside: s.limits.position(top-3, "limit"),
		}.Around(s.drawLimits(f, f.width-2, top-2), f.width, top),
		drawTerms(l, f.width, f.height-top-bottom),
		draw.Box{
			Title: draw.Words(draw.Strong.Text("Overrides"), draw.Muted.Text(l.Name)), Focused: s.inOverrides, FootAside: s.overrides.position(bottom-3, "override"),
		}.Around(s.drawOverrides(f, l, f.width-2, bottom-2), f.width, bottom))
}

func (s *limits) drawLimits(f frame, width, height int) []draw.Line {
	if len(s.limits.items) == 0 {
		return emptyState(width, height, "No limit matches.", howToClearFilter)
	}
	const ruleColumn = 3
	nameWidth, perWidth, ruleWidth, keysWidth := 5, 3, 4, 5
	for _, l := range s.limits.items {
		keysWidth = max(keysWidth, len(show.Count(l.Keys)))
		nameWidth = max(nameWidth, min(draw.Plain.Text(l.Name).Width(), width/3))
		perWidth = max(perWidth, min(draw.Plain.Text(show.Per(l.Limit)).Width(), width/6))
		ruleWidth = max(ruleWidth, min(limitSummary(f, l, width).Width(), width/4))
	}
	memoryNeeds := 108
	if show.FullLimits(f.status.Limits) != "" {
		memoryNeeds = 0 // it tells which limit has grown
	}
	names := linesOf(s.limits.items, func(l admin.LimitStatus) draw.Line { return draw.Plain.Text(l.Name) })
	table := draw.NewTable(width,
		draw.Column{Title: "limit", Width: nameWidth, Peers: names}, draw.Column{Title: "kind", Width: 8}, draw.Column{Title: "per", Width: perWidth, Needs: 100},
		draw.Column{Title: "rule", Width: ruleWidth, Grow: 1}, draw.Column{Title: "message", Width: 8, Grow: 1, Needs: 150},
		draw.Column{Title: "overrides", Width: 9, Right: true, Needs: 118}, draw.Column{Title: "keys", Width: keysWidth, Right: true, Needs: 60},
		draw.Column{Title: "memory", Width: 8, Right: true, Needs: memoryNeeds},
		draw.Column{Title: "allowed", Width: 8, Right: true, Needs: 90}, draw.Column{Title: "denied", Width: 8, Right: true},
	)
	return s.limits.headedRows(table, height, func(l admin.LimitStatus, selected bool) draw.Line {
		denied := deniedTone(l.Recent.Denied).Text(recentRate(f, l.Recent.Denied))
		if l.Recent.Denied == 0 && l.Recent.Shadow > 0 {
			denied = draw.Special.Text("(" + recentRate(f, l.Recent.Shadow) + ")")
		}
		return table.Row(selected && !s.inOverrides, draw.Plain.Text(l.Name), draw.Muted.Text(string(l.Kind)), draw.Muted.Text(show.Per(l.Limit)),
			limitSummary(f, l, table.Width(ruleColumn)), draw.Muted.Text(l.Message), draw.Plain.Text(show.Count(l.OverrideCount)), draw.Plain.Text(show.Count(l.Keys)),
			draw.Muted.Text(show.Bytes(l.Bytes)), draw.Good.Text(recentRate(f, l.Recent.Allowed)), denied)
	})
}

func (s *limits) drawOverrides(f frame, l admin.LimitStatus, width, height int) []draw.Line {
	switch {
	case l.Name == "" || s.of != l.Name || !s.overrides.loaded:
		return nil
	case s.overrides.total == 0 && f.status.ReadOnly:
		return emptyState(width, height, "No key of this limit has an override.", "")
	case s.overrides.total == 0:
		return emptyState(width, height, "No key of this limit has an override.", "Press o to add one.")
	}
	match := func(o engine.Override) draw.Line { return draw.Plain.Text(selectionName(o.Match, o.Like)) }
	table := draw.NewTable(width,
		draw.Column{Title: "match", Width: 5, Grow: 3, Peers: linesOf(s.overrides.items, match)}, draw.Column{Title: "effect", Width: 6, Grow: 3},
		draw.Column{Title: "set by", Width: 8, Grow: 1}, draw.Column{Title: "reason", Width: 6, Grow: 3},
	)
	return s.overrides.headedRows(table, height, func(o engine.Override, selected bool) draw.Line {
		tone := draw.Special
		by := o.By
		if o.Block {
			tone = draw.Bad
		}
		if o.InFile {
			by = "the file"
		}
		return table.Row(selected && s.inOverrides, match(o), tone.Text(show.Effect(o)), draw.Muted.Text(by), draw.Muted.Text(o.Reason))
	})
}

func drawTerms(l admin.LimitStatus, width, height int) []draw.Line {
	lines := limitTerms(l.Limit, width-4)
	if lines == nil && l.Name != "" {
		lines = draw.Muted.Wrap("It applies to every call to "+l.Policy()+".", width-4)
	}
	box := draw.Box{Title: draw.Words(draw.Strong.Text("Terms"), draw.Muted.Text(l.Name))}
	if len(lines) > height-2 {
		box.FootAside = draw.Muted.Text("and more")
	}
	return box.Around(draw.Indent(lines, 1), width, height)
}
