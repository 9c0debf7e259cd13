// Package nudge wakes a goroutine without waiting for it.
package nudge

// Send leaves a signal in a channel with room for one, unless one is there already.
func Send(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
