// Package show writes values for people, the same way in every interface.
package show

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/engine"
)

// Text escapes whatever a terminal would act on or hide, newlines included.
func Text(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

// Count writes 12345 as 12,345.
func Count(n int64) string { return humanize.Comma(n) }

// Wait writes a countdown or an age, rounded up to the unit that matters at its size.
func Wait(d engine.Duration) string {
	unit := engine.Second
	switch {
	case d < engine.Second:
		unit = engine.Millisecond
	case d > engine.Day:
		unit = engine.Hour
	case d > engine.Hour:
		unit = engine.Minute
	}
	return max(d, engine.Duration(d.In(unit))*unit).String()
}

// Seconds is [Wait] without milliseconds, for a time that is still running.
func Seconds(d engine.Duration) string { return Wait(max(d, engine.Second)) }

// List writes "a, b and c".
func List(words []string) string { return english.WordSeries(words, "and") }

// Effect sums up what an override does: "block for 5m", "cap=5 window=1m".
func Effect(o engine.Override) string {
	words := strings.Fields(Numbers(o.Numbers).String())
	if o.Block {
		words = append(words, "block")
	}
	if o.Exempt {
		words = append(words, "exempt")
	}
	if o.For > 0 {
		words = append(words, "for", Wait(o.For))
	}
	return strings.Join(words, " ")
}

// Plural writes "1 key" or "1,200 keys".
func Plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}
