package tui

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

const narrowestPanel, roomyPanel, lowestPanel = 38, 62, 4

// A grid is the overview's layout at one moment.
type grid struct {
	// limits are all that pass the filter, in the order in which Tab visits them.
	limits []admin.LimitStatus
	focus  int
	rows   [][]panel
	// keySearch is the filter, unless that picks limits by name.
	keySearch string
	note      draw.Line
}

type panel struct {
	admin.LimitStatus
	width, height int
	focused       bool
}

// An activePeriod is a time in which a limit is in use. Its panel is sized for
// the whole period, so that the layout holds still while keys come and go.
type activePeriod struct {
	mostKeys int64
	// latest is the uptime at which the limit was last in use.
	latest engine.Duration
}

func (o *overview) noteActivity(s admin.Status) {
	for _, l := range s.Limits {
		known := o.active[l.Name]
		switch {
		case l.Keys > 0 || l.Banned > 0 || l.Full || l.Recent != admin.Tally{}:
			o.active[l.Name] = activePeriod{max(known.mostKeys, l.Keys), s.Uptime}
		case s.Uptime < known.latest || s.Uptime > known.latest+engine.Minute:
			delete(o.active, l.Name)
		}
	}
}

func (o *overview) isIdle(l admin.LimitStatus) bool {
	_, inUse := o.active[l.Name]
	return !inUse
}

func (o *overview) grid(f frame) grid {
	o.noteActivity(f.status)
	var g grid
	named := without(f.status.Limits, func(l admin.LimitStatus) bool { return !passesFilter(l.Name, o.search) })
	if len(named) == 0 {
		named = slices.Clone(f.status.Limits)
		g.keySearch = o.search
	}
	if len(named) == 0 {
		return g
	}
	open, idle := named, []admin.LimitStatus(nil)
	if g.keySearch == o.search { // a limit that is asked for by name has a panel
		open, idle = o.setIdleApart(named)
	}
	hasFocus := func(l admin.LimitStatus) bool { return l.Name == o.focus }
	folded := without(idle, hasFocus)
	count := len(named) - len(folded)
	room := f.height - f.past.height(f) - len(demoHint(f))
	if count > max(f.width/narrowestPanel, 1)*(room/lowestPanel) || o.search != "" || len(folded) > 0 {
		room-- // for the note
	}
	columns, page := gridShape(count, f.width, room)
	if count > page {
		// With more limits than panels, those sought or in trouble must not be out of sight.
		slices.SortStableFunc(open, func(a, b admin.LimitStatus) int { return o.rank(a) - o.rank(b) })
	}
	g.limits = slices.Concat(open, idle)
	g.focus = max(slices.IndexFunc(g.limits, hasFocus), 0)
	if g.focus >= len(open) {
		open = append(open, g.limits[g.focus])
	}
	first := min(g.focus, count-1) / page * page
	shown := open[first:min(first+page, count)]
	g.note = draw.Facts(pageNote(first, len(shown), count, g.keySearch), idleNote(folded))
	g.rows = o.panels(slices.Collect(slices.Chunk(shown, columns)), g.limits[g.focus].Name, f.width, room)
	return g
}

// setIdleApart sets none apart if all are idle: their panels then tell how to make a call.
func (o *overview) setIdleApart(limits []admin.LimitStatus) (inUse, idle []admin.LimitStatus) {
	for _, l := range limits {
		if o.isIdle(l) {
			idle = append(idle, l)
		} else {
			inUse = append(inUse, l)
		}
	}
	if inUse == nil {
		return idle, nil
	}
	return inUse, idle
}

// gridShape returns the number of panels in a row, and on a page.
func gridShape(count, width, height int) (columns, page int) {
	mostColumns := max(width/narrowestPanel, 1)
	mostRows := max(height/lowestPanel, 1)
	columns = min(max(width/roomyPanel, 2), mostColumns, count)
	if count == 4 {
		columns = min(columns, 2)
	}
	columns = min(max(columns, (count+mostRows-1)/mostRows), mostColumns)
	return columns, columns * mostRows
}

func (o *overview) panels(rows [][]admin.LimitStatus, focus string, width, height int) [][]panel {
	needs := make([]int, len(rows))
	for r, limits := range rows {
		for _, l := range limits {
			needs[r] = max(needs[r], int(min(o.active[l.Name].mostKeys, int64(height)))+2, lowestPanel)
		}
	}
	panels := make([][]panel, len(rows))
	for r, rowHeight := range shareByNeed(height, needs) {
		for c, l := range rows[r] {
			panels[r] = append(panels[r], panel{l, draw.Share(width, len(rows[r]), c), rowHeight, l.Name == focus})
		}
	}
	return panels
}

// shareByNeed shares total evenly, except that nobody gets more than they need while another has less.
func shareByNeed(total int, needs []int) []int {
	shares := make([]int, len(needs))
	for range total {
		wanting, smallest := -1, 0
		for i, share := range shares {
			if share < needs[i] && (wanting < 0 || share < shares[wanting]) {
				wanting = i
			}
			if share < shares[smallest] {
				smallest = i
			}
		}
		if wanting < 0 {
			wanting = smallest
		}
		shares[wanting]++
	}
	return shares
}

func (o *overview) rank(l admin.LimitStatus) int {
	switch {
	case o.hasMatch[l.Name]:
		return 0
	case l.Recent.Denied > 0 || l.Banned > 0 || l.Full:
		return 1
	case l.Recent.Shadow > 0:
		return 2
	}
	return 3
}

func pageNote(first, shown, count int, keySearch string) draw.Line {
	if shown == count {
		return nil
	}
	order := "those that deny first. Tab goes on, / finds one."
	if keySearch != "" {
		order = "those with a match first."
	}
	return draw.Muted.Textf("Limits %d-%d of %d, %s", first+1, first+shown, count, order)
}

func idleNote(limits []admin.LimitStatus) draw.Line {
	if len(limits) == 0 {
		return nil
	}
	var names []string
	for _, l := range limits {
		name := l.Name
		if l.IsOff {
			name += " (" + show.RuleInForce(l.Limit, l.OverrideCount) + ")"
		}
		names = append(names, name)
	}
	return draw.Words(draw.Plain.Text(show.Count(int64(len(limits)))+" idle:"), draw.Muted.Text(strings.Join(names, ", ")))
}
