package wire

import (
	"context"
	"time"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/nudge"
)

const (
	followPage     = 5000
	followInterval = 50 * time.Millisecond
)

// TailLine is a line of the Tail stream: an event, or the number of events
// that a slow reader missed.
type TailLine struct {
	*admin.Event
	Lost uint64 `json:"lost,omitempty"`
}

// Follow hands each page of new events to emit, until ctx ends or a call
// fails. The first page comes at once, and holds up to q.Count earlier events.
func Follow(ctx context.Context, source admin.Inspector, q admin.EventQuery, emit func(admin.EventPage) error) error {
	earlier := q.Count
	q.From = 0
	q.Count = max(earlier, 1)
	for {
		page, err := source.Events(ctx, q)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		if q.From == 0 && earlier == 0 {
			page.Events = nil
		}
		if q.From == 0 || len(page.Events) > 0 || page.Lost > 0 {
			if err := emit(page); err != nil {
				return err
			}
		}
		q.From = page.Next
		q.Count = followPage
		if len(page.Events) < followPage {
			nudge.Sleep(ctx.Done(), followInterval)
		}
	}
}
