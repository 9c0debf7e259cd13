package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/show"
)

type unit int

const (
	perSecond unit = iota // the only one of which more is better
	seconds
	bytesEach
)

func (u unit) format(value float64) string {
	switch u {
	case perSecond:
		return show.Count(int64(value)) + "/s"
	case bytesEach:
		return fmt.Sprintf("%.1f B", value)
	}
	return brief(time.Duration(value * 1e9))
}

// brief keeps three digits.
func brief(d time.Duration) string {
	precision := time.Duration(1)
	for d/precision >= 1000 {
		precision *= 10
	}
	return d.Round(precision).String()
}

// A line compares sluice with one peer, or with itself in other conditions.
type line struct {
	work, workload, peer string
	unit                 unit
	ours, theirs         sample
	// pairedRatio, if set, stands for the ratio of those.
	pairedRatio float64
	// The line's conditions: the least ratio, the most that ours may be, and two more.
	target, atMost     float64
	lowerP99, noAllocs bool
}

// ratio is above 1 when sluice is better.
func (l line) ratio() float64 {
	if l.unit == perSecond {
		return cmp.Or(l.pairedRatio, l.ours.value/l.theirs.value)
	}
	return l.theirs.value / l.ours.value
}

func (l line) verdict() (target, met string) {
	var conditions []string
	met = "yes"
	for _, c := range []struct {
		applies bool
		text    string
		holds   bool
	}{
		{l.target > 0, fmt.Sprintf("%gx", l.target), l.ratio() >= l.target},
		{l.atMost > 0, "at most " + l.unit.format(l.atMost), l.ours.value <= l.atMost},
		{l.lowerP99, "lower p99", l.ours.p99 < l.theirs.p99},
		// The harness itself allocates a little in each round.
		{l.noAllocs, fmt.Sprintf("no allocation (%.3f a call)", l.ours.allocs), l.ours.allocs < 0.005},
	} {
		if c.applies {
			conditions = append(conditions, c.text)
			if !c.holds {
				met = "**no**"
			}
		}
	}
	if conditions == nil {
		return "", ""
	}
	return strings.Join(conditions, ", "), met
}

// A growth is one path's time at two sizes.
type growth struct {
	path, noun   string
	sizes        [2]int
	small, large sample
}

type report struct {
	machine []string
	lines   []line
	growths []growth
	notes   []string
}

func (r *report) write(w io.Writer) {
	cells := func(cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	heading := func(names ...string) {
		fmt.Fprintln(w)
		cells(names...)
		fmt.Fprintln(w, strings.Repeat("| --- ", len(names))+"|")
	}
	fmt.Fprintln(w, strings.Join(r.machine, "\n"))
	if len(r.lines) > 0 {
		heading("work", "workload", "sluice", "p99", "peer", "peer's", "p99", "ratio", "target", "met")
	}
	p99 := func(s sample) string {
		if s.p99 == 0 {
			return ""
		}
		return brief(s.p99)
	}
	for _, l := range r.lines {
		against := make([]string, 6)
		if l.peer != "" {
			target, met := l.verdict()
			against = []string{l.peer, l.unit.format(l.theirs.value), p99(l.theirs), fmt.Sprintf("%.2fx", l.ratio()), target, met}
		}
		cells(append([]string{l.work, l.workload, l.unit.format(l.ours.value), p99(l.ours)}, against...)...)
	}
	if len(r.growths) > 0 {
		heading("path", "small", "time", "large", "time", "size grows", "time grows")
	}
	for _, g := range r.growths {
		cells(g.path, show.Plural(int64(g.sizes[0]), g.noun), seconds.format(g.small.value), show.Plural(int64(g.sizes[1]), g.noun), seconds.format(g.large.value),
			show.Count(int64(g.sizes[1]/g.sizes[0]))+"x", fmt.Sprintf("%.1fx", g.large.value/g.small.value))
	}
	if len(r.notes) > 0 {
		fmt.Fprintf(w, "\n- %s\n", strings.Join(r.notes, "\n- "))
	}
}
