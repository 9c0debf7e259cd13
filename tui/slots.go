package tui

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/tui/internal/draw"
)

// Slots are boxes, held or free.
var slotsView = &kindView{
	title:   "Slots",
	kinds:   []engine.Kind{engine.Slots},
	about:   "Slots limit how much each key has in flight at once.",
	counts:  true,
	picture: slotsPicture,
	axis:    func(engine.Limit, int) draw.Line { return draw.Muted.Text("■ held  □ free") },

	time: func(u engine.Usage) engine.Duration {
		if len(u.Leases) == 0 {
			return 0
		}
		return u.Leases[0].Age
	},
	timeTitle: "oldest",
}

func slotsPicture(u engine.Usage, width int) draw.Line {
	const labelled, widest = 14, 32
	slots := max(u.Size, u.Used)
	if slots < 1 || slots > int64(width) {
		return usageGauge(u, width)
	}
	each := min((width+1)/int(slots), widest) // the last needs no gap after it
	if each < labelled {
		each = min(each, 2)
	}
	var line draw.Line
	for i := range int(slots) {
		slot := draw.Muted.Text("□")
		if int64(i) < u.Used {
			slot = pressureTone(u).Text("■")
		}
		if each >= labelled && i < len(u.Leases) {
			name := draw.Plain.Text(leaseName(u.Leases[i]))
			if each >= widest {
				name = draw.Words(name.Clip(each-10), draw.Muted.Text(countdown(u.Leases[i].Age)))
			}
			slot = draw.Words(slot, name.Clip(each-3))
		}
		line = append(line, slot.Fit(each)...)
	}
	return line.Cut(0, width)
}

func leaseName(lease engine.Lease) string {
	if lease.Note != "" {
		return lease.Note
	}
	return lease.ID
}

// leaseList shows the leases of one key, with one of them picked.
type leaseList struct {
	list[engine.Lease]
	of string
}

func newLeaseList() *leaseList {
	return &leaseList{list: list[engine.Lease]{id: func(l engine.Lease) string { return l.ID }}}
}

// follow shows the leases of u. Once the picked lease has ended none is picked,
// so that a release meant for it cannot hit another.
func (l *leaseList) follow(u engine.Usage) {
	if of := u.Limit + " " + u.Key.String(); of != l.of {
		l.of = of
		l.rewind()
	}
	l.showAll(u.Leases)
}

func (l *leaseList) bindings(f frame, u engine.Usage, height int) []binding {
	if u.Kind != engine.Slots {
		return nil
	}
	lease, ok := l.selection()
	return []binding{
		keyLease.takes(func(press string) { l.move(direction(press), height) }).unless(len(u.Leases) == 0, "This key holds no lease."),
		keyRelease.does(func() { releaseLease(f, u, lease) }).unless(!ok, "No lease is picked: [ and ] pick one."),
	}
}

// draw returns a heading and the leases, in at most height rows.
func (l *leaseList) draw(width, height int, focused bool) []draw.Line {
	idWidth := len("lease")
	for _, lease := range l.items {
		idWidth = max(idWidth, draw.Plain.Text(lease.ID).Width())
	}
	table := draw.NewTable(width,
		draw.Column{Title: "lease", Width: max(min(idWidth, width/2), 1)},
		draw.Column{Title: "age", Width: 6, Right: true},
		draw.Column{Title: "expires in", Width: 10, Right: true},
		draw.Column{Title: "note", Width: 1, Grow: 1},
	)
	return append([]draw.Line{table.Head()}, l.rows(height-1, func(lease engine.Lease, selected bool) draw.Line {
		return table.Row(selected && focused, draw.Plain.Text(lease.ID), draw.Plain.Text(countdown(lease.Age)),
			draw.Plain.Text(countdown(lease.ExpiresIn)), draw.Muted.Text(lease.Note))
	})...)
}
