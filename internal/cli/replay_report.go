package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/sim/replay"
)

func writeReplay(w io.Writer, r replay.Report, f *replayFlags) {
	fmt.Fprintf(w, "%s over %s (%s)\n", describeReplayed(r), show.Wait(r.Covers), r.Format)
	var labels [2]string
	if f.proposed != "" {
		labels = [...]string{"current   ", "proposed  "}
	}
	writeOutcome(w, labels[0], r.Outcome)
	if r.Against != nil {
		writeOutcome(w, labels[1], r.Against.Outcome)
		fmt.Fprintf(w, "going from %s to %s: %s newly denied and %s newly admitted\n",
			show.Text(r.Policies), show.Text(r.Against.Policies), show.Count(r.Against.NewlyDenied), show.Count(r.Against.NewlyAdmitted))
	}
	for _, t := range []table{replayLimits(r), replayKeys(r)} {
		if len(t) > 1 {
			fmt.Fprintln(w)
			t.write(w)
		}
	}
	gap := "\n"
	for _, note := range append(readingNotes(r, f), replayNotes(r, f.Options)...) {
		fmt.Fprintf(w, "%snote: %s\n", gap, note)
		gap = ""
	}
}

func describeReplayed(r replay.Report) string {
	kinds := []string{show.Plural(r.Calls, "call")}
	if r.Settlements > 0 {
		kinds = append(kinds, show.Plural(r.Settlements, "settlement"))
	}
	if r.Charges > 0 {
		kinds = append(kinds, show.Plural(r.Charges, "charge"))
	}
	return show.List(kinds)
}

// readingNotes tell what was made of the file and the flags.
func readingNotes(r replay.Report, f *replayFlags) (notes []string) {
	if f.against != "" {
		notes = append(notes, "--against is read as the proposed file; --policies CURRENT --proposed NEW says so, and takes --max-newly-denied")
	}
	if f.withOverrides {
		notes = append(notes, show.Plural(int64(r.Overrides), "run-time override")+" in force throughout")
	}
	outcomes := []replay.Outcome{r.Outcome}
	if r.Against != nil {
		outcomes = append(outcomes, r.Against.Outcome)
	}
	for _, o := range outcomes {
		if o.OverridesLeftOut > 0 {
			notes = append(notes, fmt.Sprintf("%s has no limit that fits %s of them", show.Text(o.Policies), show.Count(o.OverridesLeftOut)))
		}
	}
	if r.Against != nil && r.Against.PolicyGone > 0 {
		notes = append(notes, policyGone(r))
	}
	if r.AddressLists {
		notes = append(notes, "where a line has several addresses, the client is the last; --trusted-proxies passes over your own proxies")
	}
	for _, unseen := range r.Unseen {
		notes = append(notes, fmt.Sprintf("no line has %[1]s, which policy %[2]s looks at; --map %[1]s=NAME would take it from another field",
			show.Word(unseen.Attr), show.Word(unseen.Policy)))
	}
	return notes
}

func policyGone(r replay.Report) string {
	return fmt.Sprintf("%s lacks the policy of %s, which in live traffic would get an error", show.Text(r.Against.Policies), show.Plural(r.Against.PolicyGone, "admitted call"))
}

// replayNotes count the calls and lines that needed more than the file tells.
func replayNotes(r replay.Report, options replay.Options) (notes []string) {
	for _, note := range []struct {
		count      int64
		noun, text string
	}{
		{r.AssumedHolds, "call", "took a slot with no duration on record, assumed to be " + options.Hold.String() + " (--hold)"},
		{r.AssumedWaits, "call", "waited as the git proxy or forward auth would, though on record it came another way"},
		{r.GuessedSettlements, "call", "denied on record but admitted here, with real costs guessed from earlier settlements"},
		{r.CoarseHolds, "call", "ran for under a second, and may seem to overlap, since this log has times only to the second"},
		{r.OtherMessages, "line", "with other messages of the server left out"},
		{r.OtherPolicies, "line", "for other policies left out"},
		{int64(r.AboveHeader), "line", "above the header left out"},
		{r.BadLines, "bad line", "left out"},
	} {
		if note.count > 0 {
			notes = append(notes, show.Plural(note.count, note.noun)+" "+note.text)
		}
	}
	return notes
}

