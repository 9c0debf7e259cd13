// Package nudge wakes a goroutine: at once without waiting for it, after a while, or again and again.
package nudge

import "time"

// Send leaves a signal in a channel with room for one, unless one is there already.
func Send(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sleep reports whether d has passed before done was closed.
func Sleep(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return false
	case <-time.After(d):
		return true
	}
}

// Every does the work at the end of each period, until done is closed.
func Every(done <-chan struct{}, period time.Duration, work func()) {
	tick := time.NewTicker(period)
	defer tick.Stop()
	for {
		select {
		case <-done:
			return
		case <-tick.C:
			work()
		}
	}
}
