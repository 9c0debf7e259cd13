package client

import "time"

// PacedBy replaces [time.After] between renewals.
func (o HoldOptions) PacedBy(after func(time.Duration) <-chan time.Time) HoldOptions {
	o.after = after
	return o
}
