package tui

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

// keysScreen pages through the keys of one limit at a time, among those of a tab.
type keysScreen struct {
	view   *kindView
	limit  string
	lists  keyLists
	leases *leaseList
	filter listing
}

var keyOrders = []engine.KeyOrder{engine.ByPressure, engine.ByUsed, engine.ByReset, engine.ByKey}

func newKeysScreen(view *kindView, limit string) *keysScreen {
	return &keysScreen{view: view, limit: limit, lists: keyLists{}, leases: newLeaseList(), filter: listing{order: keyOrders[0]}}
}

// limits returns the limits of this tab, and which of them is shown.
func (s *keysScreen) limits(f frame) ([]admin.LimitStatus, int) {
	limits := without(f.status.Limits, func(l admin.LimitStatus) bool { return viewOf(l.Kind).tab != s.view.tab })
	return limits, max(slices.IndexFunc(limits, func(l admin.LimitStatus) bool { return l.Name == s.limit }), 0)
}

// heights returns those of the keys and of the leases or queue below them, and the number of keys in view.
func (s *keysScreen) heights(f frame) (keys, leases, rows int) {
	limits, shown := s.limits(f)
	if len(limits) > 0 && (limits[shown].Kind.Leases() || hasQueue(limits[shown])) {
		leases = min(max(f.height/3, 5), f.height/2)
	}
	return f.height - leases, leases, f.height - leases - 3
}

// selected returns the selected key, whose leases are then the ones listed.
func (s *keysScreen) selected(l admin.LimitStatus) engine.Usage {
	u, _ := s.lists.of(l).selection()
	s.leases.follow(u)
	return u
}

func (s *keysScreen) load(f frame) query {
	limits, shown := s.limits(f)
	if len(limits) == 0 {
		return all()
	}
	s.limit = limits[shown].Name
	_, _, rows := s.heights(f)
	return s.lists.of(limits[shown]).load(s.limit, s.filter, rows, true)
}

func (s *keysScreen) bindings(f frame) []binding {
	limits, shown := s.limits(f)
	if len(limits) == 0 {
		return []binding{keyAdd.does(func() { addLimitForm(f, s.view.kinds[0]) })}
	}
	l := limits[shown]
	_, leases, rows := s.heights(f)
	bindings := slices.Concat(s.lists.of(l).bindings(f, l, rows), s.leases.bindings(f, s.selected(l), leases-3), filterBindings(f, &s.filter.search))
	if len(limits) > 1 {
		bindings = append(bindings, keyPanel.takes(func(press string) {
			s.limit = limits[cycle(shown, len(limits), press)].Name
			f.refresh()
		}))
	}
	return append(bindings, keySort.takes(func(press string) {
		if press == "S" {
			s.filter.reverse = !s.filter.reverse
		} else {
			s.filter.order = keyOrders[cycle(slices.Index(keyOrders, s.filter.order), len(keyOrders), press)]
		}
		f.refresh()
	}))
}

func (s *keysScreen) draw(f frame) []draw.Line {
	limits, shown := s.limits(f)
	if len(limits) == 0 {
		next := s.view.about
		if !f.status.ReadOnly {
			next += "\nPress n to add one."
		}
		return emptyState(f.width, f.height, "There are no "+strings.ToLower(s.view.tab)+" among the limits.", next)
	}
	l := limits[shown]
	keys := s.lists.of(l)
	height, leases, rows := s.heights(f)
	order := "by " + string(s.filter.order)
	if s.filter.reverse {
		order += ", reversed"
	}
	var others, ranked draw.Line
	if len(limits) > 1 {
		others = draw.Words(draw.Muted.Textf("%d of %d,", shown+1, len(limits)), hint("tab", limits[(shown+1)%len(limits)].Name))
	}
	if keys.pinned() && keys.selected.Used > 0 {
		ranked = draw.Muted.Text("the selected key ranks elsewhere")
	}
	if keys.rankedAgo > 2*engine.Second {
		order += " as of " + countdown(keys.rankedAgo) + " ago"
	}
	title := limitTitle(f, l, f.width-4)
	lines := draw.Box{
		Title: title, Aside: draw.First(f.width-title.Width()-6, draw.Facts(limitDenials(f, l), others), others),
		Foot: draw.Facts(filterMark(s.filter.search), draw.Muted.Text(order), ranked), FootAside: keys.position(rows, "key"),
	}.Around(keys.draw(f, l, f.width-2, height-2, true, true), f.width, height)
	return append(lines, s.drawSelected(f, l, leases)...)
}

// drawSelected draws who holds the selected key, and who waits for it.
func (s *keysScreen) drawSelected(f frame, l admin.LimitStatus, height int) []draw.Line {
	u := s.selected(l)
	switch {
	case !hasQueue(l) || l.Kind.Leases() && u.Waiting == 0 && f.width < 100:
		return s.drawLeases(u, f.width, height)
	case !l.Kind.Leases():
		return drawQueueBox(f, l, u, f.width, height)
	}
	left := f.width / 2
	return draw.Beside(s.drawLeases(u, left, height), drawQueueBox(f, l, u, f.width-left, height))
}

func (s *keysScreen) drawLeases(u engine.Usage, width, height int) []draw.Line {
	box := draw.Box{Title: draw.Strong.Text("Leases"), FootAside: s.leases.position(height-3, "lease")}
	if len(u.Leases) == 0 {
		return emptyBox(box, width, height, "", "Select a key that holds slots to see its leases.")
	}
	box.Title = draw.Words(box.Title, draw.Muted.Text("of "+keyName(u.Key)))
	return box.Around(s.leases.draw(width-2, height-2, true), width, height)
}
