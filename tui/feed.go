package tui

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

const feedPage, feedLength = 500, 300

// A feed follows the record of decisions.
type feed struct {
	// bursts are newest first.
	bursts []burst
	// next is where to go on reading, and seen the newest event taken in.
	next, seen uint64
	// skipping is set while events come faster than they are read.
	skipping bool
	// process and uptime tell when another process, with another record, answers.
	process string
	uptime  engine.Duration
	// allNodes is set while the events are those of all nodes, which have other numbers.
	allNodes bool
}

func (fd *feed) load(f frame, q admin.EventQuery) query {
	otherProcess := f.status.Attached != fd.process || f.status.Uptime < fd.uptime
	switch {
	case f.status.AllNodes != fd.allNodes || otherProcess && fd.uptime == 0:
		// The same calls come again: with other numbers, or because they were read before the first status.
		*fd = feed{}
	case otherProcess:
		fd.next, fd.seen = 0, 0
	}
	fd.process = f.status.Attached
	fd.uptime = f.status.Uptime
	fd.allNodes = f.status.AllNodes
	q.AllNodes = fd.allNodes
	q.From = fd.next
	q.Count = feedPage
	return func(ctx context.Context, service admin.Service) (func(), error) {
		page, err := service.Events(ctx, q)
		behind := q.From != 0 && len(page.Events) == feedPage
		if behind && err == nil { // the newest matter more than the ones between
			q.From = 0
			page, err = service.Events(ctx, q)
		}
		return func() {
			fd.next = page.Next
			fd.skipping = behind || page.Lost > 0
			fd.bursts = slices.Clone(fd.bursts) // a list may hold the old ones
			for _, e := range page.Events {
				fd.add(e)
			}
			fd.bursts = fd.bursts[:min(len(fd.bursts), feedLength)]
		}, err
	}
}

func (fd *feed) add(e admin.Event) {
	if e.Seq <= fd.seen && fd.seen != 0 || e.Decision == nil && e.Recorded == nil {
		return
	}
	fd.seen = e.Seq
	came := outcomeOf(e)
	for i, b := range fd.bursts {
		if !b.Time.Truncate(time.Second).Equal(e.Time.Truncate(time.Second)) {
			break
		}
		if b.Policy == e.Policy && slices.Equal(b.Attrs, e.Attrs) && b.outcome == came {
			fd.bursts[i].count += 1 + e.Repeats
			return
		}
	}
	fd.bursts = slices.Insert(fd.bursts, 0, burst{e, came, 1 + e.Repeats})
}

func (fd *feed) note() draw.Line {
	if fd.skipping {
		return draw.Warn.Text("too fast to list them all")
	}
	return nil
}
