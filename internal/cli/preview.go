package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

func writePreview(w io.Writer, p admin.Preview) {
	switch {
	case p.Patch != "":
		fmt.Fprintf(w, "dry run: nothing was changed\n%s", safePatch(p.Patch))
	case p.Diff != "":
		fmt.Fprintf(w, "dry run: nothing was changed\n%s\n", safeLines(p.Diff))
	default:
		fmt.Fprintln(w, "dry run: this would change nothing")
		return
	}
	writeWarnings(w, p.Warnings)
	if p.Calls == 0 {
		fmt.Fprintln(w, "\nThe record has no call of the last day to try it on.")
		writeMissing(w, p.Basis)
		return
	}
	effect := "as many denials"
	if more := p.DeniedAfter - p.DeniedBefore; more > 0 {
		effect = show.Plural(more, "more denial")
	} else if more < 0 {
		effect = show.Plural(-more, "fewer denial")
	}
	fmt.Fprintf(w, "\nIn the last %s (%s): %s (%s → %s), %s newly limited, %s freed.\n",
		show.Wait(p.Covers), show.Plural(p.Calls, "call"), effect, show.Count(p.DeniedBefore), show.Count(p.DeniedAfter),
		show.Plural(p.NewlyLimited, "key"), show.Count(p.Freed))
	writeMissing(w, p.Basis)
	if p.ShadowBefore+p.ShadowAfter > 0 {
		fmt.Fprintf(w, "Admitted calls that shadow mode would report: %s → %s.\n", show.Count(p.ShadowBefore), show.Count(p.ShadowAfter))
	}
	if p.WaitsBefore.Calls()+p.WaitsAfter.Calls() > 0 {
		fmt.Fprintf(w, "Before, %s.\nAfter, %s.\n", show.Waits(p.WaitsBefore), show.Waits(p.WaitsAfter))
	}
	if len(p.Keys) > 0 {
		rows := table{{"KEY", "CALLS", "DENIED BEFORE", "AFTER"}}
		for _, k := range p.Keys {
			rows.add(describeKey(k.Key), show.Count(k.Calls), show.Count(k.DeniedBefore), show.Count(k.DeniedAfter))
		}
		rows.write(w)
	}
	if p.Demand != nil {
		for _, s := range p.Demand.Tiers {
			writeSpread(w, *p.Demand, s)
		}
		writeOverridden(w, *p.Demand)
	}
}

// betweenBlanks matches what lies between the tabs and any byte order mark of a line.
var betweenBlanks = regexp.MustCompile(`[^\t\x{FEFF}]+`)

// safePatch is [safeLines] for a patch, which only applies with the file's own tabs and line ends.
func safePatch(patch string) string {
	var out strings.Builder
	for line := range strings.Lines(patch) {
		text := strings.TrimRight(line, "\r\n")
		out.WriteString(betweenBlanks.ReplaceAllStringFunc(text, show.Text))
		out.WriteString(line[len(text):])
	}
	return out.String()
}
