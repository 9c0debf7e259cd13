package policy

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/nudge"
)

const (
	pollEvery = 100 * time.Millisecond
	// settlePolls quiet polls in a row mean that a writer has finished.
	settlePolls = 3
)

// fileVersion differs whenever a file may have changed. It is zero for a missing file.
type fileVersion struct {
	file       uint64
	size, time int64
}

// Watch calls load each time the file has settled after a change, until ctx
// ends. It also calls it once at the start, for a change made just before. If
// load returns a failure of [Read], it is called again once the file can be read.
//
// It polls, because change notices miss swaps of a symlink further up the path
// and edits on network file systems.
func Watch(ctx context.Context, path string, load func() error) {
	last := versionOf(path)
	quiet := 0
	unread := false
	nudge.Every(ctx.Done(), pollEvery, func() {
		if now := versionOf(path); now != last {
			last = now
			quiet = 0
			return
		}
		quiet++
		if quiet == settlePolls || quiet > settlePolls && unread && readable(path) {
			unread = readFailed(load())
		}
	})
}

func readable(path string) bool {
	_, err := Read(path)
	return !readFailed(err)
}

func readFailed(err error) bool {
	return errors.As(err, new(unreadableError)) || errors.As(err, new(missingError))
}
