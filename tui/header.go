package tui

import (
	"strconv"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// header returns the health, the tabs, and a banner for whatever needs attention.
func (m *model) header() []draw.Line {
	return append([]draw.Line{m.health(), m.tabBar()}, drawBanners(&m.poll, m.width)...)
}

func (m *model) health() draw.Line {
	s := m.poll.status
	name := draw.Cat(draw.Space(1), draw.Accent.Text("≋ "), draw.Strong.Text("sluice"))
	if m.poll.asOf.IsZero() {
		return name
	}
	var paused, readOnly, node, sync draw.Line
	if m.poll.paused {
		paused = draw.Words(draw.Notice.Text(" PAUSED "), hint("p", "resumes"))
	}
	if s.ReadOnly {
		readOnly = draw.Warn.Text("read-only")
	}
	if s.Node != "" {
		node = figure("node", s.Node)
	}
	if s.Store.SyncP99Micros > 0 {
		sync = figure("sync p99", strconv.FormatFloat(float64(s.Store.SyncP99Micros)/1000, 'f', 1, 64)+"ms")
	}
	mode := draw.Plain.Text("embedded")
	address := draw.Line(nil)
	if s.Attached != "" {
		mode = draw.Plain.Text("attached")
		address = draw.Muted.Text("to " + s.Attached)
	}
	var count int64
	for _, l := range s.Limits {
		count += l.Keys
	}
	keys := figure("keys", show.Count(count))
	memory := figure("memory", show.Memory(s.Memory))
	revision := figure("rev", show.Count(s.Revision))
	left := func(facts ...draw.Line) draw.Line {
		return draw.Join(draw.Space(2), name, paused, draw.Facts(facts...))
	}
	rates := draw.Cat(trafficNow(s, m.poll.outage()), draw.Space(1))
	// Near its bound, the memory matters more than the rest.
	urgent := sync
	if draw.Fraction(s.Memory.Used, s.Memory.Most) >= 0.75 {
		urgent = memory.In(draw.Warn)
		memory = urgent
	}
	return draw.Spread(m.width, draw.First(m.width-rates.Width()-2,
		left(draw.Words(mode, address), readOnly, node, revision, keys, memory, sync),
		left(mode, readOnly, node, revision, keys, memory, sync),
		left(mode, readOnly, node, revision, keys, urgent),
		left(mode, readOnly, revision, urgent),
		left(readOnly, revision, urgent),
	), rates)
}

func trafficNow(s admin.Status, outage string) draw.Line {
	if outage != "" {
		return draw.Bad.Text(outage)
	}
	var node draw.Line
	if s.Node != "" && !s.AllNodes {
		node = draw.Muted.Text("this node:")
	}
	last := lastSecond(s)
	return draw.Words(node, draw.Muted.Text("allowed"), draw.Good.Text(show.Count(last.Allowed)+"/s"),
		draw.Muted.Text("denied"), deniedTone(last.Denied).Text(show.Count(last.Denied)+"/s"))
}

func (m *model) tabBar() draw.Line {
	bar := func(pad, gap string, titled bool) draw.Line {
		var line draw.Line
		for i, t := range m.tabs {
			number := strconv.Itoa(i + 1)
			title := " " + t.title
			label := draw.Accent.Text(pad + number)
			switch {
			case i == m.tab:
				label = draw.Badge.Text(pad + number + title + pad)
			case titled:
				label = draw.Cat(label, draw.Muted.Text(gap+t.title+pad))
			}
			line = draw.Cat(line, draw.Space(1), label)
		}
		return line
	}
	return draw.First(m.width, bar(" ", " ", true), bar("", " ", true), bar("", "", true), bar("", " ", false))
}
