package tui

import (
	"math"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

func (d *denials) draw(f frame) []draw.Line {
	ranking, feed := d.heights(f)
	top := draw.Box{Title: draw.Strong.Text(f.ofThisNode("Who is denied")), Foot: filterMark(d.search), Focused: !d.inFeed}
	if d.ranks.total > ranking-3 {
		top.FootAside = d.ranks.position(ranking-3, "row")
	}
	bottom := draw.Box{Title: draw.Strong.Text(f.ofThisNode("As they come")), Aside: d.feed.note(), Focused: d.inFeed}
	switch {
	case d.isPast():
		d.titlePast(f, &top, &bottom)
	case d.inFeed:
		bottom.Aside = draw.Warn.Text("held while you pick")
	}
	if d.ranking.Covers > 0 && !d.isPast() {
		top.Aside = draw.Muted.Text("in the last " + countdown(d.ranking.Covers))
	}
	if f.past.hasCursor() && d.past.err != nil {
		top.Foot = draw.Bad.Text(recordFailure(d.past.err))
	}
	var charts []draw.Line
	if hasCharts(f) {
		charts = f.past.draw(f)
	}
	return slices.Concat(charts, top.Around(d.drawRanking(f, f.width-2, ranking-2), f.width, ranking), bottom.Around(d.drawFeed(f, f.width-2, feed-2), f.width, feed))
}

func (d *denials) drawEmptyRanking(f frame, width, height int) []draw.Line {
	byLimit := prefixed(" by ", f.past.limit)
	switch {
	case d.search != "":
		return emptyState(width, height, "No denied key matches.", howToClearFilter)
	case d.isPast() && d.loss() != "":
		return emptyState(width, height, "No denial of that time is on record.", "Some or all of it is missing: "+d.loss()+".")
	case d.isPast():
		return emptyState(width, height, "Nobody was denied"+byLimit+" in that time.", "")
	case f.outage != "":
		return emptyState(width, height, "There is "+f.outage+", so who is turned away is not known.", "")
	}
	lately := "minute"
	if covers := d.ranking.Covers; covers > 0 && covers < engine.Minute {
		lately = countdown(covers)
	}
	return emptyState(width, height, "Nobody has been denied"+byLimit+" in the last "+lately+".", "Press t and , to look back, or a to ask whether a key would pass.")
}

func (d *denials) drawRanking(f frame, width, height int) []draw.Line {
	if len(d.ranks.items) == 0 {
		return d.drawEmptyRanking(f, width, height)
	}
	keyWidth := 16
	for _, r := range d.ranks.items {
		if r.key == nil {
			keyWidth = max(keyWidth, draw.Plain.Text(r.Limit).Width())
		} else {
			keyWidth = max(keyWidth, d.keyText(r, math.MaxInt).Width()+2)
		}
	}
	callsWidth := 7
	if d.isPast() {
		callsWidth = 0 // the record counts only denials by key
	}
	table := draw.NewTable(width,
		draw.Column{Title: "limit and key", Width: max(min(keyWidth, width/3), 1)},
		draw.Column{Title: "share of the limit's denials", Width: 1, Grow: 1},
		draw.Column{Width: 4, Right: true},
		draw.Column{Title: "denied", Width: 7, Right: true},
		draw.Column{Title: "calls", Width: callsWidth, Right: true},
	)
	return d.ranks.headedRows(table, height, func(r rankingRow, selected bool) draw.Line {
		selected = selected && !d.inFeed
		tone := draw.Bad
		shadow := draw.Line(nil)
		if r.Shadow {
			tone = draw.Special
			shadow = draw.Special.Text("shadow")
		}
		if r.key == nil {
			name := draw.Strong.Text(r.Limit).Fit(table.Width(0))
			return draw.Marked(selected, draw.Join(draw.Space(2), name, draw.Facts(shadow, whoIsHit(r.LimitDenials))), width)
		}
		share := draw.Fraction(r.key.Denied, r.Denied)
		return table.Row(selected, draw.Cat(draw.Space(2), d.keyText(r, table.Width(0)-2)), draw.Bar(share, table.Width(1), tone),
			draw.Muted.Textf("%.0f%%", 100*share), draw.Plain.Text(show.Count(r.key.Denied)), draw.Muted.Text(show.Count(r.key.Calls)))
	})
}

func (d *denials) keyText(r rankingRow, width int) draw.Line {
	var mark draw.Line
	if d.banned[keyID(r.Limit, r.key.Key)] {
		mark = draw.Bad.Text(" BANNED")
	}
	key := keyValues(r.key.Key)
	if room := width - mark.Width(); key.Width() > room {
		key = key.ClipAmong(room, linesOf(r.Top, func(k admin.KeyDenials) draw.Line { return keyValues(k.Key) }))
	}
	return draw.Cat(key, mark)
}

// whoIsHit tells one noisy caller from everyone being hit.
func whoIsHit(l admin.LimitDenials) draw.Line {
	if l.Keys == 0 { // in the past, those that only passed are not counted
		return draw.Muted.Textf("%s · %s, %.0f%% of calls", show.Plural(l.DeniedKeys, "key"), show.Plural(l.Denied, "denial"), 100*draw.Fraction(l.Denied, max(l.Calls, l.Denied)))
	}
	verdict := draw.Muted.Text("several keys")
	switch {
	case l.Keys == 1:
		verdict = draw.Warn.Text("its only key")
	case draw.Fraction(l.Top[0].Denied, l.Denied) >= 0.8 && 2*l.DeniedKeys <= l.Keys:
		verdict = draw.Warn.Text("one noisy key")
	case 2*l.DeniedKeys > l.Keys:
		verdict = draw.Bad.Text("most keys are hit")
	}
	return draw.Facts(verdict, draw.Muted.Textf("%s of %s, %.0f%% of calls", show.Count(l.DeniedKeys), show.Plural(l.Keys, "key"), 100*draw.Fraction(l.Denied, l.Calls)))
}

func (d *denials) drawFeed(f frame, width, height int) []draw.Line {
	switch {
	case len(d.events.items) == 0 && d.isPast():
		return nil
	case len(d.events.items) == 0:
		return emptyState(width, height, "", "Denials, bans and warnings appear here as they happen.")
	}
	limitWidth := 1
	for _, b := range d.events.items {
		limitWidth = max(limitWidth, min(draw.Plain.Text(b.limit).Width(), width/4))
	}
	table := draw.NewTable(width,
		draw.Column{Width: 8}, draw.Column{Width: 6}, draw.Column{Width: timesWidth(d.events.inView(height)), Right: true}, draw.Column{Width: limitWidth},
		draw.Column{Width: 1, Grow: 2}, draw.Column{Width: 1, Grow: 1, Needs: 150}, draw.Column{Width: 15, Needs: 96},
	)
	// A call is told apart from the newest too, which may be just out of view.
	const callColumn, newestPeers = 4, 50
	attrs := func(b burst) draw.Line { return draw.Plain.Text(b.Attrs.String()) }
	peers := linesOf(slices.Concat(d.events.inView(height), d.events.items[:min(len(d.events.items), newestPeers)]), attrs)
	return d.events.rows(height, func(b burst, selected bool) draw.Line {
		l, _ := f.limit(b.limit)
		mainFigure := b.mainFigure(l.Limit)
		room := table.Width(callColumn)
		if mainFigure != nil {
			room -= mainFigure.Width() + 1
		}
		call := draw.Words(draw.Facts(attrs(b).ClipAmong(room, peers), b.costs()).Fit(room), mainFigure)
		return table.Row(selected && d.inFeed, draw.Muted.Text(clock(b.Time)), b.label(), b.times(), draw.Muted.Text(b.limit),
			call, draw.Muted.Text(b.message), b.advice())
	})
}