func writeOutcome(w io.Writer, label string, o replay.Outcome) {
	share := fmt.Sprintf("%.2f", 100*float64(o.Denied)/float64(o.Admitted+o.Denied))
	if share == "0.00" && o.Denied > 0 {
		share = "under 0.01"
	}
	fmt.Fprintf(w, "%s%s: %s admitted, %s denied (%s%%)\n", label, show.Text(o.Policies), show.Count(o.Admitted), show.Count(o.Denied), share)
	if o.Waits.Calls() > 0 {
		fmt.Fprintln(w, "   ", show.Waits(o.Waits))
	}
}

// A countColumn is one figure of the table of limits.
type countColumn struct {
	heading string
	of      func(*replay.Counts) int64
}

var (
	admittedColumn = countColumn{"ADMITTED", func(c *replay.Counts) int64 { return c.Admitted }}
	deniedColumn   = countColumn{"DENIED", func(c *replay.Counts) int64 { return c.Denied }}
	warningsColumn = countColumn{"WARNINGS", func(c *replay.Counts) int64 { return c.Warnings }}
	waitedColumn   = countColumn{"WAITED", func(c *replay.Counts) int64 { return c.Waits.Calls() }}
	bansColumn     = countColumn{"BANS", func(c *replay.Counts) int64 { return c.Bans }}
)

func (c countColumn) hasAny(limits ...replay.LimitReport) bool {
	return slices.ContainsFunc(limits, func(l replay.LimitReport) bool {
		return l.Counts != nil && c.of(l.Counts) > 0 || l.Against != nil && c.of(l.Against) > 0
	})
}

func (c countColumn) cell(counts *replay.Counts) string {
	switch {
	case counts == nil:
		return "-"
	case counts.Shadow && c.heading == deniedColumn.heading:
		return show.Count(c.of(counts)) + " (shadow)"
	}
	return show.Count(c.of(counts))
}

func replayLimits(r replay.Report) table {
	columns := []countColumn{admittedColumn, deniedColumn}
	for _, optional := range []countColumn{waitedColumn, warningsColumn, bansColumn} {
		if optional.hasAny(r.Limits...) {
			columns = append(columns, optional)
		}
	}
	t := table{{"LIMIT"}}
	for _, column := range columns {
		t[0] = append(t[0], column.heading)
	}
	for _, limit := range r.Limits {
		if !slices.ContainsFunc(columns, func(c countColumn) bool { return c.hasAny(limit) }) {
			continue
		}
		cells := []string{limit.Limit}
		for _, column := range columns {
			cells = append(cells, compared(r, column.cell(limit.Counts), column.cell(limit.Against)))
		}
		t.add(cells...)
	}
	return t
}

func replayKeys(r replay.Report) table {
	t := table{{"LIMIT", "KEY", "DENIED"}}
	withBans := bansColumn.hasAny(r.Limits...)
	if withBans {
		t[0] = append(t[0], bansColumn.heading)
	}
	for _, limit := range r.Limits {
		for _, key := range limit.Keys {
			denied := compared(r, show.Count(key.Denied), show.Count(key.DeniedAgainst))
			if limit.KeysAtLeast {
				denied = "at least " + denied
			}
			cells := []string{limit.Limit, describeKey(key.Key), denied}
			if withBans {
				cells = append(cells, compared(r, show.Count(key.Bans), show.Count(key.BansAgainst)))
			}
			t.add(cells...)
		}
	}
	return t
}

// compared shows a figure under both sets, where there are two and it differs.
func compared(r replay.Report, before, after string) string {
	if r.Against == nil || before == after {
		return before
	}
	return before + " → " + after
}
