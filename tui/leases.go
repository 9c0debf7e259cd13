package tui

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/tui/internal/draw"
)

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
	if !u.Kind.Leases() {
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
	ids := linesOf(l.items, func(lease engine.Lease) draw.Line { return draw.Plain.Text(lease.ID) })
	idWidth := widest(len("lease"), ids)
	table := draw.NewTable(width,
		draw.Column{Title: "lease", Width: max(min(idWidth, width*2/5), 1), Peers: ids},
		draw.Column{Title: "age", Width: 6, Right: true},
		draw.Column{Title: "expires in", Width: 10, Right: true, Needs: 50},
		draw.Column{Title: "note", Width: 1, Grow: 1},
	)
	return l.headedRows(table, height, func(lease engine.Lease, selected bool) draw.Line {
		return table.Row(selected && focused, draw.Plain.Text(lease.ID), draw.Plain.Text(countdown(lease.Age)),
			draw.Plain.Text(countdown(lease.ExpiresIn)), draw.Muted.Text(lease.Note))
	})
}
