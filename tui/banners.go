package tui

import (
	"strconv"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// banners gathers the lines that tell of whatever needs attention.
type banners struct {
	width int
	lines []draw.Line
}

func drawBanners(p *poller, width int) []draw.Line {
	b := banners{width: width}
	b.connection(p)
	b.failures(p.status)
	for _, l := range p.status.Listeners {
		b.listener(l)
	}
	b.policiesFile(p.status)
	b.takeover(p.status.Takeover)
	b.trials(p.status)
	return b.lines
}

// add adds nothing for an empty text.
func (b *banners) add(tone draw.Tone, label, text string) {
	const mostLines = 3
	badge := draw.Cat(draw.Space(1), tone.Text(" "+label+" "), draw.Space(1))
	lines := draw.Plain.Wrap(text, b.width-badge.Width()-1)
	for _, line := range lines[:min(len(lines), mostLines)] {
		b.lines = append(b.lines, draw.Cat(badge, line))
		badge = draw.Space(badge.Width())
	}
}

func (b *banners) connection(p *poller) {
	switch {
	case p.stale != "" && p.asOf.IsZero():
		b.add(draw.Alarm, "NO CONNECTION", "Trying again: "+p.stale)
	case p.stale != "":
		b.add(draw.Alarm, "STALE", "Showing "+clock(p.asOf)+" and reconnecting: "+p.stale)
	case p.refused != "":
		b.add(draw.Alarm, "STALE", "This view could not be read: "+p.refused)
	}
	if p.serverStopped() {
		ago := countdown(engine.Duration(p.asOf.Sub(p.served)))
		b.add(draw.Alarm, "SERVER STOPPED", "It last answered at "+moment(p.served, p.asOf)+", "+ago+" ago. Calls to its ports fail, and are not counted here.")
	}
	b.add(draw.Alarm, "NODES STOPPED", show.Unserved(p.status))
}

func (b *banners) failures(s admin.Status) {
	b.add(draw.Alarm, "STORE FAILING", s.Store.Error)
	if s.Record != nil {
		b.add(draw.Notice, "NOT RECORDING", prefixed("Decisions go on. ", s.Record.Error))
	}
	if a := s.Alerts; a != nil && a.Error != "" {
		b.add(draw.Alarm, "ALERTS FAILING", "Not delivered "+show.AlertFailure(*a)+". "+show.Alerts(*a)+".")
	}
	b.add(draw.Alarm, "FULL", show.FullLimits(s.Limits))
}

func (b *banners) listener(l admin.Listener) {
	if l.TurningAway {
		b.add(draw.Alarm, "PORT FULL", "The "+l.Name+" port is turning clients away, with "+show.Listener(l)+": "+show.ListenerRemedy)
	}
	b.add(draw.Alarm, "BAD CREDENTIALS", prefixed("The last good ones stay. ", l.CredentialsError))
	if l.Envoy != nil {
		b.envoy(l.Envoy)
	}
}

// envoy tells of the last minute's trouble.
func (b *banners) envoy(t *admin.EnvoyTrouble) {
	if t.Failures > 0 && t.LastFailureAgo < engine.Minute {
		b.add(draw.Alarm, "ENVOY FAILING", show.EnvoyFailures(t))
	}
	recent := without(t.UnknownDomains, func(u admin.UnknownDomain) bool { return u.Ago >= engine.Minute })
	if len(recent) == 0 {
		return
	}
	text := show.UnknownDomain(recent[0])
	if len(recent) > 1 {
		text += "; 'sluice status' lists " + strconv.Itoa(len(recent)-1) + " more"
	}
	b.add(draw.Notice, "UNKNOWN DOMAIN", text)
}

func (b *banners) policiesFile(s admin.Status) {
	if s.Node != "" {
		b.add(draw.Notice, "FILE NOT IN FORCE", s.PoliciesError)
	} else {
		b.add(draw.Notice, "INVALID FILE", prefixed("The last good limits stay. ", s.PoliciesError))
	}
}

// takeover shows a takeover for a minute, and one that failed for longer. t may be nil.
func (b *banners) takeover(t *admin.Takeover) {
	switch {
	case t != nil && t.Error != "" && t.Ago < 10*engine.Minute:
		b.add(draw.Alarm, "UPGRADE FAILED", show.Takeover(*t))
	case t != nil && t.Ago < engine.Minute:
		b.add(draw.Notice, "UPGRADED", show.Takeover(*t))
	}
}

func (b *banners) trials(s admin.Status) {
	if len(s.Trials) == 0 {
		return
	}
	t := s.Trials[0]
	text := show.Trial(t)
	if len(s.Trials) > 1 {
		text += ", and " + strconv.Itoa(len(s.Trials)-1) + " more under " + numbered(limitsTab)
	}
	mayAct := !s.ReadOnly && !t.Paused
	if mayAct && s.PoliciesReadOnly {
		text += " · c: diff to keep it"
	} else if mayAct {
		text += " · c confirms"
	}
	b.add(draw.Notice, "TRIAL", text)
}
