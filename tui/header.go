package tui

import (
	"strconv"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// header returns the health, the tabs, and a banner for whatever needs attention.
func (m *model) header() []draw.Line {
	lines := []draw.Line{m.health(), m.tabBar()}
	banner := func(tone draw.Tone, label, text string) {
		const mostLines = 3
		badge := draw.Cat(draw.Space(1), tone.Text(" "+label+" "), draw.Space(1))
		for i, line := range draw.Plain.Wrap(text, m.width-badge.Width()-1) {
			if i < mostLines {
				lines = append(lines, draw.Cat(badge, line))
				badge = draw.Space(badge.Width())
			}
		}
	}
	p := &m.poll
	switch {
	case p.stale != "" && p.asOf.IsZero():
		banner(draw.Alarm, "NO CONNECTION", "Trying again: "+p.stale)
	case p.stale != "":
		banner(draw.Alarm, "STALE", "Showing "+clock(p.asOf)+" and reconnecting: "+p.stale)
	case p.refused != "":
		banner(draw.Alarm, "STALE", "This view could not be read: "+p.refused)
	}
	if p.serverStopped() {
		banner(draw.Alarm, "SERVER STOPPED", "It last answered at "+moment(p.served, p.asOf)+", "+countdown(engine.Duration(p.asOf.Sub(p.served)))+
			" ago. Calls to its ports fail, and are not counted here.")
	}
	if problem := p.status.Store.Error; problem != "" {
		banner(draw.Alarm, "STORE FAILING", problem)
	}
	if r := p.status.Record; r != nil && r.Error != "" {
		banner(draw.Notice, "NOT RECORDING", "Decisions go on. "+r.Error)
	}
	if a := p.status.Alerts; a != nil && a.Error != "" {
		banner(draw.Alarm, "ALERTS FAILING", "Not delivered "+show.AlertFailure(*a)+". "+show.Alerts(*a)+".")
	}
	if problem := show.FullLimits(p.status.Limits); problem != "" {
		banner(draw.Alarm, "FULL", problem)
	}
	for _, l := range p.status.Listeners {
		if l.TurningAway {
			banner(draw.Alarm, "PORT FULL", "The "+l.Name+" port is turning clients away, with "+show.Listener(l)+": "+show.ListenerRemedy)
		}
		if l.CredentialsError != "" {
			banner(draw.Alarm, "BAD CREDENTIALS", "The last good ones stay. "+l.CredentialsError)
		}
		envoyBanners(l.Envoy, banner)
	}
	if problem := p.status.PoliciesError; problem != "" && p.status.Node != "" {
		banner(draw.Notice, "FILE NOT IN FORCE", problem)
	} else if problem != "" {
		banner(draw.Notice, "INVALID FILE", "The last good limits stay. "+problem)
	}
	takeoverBanner(p.status.Takeover, banner)
	if trials := p.status.Trials; len(trials) > 0 {
		text := trialText(trials[0])
		if len(trials) > 1 {
			text += ", and " + strconv.Itoa(len(trials)-1) + " more under " + numbered(limitsTab)
		}
		mayAct := !p.status.ReadOnly && !trials[0].Paused
		if mayAct && p.status.PoliciesReadOnly {
			text += " · c: diff to keep it"
		} else if mayAct {
			text += " · c confirms"
		}
		banner(draw.Notice, "TRIAL", text)
	}
	return lines
}

func trialText(t admin.Trial) string {
	if t.Paused {
		return t.Limit + " " + t.Fields.String() + " is paused: the file has no limit that it fits"
	}
	return t.Limit + " " + t.Fields.String() + " reverts in " + countdown(max(t.EndsIn, engine.Millisecond))
}

func (m *model) health() draw.Line {
	s := m.poll.status
	name := draw.Cat(draw.Space(1), draw.Accent.Text("≋ "), draw.Strong.Text("sluice"))
	if m.poll.asOf.IsZero() {
		return name
	}
	var paused, readOnly, node, sync draw.Line
	if m.poll.paused {
		paused = draw.Words(draw.Notice.Text(" PAUSED "), draw.Accent.Text("p"), draw.Muted.Text("resumes"))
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

func clock(t time.Time) string { return t.Local().Format(time.TimeOnly) }
