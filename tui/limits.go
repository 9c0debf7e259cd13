package tui

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

// limits lists the limits, over the overrides of the selected one.
type limits struct {
	limits    list[admin.LimitStatus]
	overrides list[engine.Override]
	// of names the limit whose overrides are listed.
	of          string
	inOverrides bool
	search      string
}

func newLimits() *limits {
	return &limits{limits: list[admin.LimitStatus]{id: func(l admin.LimitStatus) string { return l.Name }}}
}

// overrideID leaves out the time left, which runs down.
func overrideID(o engine.Override) string {
	timed := o.For > 0
	o.For = 0
	return strings.Join([]string{selectionName(o.Match, o.Like), show.Effect(o), strconv.FormatBool(timed), strconv.FormatBool(o.InFile), o.Reason}, "\n")
}

// selected brings the list up to date with the status, and returns its selection.
func (s *limits) selected(f frame) (admin.LimitStatus, bool) {
	s.limits.showAll(without(f.status.Limits, func(l admin.LimitStatus) bool {
		return !passesFilter(l.Name+" "+string(l.Kind), s.search)
	}))
	if _, ok := s.limits.selection(); !ok && s.search != "" && len(s.limits.items) > 0 {
		s.limits.choose(0)
	}
	return s.limits.selection()
}

// heights returns those of the boxes of the limits and the overrides. The selected limit's terms have the rest.
func (s *limits) heights(f frame) (int, int) {
	// The terms keep their height while the selection moves, so that the list holds still.
	terms := 0
	for _, l := range f.status.Limits {
		if lines := limitTerms(l.Limit, f.width-4); len(lines) > 0 {
			terms = max(terms, min(len(lines)+2, f.height/4))
		}
	}
	room := f.height - terms
	top := min(max(len(f.status.Limits)+3, room/3), room*2/3)
	return top, room - top
}

func (s *limits) load(f frame) query {
	l, ok := s.selected(f)
	if l.Name != s.of {
		s.of = l.Name
		s.overrides = list[engine.Override]{id: overrideID}
	}
	if !ok {
		return all()
	}
	_, height := s.heights(f)
	offset, sought := s.overrides.wanted()
	return func(ctx context.Context, service admin.Service) (func(), error) {
		page, err := service.Overrides(ctx, engine.OverrideQuery{Limit: l.Name, Offset: offset, Count: max(height-3, 1)})
		return func() { s.overrides.showPage(page.Overrides, offset, page.Total, sought) }, err
	}
}

func openBinding(f frame, l admin.LimitStatus) binding {
	return keyOpen.does(func() { f.open(newKeysScreen(viewOf(l.Kind), l.Name)) })
}

func (s *limits) bindings(f frame) []binding {
	top, bottom := s.heights(f)
	l, ok := s.selected(f)
	bindings := []binding{keyAdd.does(func() { addLimitForm(f, kindViews[0].kinds[0]) })}
	if ok {
		bindings = append(bindings, keyOverride.does(func() { overrideForm(f, l.Limit, nil, effectNumbers) }))
		bindings = append(bindings, limitBindings(f, l)...)
	}
	if ok && s.inOverrides {
		bindings = append(bindings, keyPanel.does(func() { s.inOverrides = false }).called("limits"), keyBack.does(func() { s.inOverrides = false }))
		if o, ok := s.overrides.selection(); ok && s.of == l.Name {
			bindings = append(bindings, explainKey(f, l, subject{Request: engine.Request{Attrs: o.Match}, like: o.Like}),
				keyClear.does(func() { clearOverride(f, l.Limit, o) }).unless(o.InFile, "This override is in the policies file: remove it there."))
		}
		return append(bindings, s.overrides.bindings(f, bottom-3)...)
	}
	s.inOverrides = false
	bindings = slices.Concat(bindings, filterBindings(f, &s.search), moves(top-3, func(rows int) {
		s.limits.move(rows, top-3)
		f.refresh()
	}))
	if !ok {
		return bindings
	}
	return append(bindings, openBinding(f, l), keyPanel.does(func() { s.inOverrides = true }).called("overrides"),
		keyDelete.does(func() { deleteLimit(f, l) }).unless(len(f.status.Limits) == 1, "The last limit cannot be deleted. A cap or window of 0 turns it off."),
		keyCopy.does(func() { f.copy(l.Name) }))
}
