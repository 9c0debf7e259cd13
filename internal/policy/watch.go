package policy

import (
	"context"
	"time"
)

const (
	pollEvery = 100 * time.Millisecond
	// settlePolls quiet polls in a row mean that a writer has finished.
	settlePolls = 3
)

// stamp differs whenever a file may have changed. It is zero for a missing file.
type stamp struct {
	file       uint64
	size, time int64
}

// Watch calls changed each time the file has settled after a change, until ctx
// ends. It also calls it once at the start, for a change made just before.
//
// It polls, because change notices miss swaps of a symlink further up the path
// and edits on network file systems.
func Watch(ctx context.Context, path string, changed func()) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	last, quiet := stampOf(path), 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now := stampOf(path); now != last {
			last, quiet = now, 0
		} else if quiet++; quiet == settlePolls {
			changed()
		}
	}
}
