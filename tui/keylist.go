package tui

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A keyList is the visible page of one limit's keys.
type keyList struct {
	list[engine.Usage]
	table usageTable
	// asked is the filter and order that the rows are wanted in.
	asked listing
	// rankedAgo is the age of the order. The figures are always current.
	rankedAgo engine.Duration
	// example is a call that makes a key under the limits of exampleRevision.
	example         engine.Request
	exampleRevision int64
}

type listing struct {
	search  string
	order   engine.KeyOrder
	reverse bool
}

// keyLists has a list for each limit that has been in view.
type keyLists map[string]*keyList

func (lists keyLists) of(l admin.LimitStatus) *keyList {
	// A limit with another kind, unit or attributes has other keys.
	id := l.Name + " " + string(l.Kind) + " " + l.Unit() + " " + perNames(l.Per)
	if lists[id] == nil {
		lists[id] = &keyList{list: list[engine.Usage]{pins: true, id: func(u engine.Usage) string { return u.Key.String() }}}
	}
	return lists[id]
}

// load asks for height rows. With follow, the selected key stays in view wherever it ranks.
func (k *keyList) load(limit string, filter listing, height int, follow bool) query {
	if filter != k.asked || !follow {
		k.asked = filter
		k.rewind()
	}
	offset, sought := k.wanted()
	q := engine.KeyQuery{
		Limit: limit, Search: filter.search, Order: filter.order, Reverse: filter.reverse,
		Offset: offset, Count: max(height, 1), Live: true,
	}
	if k.selected != nil && sought == nil {
		q.Follow = k.selected.Key
	}
	return func(ctx context.Context, service admin.Service) (func(), error) {
		page, err := service.Keys(ctx, q)
		return func() {
			k.showPage(page.Keys, offset, page.Total, sought)
			k.rankedAgo = page.RankedAgo
			switch {
			case k.pinned() && page.Followed != nil && slices.Equal(page.Followed.Key, k.selected.Key):
				k.selected = page.Followed
			case k.pinned() && len(k.selected.Key) == 0: // the one shared key, which cannot be followed, has run out
				k.selected = nil
			}
		}, err
	}
}

// draw returns the rows in view, under a heading if headed.
func (k *keyList) draw(f frame, l admin.LimitStatus, width, height int, headed, focused bool) []draw.Line {
	if len(k.items) == 0 && !k.pinned() {
		return k.drawEmpty(f, l, width, height)
	}
	shown := k.items
	if k.pinned() {
		shown = append(slices.Clip(shown), *k.selected)
	}
	for _, u := range shown {
		k.table.fit(u, f.asOf)
	}
	k.table.keys = linesOf(shown, func(u engine.Usage) draw.Line { return keyValues(u.Key) })
	head, row := k.table.layout(l.Limit, width, headed, f.asOf)
	var lines []draw.Line
	if headed {
		lines = append(lines, head)
	}
	return append(lines, k.rows(height-len(lines), func(u engine.Usage, selected bool) draw.Line {
		return row(u, selected && focused)
	})...)
}

func (k *keyList) drawEmpty(f frame, l admin.LimitStatus, width, height int) []draw.Line {
	switch {
	case !k.loaded || k.total > 0:
		return emptyState(width, height, "", "Loading…")
	case k.asked.search != "":
		return emptyState(width, height, "No live key matches.", howToClearFilter)
	case l.IsOff && l.OverrideCount > 0:
		return emptyState(width, height, "Only its overrides are in force.", numbered(limitsTab)+" lists them.")
	case l.IsOff && f.status.ReadOnly:
		return emptyState(width, height, "This limit is off.", "An admin can give it numbers.")
	case l.IsOff:
		return emptyState(width, height, "This limit is off.", "Press e to give it numbers.")
	}
	if k.example.Policy == "" || k.exampleRevision != f.status.Revision {
		k.example = exampleCall(f.status, l.Limit)
		k.exampleRevision = f.status.Revision
	}
	return emptyState(width, height, "No live keys. To make one:", newCommand(f, "take").request(k.example).String())
}

func exampleCall(s admin.Status, l engine.Limit) engine.Request {
	call := rulesOf(s, l.Policy()).planning().sample(subject{Request: engine.Request{Policy: l.Policy()}, limit: l.Name, isKey: true}, nil)
	for i, attr := range call.Attrs {
		call.Attrs[i].Value = strings.ReplaceAll(attr.Value, newValue, "test")
	}
	return call.Request
}

// bindings are the keys that move through the list and act on its selection.
func (k *keyList) bindings(f frame, l admin.LimitStatus, height int) []binding {
	bindings := append(k.list.bindings(f, height), limitBindings(f, l)...)
	if u, ok := k.selection(); ok {
		bindings = append(bindings, keyBindings(f, l, u.Key, u.BannedFor > 0)...)
		bindings = append(bindings, explainKey(f, l, subject{Request: engine.Request{Attrs: u.Key}, tier: u.Tier}))
	}
	return bindings
}
