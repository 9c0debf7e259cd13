package tui

import (
	"context"

	"github.com/sluice/sluice/engine/admin"
)

// recordedCalls are the newest of some calls in the record on disk.
type recordedCalls struct {
	// bursts are newest first.
	bursts []burst
	// more is set if the record has older ones too.
	more bool
	gaps []admin.Gap
}

// readRecord pages back through the record until it has about q.Count events.
func readRecord(ctx context.Context, service admin.Service, q admin.LogQuery) (recordedCalls, error) {
	q.Newest = true
	var events []admin.Event
	var found recordedCalls
	for {
		page, err := service.Log(ctx, q)
		if err != nil {
			return recordedCalls{}, err
		}
		events = append(page.Events, events...)
		found.gaps = append(found.gaps, page.Gaps...)
		found.more = page.Next != ""
		q.After = page.Next
		if !found.more || len(events) >= q.Count {
			break
		}
	}
	var fd feed
	for _, e := range events {
		fd.add(e)
	}
	found.bursts = fd.bursts
	return found, nil
}

func recordFailure(err error) string { return "The record cannot be read: " + err.Error() }
