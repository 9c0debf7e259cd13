// Package show writes values for people, the same way in every interface.
package show

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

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

// Numbers writes the fields that are set as they would be typed: cap=5 window=1m.
func Numbers(n engine.Numbers) engine.Attrs {
	var fields engine.Attrs
	for _, f := range n.Fields() {
		switch {
		case *f.Value == 0:
		case f.IsDuration:
			fields = append(fields, engine.Attr{Name: f.Name, Value: engine.Duration(*f.Value).String()})
		default:
			fields = append(fields, engine.Attr{Name: f.Name, Value: strconv.FormatInt(*f.Value, 10)})
		}
	}
	return fields
}

// Rule sums up a limit's numbers: "1,000 / 1m", "30s", "2 slots" or "off".
func Rule(kind engine.Kind, n engine.Numbers) string {
	switch {
	case engine.Limit{Kind: kind, Numbers: n}.Off():
		return "off"
	case n.Cap == 0:
		return n.Window.String()
	case n.Window == 0:
		return Plural(n.Cap, "slot")
	case n.Burst != 0 && n.Burst != n.Cap:
		return Count(n.Cap) + " / " + n.Window.String() + ", burst " + Count(n.Burst)
	}
	return Count(n.Cap) + " / " + n.Window.String()
}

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
