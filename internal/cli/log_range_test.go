package cli

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
)

func TestLogTellsOfMergedDenialsThatReachPastItsRange(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	merged := admin.Event{Time: at(10), Last: at(50), Repeats: 7, Policy: "pay", Decision: &engine.Decision{}}
	for query, tells := range map[*admin.LogQuery]bool{
		{}:                             false,
		{Since: at(10), Until: at(51)}: false,
		{Since: at(11)}:                true,
		{Until: at(50)}:                true,
	} {
		var notices strings.Builder
		l := &logRun{app: &app{Process: Process{Stderr: &notices}}, query: *query, out: bufio.NewWriter(io.Discard)}
		must.Do(t, l.printEvents([]admin.Event{merged}))
		l.tellWhatIsMissing(false)
		if strings.Contains(notices.String(), "outside the range") != tells {
			t.Errorf("from %s to %s: %q", query.Since, query.Until, &notices)
		}
	}
}
