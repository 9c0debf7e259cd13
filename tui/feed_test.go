package tui

import (
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
)

func TestAFeedThatStartsOverCountsEachCallOnce(t *testing.T) {
	l := newLimiter(t, testPolicies)
	l.take("usage", 1, "agent=a")
	for name, statuses := range map[string][]admin.Status{
		"opened before the first status": {{}, {Attached: "process 7", Uptime: engine.Second}},
		"turned to all nodes":            {{Uptime: engine.Second}, {AllNodes: true, Uptime: engine.Second}},
	} {
		var fd feed
		for _, status := range statuses {
			keep := must.Get(fd.load(frame{status: status}, admin.EventQuery{})(t.Context(), l))
			keep()
		}
		if len(fd.bursts) != 1 || fd.bursts[0].count != 1 {
			t.Errorf("%s: one call is listed as %+v", name, fd.bursts)
		}
	}
}

func TestAnEmptyFeedIsNotHeld(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	term := watch(t, l, 80, 24)
	term.press("6", tabKey)
	term.see("held while you pick")
	l.take("usage", 11, "agent=crawler")
	term.see("▌…denied…agent=crawler")
}
