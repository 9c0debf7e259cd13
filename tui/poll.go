package tui

import (
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/sluice/sluice/engine/admin"
)

const (
	// The service is asked often while the picture changes, and seldom while it does not.
	shortestInterval = 200 * time.Millisecond
	longestInterval  = time.Second
	// A status is cheap, so a slow one means trouble. A page may need a scan.
	statusTimeout = 3 * time.Second
	pageTimeout   = 20 * time.Second
)

// poller holds the latest status. It has at most one poll under way, so a slow
// service is asked less often and not more.
type poller struct {
	status admin.Status
	asOf   time.Time
	// stale says why the service did not answer, refused why it gave no page.
	stale, refused string
	paused         bool
	// served is when a server last answered. If another process does now, callers have nobody to ask.
	served  time.Time
	outages []stretch

	// cancel is set while a poll is under way, and again if another must follow it.
	cancel context.CancelFunc
	again  bool
	// round tells the latest timer from the earlier ones.
	round          int
	interval       time.Duration
	pictureChanged bool
}

type pollDue struct{ round int }

func isServer(s admin.Status) bool { return len(s.Listeners) > 0 }

func (p *poller) serverStopped() bool { return !p.served.IsZero() && !isServer(p.status) }

func (p *poller) outage() string {
	switch {
	case p.stale != "":
		return "no answer"
	case p.serverStopped() || p.status.UnservedFor > 0:
		return "no server"
	}
	return ""
}

// abandon drops the reply that is on its way.
func (p *poller) abandon() {
	if p.cancel != nil {
		p.cancel()
	}
	p.cancel = nil
	p.again = false
	p.refused = ""
}

func (m *model) togglePause() {
	m.poll.abandon()
	m.poll.paused = !m.poll.paused
	if !m.poll.paused {
		m.refresh()
	}
}

func (m *model) pollIfDue(due pollDue) {
	if due.round == m.poll.round && !m.poll.paused {
		m.refresh()
	}
}

func (m *model) refresh() {
	p := &m.poll
	p.again = p.cancel != nil
	if p.again {
		return
	}
	p.round++
	load := m.screen().load(m.frame())
	p.cancel = m.start(func(ctx context.Context, service admin.Service) func() {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		brief, cancelBrief := context.WithTimeout(ctx, statusTimeout)
		defer cancelBrief()
		status, err := service.Status(brief)
		if err != nil {
			return func() { m.pollFailed(err) }
		}
		keep, err := load(ctx, service)
		asOf := time.Now()
		return func() { m.polled(status, asOf, keep, err) }
	})
}

func (m *model) pollFailed(err error) {
	m.poll.stale = err.Error()
	if errors.Is(err, context.DeadlineExceeded) {
		m.poll.stale = "no answer"
	}
	m.pollLater()
}

func (m *model) polled(status admin.Status, asOf time.Time, keep func(), err error) {
	p := &m.poll
	// The page was asked for by the limits of the status before this one.
	outdated := p.asOf.IsZero() || status.Revision != p.status.Revision
	p.status = status
	p.asOf = asOf
	if isServer(status) {
		p.served = asOf
	}
	if p.serverStopped() {
		p.outages = slices.DeleteFunc(p.outages, func(o stretch) bool { return o.since.Equal(p.served) })
		p.outages = append(p.outages, stretch{p.served, asOf})
	}
	p.stale = ""
	p.refused = ""
	p.again = p.again || outdated
	switch {
	case err == nil:
		keep()
	case !outdated:
		p.refused = err.Error()
	}
	m.pollLater()
}

func (m *model) pollLater() {
	p := &m.poll
	p.cancel = nil
	if p.again {
		m.refresh()
		return
	}
	p.interval = min(max(p.interval*3/2, shortestInterval), longestInterval)
	if p.pictureChanged {
		p.interval = shortestInterval
		p.pictureChanged = false
	}
	due := pollDue{p.round}
	m.commands = append(m.commands, tea.Tick(p.interval, func(time.Time) tea.Msg { return due }))
}
