package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

// writeSpread draws a bar for the keys in each range of peaks, and a line at the cap.
func writeSpread(w io.Writer, d admin.Demand, s admin.Spread) {
	const longestBar = 40
	field := show.Text(show.CapField(s.Tier))
	title := show.PeakTitle(d.Kind)
	if unit := show.Unit(d.Kind, d.Unit); unit != "" {
		title += " in " + show.Text(unit)
	}
	fmt.Fprintf(w, "\n%s, of the %s under %s (%s):\n", title, show.Plural(s.Keys, "key"), field, show.Plural(s.Calls, "call"))
	ranges := peakRanges(s)
	most := s.BeyondBurst
	for _, r := range ranges {
		most = max(most, r.keys)
	}
	bar := func(keys int64) string {
		return strings.TrimSpace(strings.Repeat("█", int((keys*longestBar+most-1)/most)) + " " + show.Count(keys))
	}
	var rows table
	for _, r := range ranges {
		label := show.Count(r.from) + " to " + show.Count(r.to)
		if r.from == r.to {
			label = show.Count(r.to)
		}
		rows.add("", label, bar(r.keys))
	}
	if s.BeyondBurst > 0 {
		rows.add("", "over the burst", bar(s.BeyondBurst))
	}
	lines, mark := rows.lines(), fmt.Sprintf("  ── %s is 0, which is off", field)
	at := slices.IndexFunc(ranges, func(r peakRange) bool { return s.Cap > 0 && r.to > s.Cap })
	if at < 0 {
		at = len(ranges)
	}
	if s.Cap > 0 {
		mark = fmt.Sprintf("  ── %s %s hits %s ──", field, show.Count(s.Cap), show.Plural(s.Hit, "key"))
	}
	fmt.Fprintln(w, strings.Join(slices.Insert(lines, at, mark), "\n"))
}

type peakRange struct{ from, to, keys int64 }

// peakRanges end at 1, 2, 5, 10 and so on, and at the cap. They run from the first that has a key to the last.
func peakRanges(s admin.Spread) (ranges []peakRange) {
	left := s.Peaks
	for from := int64(1); len(left) > 0; {
		r := peakRange{from: from, to: nextRoundNumber(from)}
		if from <= s.Cap {
			r.to = min(r.to, s.Cap)
		}
		for len(left) > 0 && left[0].UpTo <= r.to {
			r.keys += left[0].Keys
			left = left[1:]
		}
		if r.keys > 0 || len(ranges) > 0 {
			ranges = append(ranges, r)
		}
		from = r.to + 1
	}
	return ranges
}

// nextRoundNumber needs an n of at most 5e18, which no peak is above.
func nextRoundNumber(n int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, digit := range []int64{1, 2, 5} {
			if digit*power >= n {
				return digit * power
			}
		}
	}
}
