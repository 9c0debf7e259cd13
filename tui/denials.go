package tui

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// denials ranks who is being denied, over a feed of the denials as they come.
type denials struct {
	// The rows are of the stretch shown, which is zero for the present.
	shown   stretch
	ranking admin.DenialRanking
	past    fetch[pastQuery, pastDenials]
	ranks   list[rankingRow]
	feed    feed
	events  list[burst]
	// inFeed gives the feed the selection. It then holds still, once it has a row.
	inFeed bool
	search string
	// banned has the keys that are, by keyID.
	banned map[string]bool
}

func keyID(limit string, key engine.Attrs) string { return limit + " {" + key.String() }

// A rankingRow is one row of the ranking: a limit, or one of its keys.
type rankingRow struct {
	admin.LimitDenials
	key *admin.KeyDenials
}

func newDenials() *denials {
	return &denials{
		ranks: list[rankingRow]{id: func(r rankingRow) string {
			if r.key == nil {
				return r.Limit
			}
			return keyID(r.Limit, r.key.Key)
		}},
		events: list[burst]{id: burstID},
	}
}

// heights returns those of the ranking's box and the feed's.
func (d *denials) heights(f frame) (int, int) {
	room := f.height
	if hasCharts(f) {
		room -= f.past.height(f)
	}
	ranking := room * 3 / 5
	return ranking, room - ranking
}

// hasCharts leaves a small screen to the denials, until the operator looks back.
func hasCharts(f frame) bool { return f.past.inUse() || f.height >= 30 }

// keysOfEach lets the limits share the box. A filter looks further down.
func (d *denials) keysOfEach(f frame) int {
	if d.search != "" || f.past.limit != "" {
		return engine.DefaultPage
	}
	height, _ := d.heights(f)
	return max((height-3)/max(len(d.ranking.Limits), 1)-1, 3)
}

func (d *denials) load(f frame) query {
	f.past.load(f)
	if f.past.hasCursor() {
		return d.loadPast(f)
	}
	q := admin.DenialQuery{Count: d.keysOfEach(f)}
	return all(d.feed.load(f, admin.EventQuery{Denied: true, Alerts: true}), d.loadBans(f), func(ctx context.Context, service admin.Service) (func(), error) {
		ranking, err := service.Denials(ctx, q)
		return func() { d.show(f, stretch{}, ranking, d.feed.bursts) }, err
	})
}

// loadBans asks only the limits that have some. Their banned keys rank first.
func (d *denials) loadBans(f frame) query {
	return func(ctx context.Context, service admin.Service) (func(), error) {
		banned := map[string]bool{}
		for _, l := range f.status.Limits {
			if l.Banned == 0 {
				continue
			}
			page, err := service.Keys(ctx, engine.KeyQuery{Limit: l.Name, Count: int(min(l.Banned, engine.DefaultPage)), Live: true})
			if err != nil {
				return nil, err
			}
			for _, u := range page.Keys {
				banned[keyID(l.Name, u.Key)] = u.BannedFor > 0
			}
		}
		return func() { d.banned = banned }, nil
	}
}

func (d *denials) show(f frame, at stretch, ranking admin.DenialRanking, bursts []burst) {
	isCharted := func(limit string) bool { return f.past.limit == "" || limit == f.past.limit }
	ranking.Limits = without(ranking.Limits, func(l admin.LimitDenials) bool { return l.Denied == 0 || !isCharted(l.Limit) })
	d.ranking = ranking
	if at != d.shown {
		d.shown = at
		d.inFeed = false
		d.ranks.selected = nil
	}
	var ranks []rankingRow
	for _, l := range d.ranking.Limits {
		rows := []rankingRow{{l, nil}}
		for _, k := range l.Top {
			if len(rows) <= d.keysOfEach(f) && passesFilter(l.Limit+" "+k.Key.String(), d.search) {
				rows = append(rows, rankingRow{l, &k})
			}
		}
		if len(rows) > 1 {
			ranks = append(ranks, rows...)
		}
	}
	if d.ranks.selected == nil {
		d.ranks.at = 1 // the noisiest key, under its limit
	}
	d.ranks.showAll(ranks)
	if !d.inFeed || len(d.events.items) == 0 {
		d.events.rewind()
		d.events.top = 0
		d.events.showAll(without(bursts, func(b burst) bool {
			return !isCharted(b.limit) || !passesFilter(b.limit+" "+b.Attrs.String(), d.search)
		}))
	}
}

func (d *denials) bindings(f frame) []binding {
	r, _ := d.ranks.selection()
	limit := r.Limit
	if b, ok := d.events.selection(); ok && d.inFeed {
		limit = b.limit
	}
	rows := d.rankingBindings
	if d.inFeed {
		rows = d.feedBindings
	}
	return slices.Concat([]binding{keyPanel.does(func() { d.inFeed = !d.inFeed })}, rows(f), f.past.bindings(f, limit))
}

func (d *denials) rankingBindings(f frame) []binding {
	height, _ := d.heights(f)
	bindings := append(d.ranks.bindings(f, height-3), filterBindings(f, &d.search)...)
	r, _ := d.ranks.selection()
	l, ok := f.limit(r.Limit)
	switch {
	case !ok:
		return bindings
	case r.key == nil:
		return slices.Concat(bindings, limitBindings(f, l), []binding{openBinding(f, l)})
	}
	return append(bindings, d.keyBindings(f, l, r.key.Key)...)
}

func (d *denials) feedBindings(f frame) []binding {
	_, height := d.heights(f)
	bindings := append(d.events.bindings(f, height-2), keyBack.does(func() { d.inFeed = false }))
	b, _ := d.events.selection()
	l, ok := f.limit(b.limit)
	if !ok {
		return bindings
	}
	// Only a take is sure to be a whole call. This binding comes first, and so wins over that of its key.
	if b.Action == admin.ActionTake {
		call := subject{Request: b.Request(), limit: l.Name, inPast: d.isPast()}
		bindings = append(bindings, keyExplain.does(func() { f.open(newExplain(call)) }))
	}
	return append(bindings, d.keyBindings(f, l, l.Key(b.Attrs))...)
}

func (d *denials) keyBindings(f frame, l admin.LimitStatus, key engine.Attrs) []binding {
	explain := explainKey(f, l, subject{Request: engine.Request{Attrs: key}, inPast: d.isPast()})
	return slices.Concat(limitBindings(f, l), keyBindings(f, l, key, d.banned[keyID(l.Name, key)]), []binding{explain})
}
