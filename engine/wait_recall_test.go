package engine_test

import (
	"testing"

	"github.com/sluice/sluice/engine"
)

func TestARecallLetsNoWaiterPassAnother(t *testing.T) {
	e, _ := start(t, limit(engine.Window, 10))
	w := watch(t, e)
	allowed(t, e, call("x", 8))
	w.ask("", call("x", 5), engine.Hour)
	w.ask("small", call("x", 1), engine.Hour)
	e.Host().RecallWaiters()
	w.answered(" failed", "small failed")
}

func TestAWaitThatBeganElsewhereKeepsItsDeadline(t *testing.T) {
	e, clock := start(t, limit(engine.Slots, 1))
	w := watch(t, e)
	allowed(t, e, call("x", 1))
	moved := call("x", 1)
	moved.WaitedBefore = 3 * second
	w.ask("moved", moved, 5*second)
	clock.Advance(2 * second)
	w.answered("moved slots after 5s")
}
