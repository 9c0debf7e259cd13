package show

import (
	"cmp"
	"fmt"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// Trial writes "usage.per-agent cap=5 reverts in 10m".
func Trial(t admin.Trial) string {
	if t.Paused {
		return fmt.Sprintf("%s %s is paused: the file has no limit that it fits (ends in %s)", t.Limit, t.Fields, Seconds(t.EndsIn))
	}
	return fmt.Sprintf("%s %s reverts in %s", t.Limit, t.Fields, Seconds(t.EndsIn))
}

// Overridden names the keys that an override is for.
func Overridden(o engine.Override) string { return cmp.Or(Selection(o.Match, o.Like), "all keys") }

// Origin says where a number that is in force comes from.
func Origin(s engine.Source) string {
	o := s.Override
	switch {
	case o == nil && s.TrialEndsIn > 0:
		return "from a trial that ends in " + Seconds(s.TrialEndsIn)
	case o == nil && s.Tier != "":
		return fmt.Sprintf("from the tier %s, as of revision %d", Word(s.Tier), s.Revision)
	case o == nil:
		return fmt.Sprintf("from the limit, as of revision %d", s.Revision)
	}
	text := "from an override of " + Overridden(*o)
	if o.InFile {
		text += " in the policies file"
	}
	if o.By != "" {
		text += " by " + o.By
	}
	if o.For > 0 {
		text += " that ends in " + Seconds(o.For)
	}
	if o.Reason != "" {
		text += ": " + o.Reason
	}
	return text
}
