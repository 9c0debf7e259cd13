package tui

import (
	"cmp"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// Slots are boxes, held or free.
var slotsView = &kindView{
	tab:        "Slots",
	kinds:      []engine.Kind{engine.Slots},
	about:      "Slots limit how much each key has in flight at once.",
	showsCount: true,
	picture:    slotsPicture,
	axis:       func(int) draw.Line { return draw.Muted.Text("■ held  □ free") },

	time: func(u engine.Usage) engine.Duration {
		if len(u.Leases) == 0 {
			return 0
		}
		return u.Leases[0].Age
	},
	timeTitle: "oldest",

	whyFull: func(u engine.Usage, _ int64) string {
		return "It holds " + show.Count(u.Used) + " of " + show.Plural(u.Size, "slot") + "."
	},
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
			name := draw.Plain.Text(cmp.Or(u.Leases[i].Note, u.Leases[i].ID))
			if each >= widest {
				name = draw.Words(name.Clip(each-10), draw.Muted.Text(countdown(u.Leases[i].Age)))
			}
			slot = draw.Words(slot, name.Clip(each-3))
		}
		line = append(line, slot.Fit(each)...)
	}
	return line.Cut(0, width)
}
