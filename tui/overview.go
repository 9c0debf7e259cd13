package tui

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

// overview shows the traffic, and a panel of the most pressed keys for each limit.
type overview struct {
	lists keyLists
	// focus names the limit whose panel has the selection.
	focus  string
	search string
	// hasMatch marks the limits in which the search named found has found a key.
	found    string
	hasMatch map[string]bool
	// active has the limits that are in use, or were a moment ago.
	active map[string]activePeriod
}

func newOverview() *overview { return &overview{lists: keyLists{}, active: map[string]activePeriod{}} }

func (o *overview) load(f frame) query {
	g := o.grid(f)
	f.past.load(f)
	var queries []query
	for _, p := range slices.Concat(g.rows...) {
		// The start of a key's name may match a limit's in passing, and any idle limit may be the first to be used.
		if p.focused && o.search == "" && !o.isIdle(p.LimitStatus) {
			o.focus = p.Name
		}
		queries = append(queries, o.lists.of(p.LimitStatus).load(p.Name, listing{search: g.keySearch}, p.height-2, p.focused))
	}
	if g.keySearch != o.found {
		queries = append(queries, o.searchAll(f, g))
	}
	return all(queries...)
}

// searchAll puts a new search to every limit, in view or not, and takes the focus to one that has a match.
func (o *overview) searchAll(f frame, g grid) query {
	return func(ctx context.Context, service admin.Service) (func(), error) {
		hasMatch := map[string]bool{}
		for _, l := range g.limits {
			if g.keySearch == "" || l.Keys == 0 {
				continue
			}
			page, err := service.Keys(ctx, engine.KeyQuery{Limit: l.Name, Search: g.keySearch, Count: 1, Live: true})
			if err != nil {
				return nil, err
			}
			hasMatch[l.Name] = page.Total > 0
		}
		return func() {
			o.found = g.keySearch
			o.hasMatch = hasMatch
			if i := slices.IndexFunc(g.limits, func(l admin.LimitStatus) bool { return hasMatch[l.Name] }); i >= 0 && !hasMatch[o.focus] {
				o.focus = g.limits[i].Name
			}
			f.refresh() // other panels may have come into view
		}, nil
	}
}

func (o *overview) bindings(f frame) []binding {
	g := o.grid(f)
	bindings := filterBindings(f, &o.search)
	focused := ""
	for _, p := range slices.Concat(g.rows...) {
		if !p.focused {
			continue
		}
		focused = p.Name
		bindings = append(bindings, o.lists.of(p.LimitStatus).bindings(f, p.LimitStatus, p.height-2)...)
		bindings = append(bindings, keyPanel.takes(func(press string) {
			next := g.limits[cycle(g.focus, len(g.limits), press)]
			o.focus = next.Name
			if keys := o.lists.of(next); keys.loaded {
				keys.seeking = nil // from now on its selection stays with the key that is on top
			} else {
				f.refresh()
			}
		}))
	}
	return append(bindings, f.past.bindings(f, focused)...)
}

func (o *overview) draw(f frame) []draw.Line {
	g := o.grid(f)
	var hints []draw.Line
	if f.past.hasCursor() {
		live := draw.Muted.Text("the keys below are live")
		hints = []draw.Line{draw.Facts(hint(numbered(denialsTab), "shows who was refused then"), live), live}
	}
	lines := f.past.draw(f, hints...)
	for _, row := range g.rows {
		var boxes [][]draw.Line
		for _, p := range row {
			keys := o.lists.of(p.LimitStatus)
			box := draw.Box{Title: limitTitle(f, p.LimitStatus, p.width-4), Foot: limitDenials(f, p.LimitStatus), FootAside: keys.position(p.height-2, "key"), Focused: p.focused}
			if p.width > 50 {
				box.Aside = draw.Muted.Text(string(p.Kind))
			}
			boxes = append(boxes, box.Around(keys.draw(f, p.LimitStatus, p.width-2, p.height-2, false, p.focused), p.width, p.height))
		}
		lines = append(lines, draw.Beside(boxes...)...)
	}
	if note := draw.Facts(filterMark(o.search), g.note); note != nil {
		lines = append(lines, draw.Cat(draw.Space(1), note))
	}
	return append(lines, demoHint(f)...)
}

// demoHint tells how to reach the demo, whose files are in a place of its own.
func demoHint(f frame) []draw.Line {
	if !f.Demo {
		return nil
	}
	command := newCommand(f).String()
	for _, lead := range []string{"Simulated callers, real limiter. From another terminal:", "Another terminal:"} {
		if line := draw.Words(draw.Muted.Text(lead), draw.Cool.Text(command)); line.Width() < f.width {
			return draw.Indent([]draw.Line{line}, 1)
		}
	}
	return draw.Indent(atMost(draw.Muted.Wrap("Another terminal: "+command, f.width-2), 3), 1)
}
