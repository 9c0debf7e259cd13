package engine

import "time"

// Host is an engine as the rest of sluice holds it: a store, a node, the record
// of calls, a front end. A program that embeds a limiter needs none of its methods.
type Host struct{ *Engine }

// Host returns the engine with those methods.
func (e *Engine) Host() Host { return Host{e} }

// Wall tells the date that quotas go by.
func (e Host) Wall() time.Time {
	if e.wall == nil {
		return time.Unix(0, int64(e.Now()))
	}
	return e.wall()
}
