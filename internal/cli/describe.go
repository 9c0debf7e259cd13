package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
)

func describeLease(l engine.Lease) string {
	text := fmt.Sprintf("%s for %s, ends in %s", show.Word(l.ID), show.Wait(l.Age), show.Wait(l.ExpiresIn))
	if l.Note != "" {
		text += ": " + l.Note
	}
	return text
}

// describeQueue has a line for each waiter that a key's row lists, and one for the rest.
func describeQueue(u engine.Usage) (lines []string) {
	for _, q := range u.Queued {
		text := fmt.Sprintf("%s for %s, gives up in %s", show.Waiter(q, u.Key), show.Wait(q.Waited), show.Wait(q.GivesUpIn))
		if q.Needs > 1 {
			text += ", needs " + show.Amount(q.Needs, show.Unit(u.Kind, u.Unit))
		}
		lines = append(lines, text)
	}
	if more := u.Waiting - int64(len(u.Queued)); more > 0 && lines != nil {
		lines = append(lines, show.Count(more)+" more")
	}
	return lines
}

func describeKey(key engine.Attrs) string { return cmp.Or(show.Arguments(key), "(shared)") }

func describeUsage(u engine.Usage) string {
	return strings.Join(append([]string{show.Used(u)}, usageNotes(u)...), ", ")
}

// usageNotes lists what there is to say about a key besides its count.
func usageNotes(u engine.Usage) []string {
	bounded, byCalendar := !u.Off && !u.Exempt, u.Period != ""
	var notes []string
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{u.Blocked, "blocked"},
		{u.BannedFor > 0, "banned for " + show.Wait(u.BannedFor)},
		{u.Exempt, "exempt"},
		{u.Off, "off"},
		{u.Shadow, "shadow"},
		{u.Tier != "", "tier " + show.Word(u.Tier)},
		{bounded && u.Debt() > 0, show.Count(u.Debt()) + " over"},
		{u.Waiting > 0, show.Count(u.Waiting) + " waiting"},
		{u.Warned, "warning"},
		{u.Strikes > 0, show.Plural(u.Strikes, "strike")},
		{u.OpensIn > 0 && !u.Blocked && !byCalendar, "full for " + show.Wait(u.OpensIn)},
		{u.ResetsIn > u.OpensIn && !byCalendar, "empty in " + show.Wait(u.ResetsIn)},
		{u.OpensIn > 0 && byCalendar, "full"},
		{u.RunsOutIn > 0, "runs out in " + show.Wait(u.RunsOutIn) + " at this pace"},
		{u.ResetsIn > 0 && byCalendar, "resets in " + show.Wait(u.ResetsIn)},
	} {
		if note.applies {
			notes = append(notes, note.text)
		}
	}
	return notes
}
