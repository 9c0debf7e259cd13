package engine_test

import (
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

// overtakenClock lets something else happen between a reading and its use.
type overtakenClock struct {
	engine.ManualClock
	meanwhile func()
}

func (c *overtakenClock) Now() engine.Time {
	now := c.ManualClock.Now()
	if meanwhile := c.meanwhile; meanwhile != nil {
		c.meanwhile = nil
		meanwhile()
	}
	return now
}

// Were the take dated by its own reading, its window would overlap the one that it follows.
func TestATakeThatIsOvertakenGoesByTheLaterTime(t *testing.T) {
	for name, overtake := range map[string]func(*engine.Engine){
		"a peek":  func(e *engine.Engine) { must.Get(e.Peek(t.Context(), call("x", 1))) },
		"a sweep": func(e *engine.Engine) { must.Get(e.Keys(t.Context(), engine.KeyQuery{Limit: "p.window"})) },
		"a reset": func(e *engine.Engine) {
			must.Get(e.Apply(t.Context(), engine.Update{Reset: &engine.Reset{Limit: "p.window", All: true}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			clock := new(overtakenClock)
			e := must.Get(engine.New(engine.Options{Clock: clock, Limits: []engine.Limit{limit(engine.Window, 1)}}))
			allowed(t, e, call("x", 1))
			clock.meanwhile = func() {
				clock.Advance(engine.Minute)
				overtake(e)
			}
			allowed(t, e, call("x", 1))
			denied(t, e, call("x", 1), "window", engine.Minute)
		})
	}
}
