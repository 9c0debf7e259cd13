package show

import (
	"fmt"

	"github.com/sluice/sluice/engine/admin"
)

// Takeover says which process took over from which, or failed to, and what that meant for callers.
func Takeover(t admin.Takeover) string {
	ago := Seconds(t.Ago) + " ago"
	if t.Error != "" {
		text := fmt.Sprintf("%s could not take over %s, so %s goes on", process(t.To), ago, process(t.From))
		if t.Pause > 0 {
			text += " after a pause of " + t.Pause.String()
		}
		return text + ": " + t.Error
	}
	text := fmt.Sprintf("%s took over from %s %s, with a pause of %s", process(t.To), process(t.From), ago, t.Pause)
	if t.Waiters > 0 {
		text += " and " + Plural(t.Waiters, "waiter") + " kept in line"
	}
	if t.Draining {
		text += "; the old one is finishing its connections"
	}
	return text
}

func process(p admin.Process) string { return fmt.Sprintf("%s (process %d)", p.Version, p.PID) }
