package fleet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/test/must"
)

func TestARoundTakesFewerCommandsThanDecisions(t *testing.T) {
	t.Parallel()
	const decisions = 5000
	server := startServer(t)
	n := openNode(t, server.url())
	before := server.stat("total_commands_processed")
	fill(t, n, "usage", "agent", decisions, 1)
	// A sweep reads the end of each key that it meets, and may run meanwhile.
	if commands := server.stat("total_commands_processed") - before; commands >= decisions {
		t.Errorf("%d decisions took %d commands", decisions, commands)
	}
}

// Lua passes at most 8,000 values to a command. These rounds have more keys than
// that, in many groups, or in one if all requests share a key.
func TestARoundOfManyKeysIsStoredWhole(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		const limits, requests, window = 63, 150, "[limits.wide.%s]\nkind = 'window'\nper = [%s]\ncap = %d\nwindow = '1h'\n"
		server := startServer(t)
		var perAgent strings.Builder
		for i := range limits {
			fmt.Fprintf(&perAgent, window, fmt.Sprint("own", i), "'agent'", 2)
		}
		var batch []engine.Request
		for i := range requests {
			batch = append(batch, request("wide", fmt.Sprint("agent=", i)))
		}
		for _, shared := range []string{"", fmt.Sprintf(window, "all", "", 1000)} {
			opts := attach.Options{DB: server.fresh(), Policies: policiesFile(t, perAgent.String()+shared)}
			for turn := range 3 {
				for i, result := range must.Get(openWith(t, opts).Batch(t.Context(), batch)) {
					if result.Err != nil || result.Decision.Allowed != (turn < 2) {
						t.Fatalf("node %d, request %d: %+v", turn, i, result)
					}
				}
			}
		}
		if got, want := len(server.keys("*:use:*")), 2*limits*requests+1; got != want {
			t.Errorf("%d keys are stored, want %d", got, want)
		}
	})
}
