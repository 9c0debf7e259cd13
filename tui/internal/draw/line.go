// Package draw lays out text for a terminal. A picture is a list of lines of
// toned text, and becomes escape sequences only in [Theme.Render]. All text
// enters through [Tone.Text], which escapes it, so data cannot drive the terminal.
package draw

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/charmbracelet/x/ansi"

	"github.com/sluice/sluice/internal/show"
)

// A Line is one row of the screen, or a part of one. No method changes it.
type Line []span

type span struct {
	text     string
	width    int
	tone     Tone
	selected bool
	// shade moves the colour towards the background, by up to shades-1 steps.
	shade uint8
}

// Terminals disagree on the width of some emoji, and a process has one terminal.
var byGraphemes atomic.Bool

// MeasureGraphemes is for a terminal that gives a whole grapheme cluster one width.
func MeasureGraphemes() { byGraphemes.Store(true) }

func method() ansi.Method {
	if byGraphemes.Load() {
		return ansi.GraphemeWidth
	}
	return ansi.WcWidth
}

// Text returns s in this tone, with whatever a terminal would act on escaped.
func (t Tone) Text(s string) Line {
	if s == "" {
		return nil
	}
	s = show.Text(s)
	return Line{{text: s, width: method().StringWidth(s), tone: t}}
}

// Textf is Text of a formatted string.
func (t Tone) Textf(format string, args ...any) Line { return t.Text(fmt.Sprintf(format, args...)) }

// Repeat returns n copies of a glyph that is one column wide.
func (t Tone) Repeat(glyph rune, n int) Line {
	if n <= 0 {
		return nil
	}
	return Line{{text: strings.Repeat(string(glyph), n), width: n, tone: t}}
}

// Wrap breaks s into lines of at most width columns, also at its own line ends.
func (t Tone) Wrap(s string, width int) []Line {
	var lines []Line
	for paragraph := range strings.Lines(s) {
		safe := show.Text(strings.TrimRight(paragraph, "\r\n"))
		for text := range strings.SplitSeq(method().Wrap(safe, max(width, 2), ""), "\n") {
			lines = append(lines, t.Text(text))
		}
	}
	return lines
}

// Space returns n blank columns.
func Space(n int) Line { return Plain.Repeat(' ', n) }

// Cat puts parts side by side.
func Cat(parts ...Line) Line { return slices.Concat(parts...) }

// Join puts a separator between the parts that are not empty.
func Join(separator Line, parts ...Line) Line {
	var line Line
	for _, part := range parts {
		if len(line) > 0 && len(part) > 0 {
			line = append(line, separator...)
		}
		line = append(line, part...)
	}
	return line
}

// Words puts a space between the parts that are not empty.
func Words(parts ...Line) Line { return Join(Space(1), parts...) }

// Facts puts a dot between the parts that are not empty.
func Facts(parts ...Line) Line { return Join(Muted.Text(" · "), parts...) }

// Width returns the number of columns that l takes.
func (l Line) Width() int {
	width := 0
	for _, s := range l {
		width += s.width
	}
	return width
}

// Cut returns the columns from up to to. Half of a wide character becomes a blank.
func (l Line) Cut(from, to int) Line {
	var out Line
	for _, s := range l {
		start := max(from, 0)
		end := min(to, s.width)
		from, to = from-s.width, to-s.width
		if start >= end {
			continue
		}
		if end-start < s.width {
			s.text = cutText(s.text, start, end)
			s.width = end - start
		}
		out = append(out, s)
	}
	return out
}

func cutText(text string, from, to int) string {
	var out strings.Builder
	for at := 0; text != "" && at < to; {
		cluster, width := ansi.FirstGraphemeCluster(text, method())
		if at >= from && at+width <= to {
			out.WriteString(cluster)
		} else {
			out.WriteString(strings.Repeat(" ", max(min(at+width, to)-max(at, from), 0)))
		}
		text = text[len(cluster):]
		at += width
	}
	return out.String()
}

// Clip shortens l to width columns, with an ellipsis if it was longer.
func (l Line) Clip(width int) Line {
	if l.Width() <= width {
		return l
	}
	if width <= 0 {
		return nil
	}
	ellipsis := l.Cut(width-1, width)
	ellipsis[0].text = "…"
	return Cat(l.Cut(0, width-1), ellipsis)
}

// Fit makes l exactly width columns wide.
func (l Line) Fit(width int) Line { return Cat(l.Clip(width), Space(width-l.Width())) }

// FitRight is Fit with the blanks on the left.
func (l Line) FitRight(width int) Line { return Cat(Space(width-l.Width()), l.Clip(width)) }

// Spread puts left and right at the ends of width columns. Right gives way first.
func Spread(width int, left, right Line) Line {
	if left.Width()+1+right.Width() > width {
		return left.Fit(width)
	}
	return Cat(left.Fit(width-right.Width()), right)
}

// First returns the first of the wordings that fits in width, or else the last.
func First(width int, wordings ...Line) Line {
	for _, l := range wordings {
		if l.Width() <= width {
			return l
		}
	}
	return wordings[len(wordings)-1]
}

// In returns l with all of its text in one tone.
func (l Line) In(tone Tone) Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].tone = tone
		l[i].shade = 0
		l[i].selected = false
	}
	return l
}

// Highlight returns l on the background of a selection.
func (l Line) Highlight() Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].selected = true
	}
	return l
}

// String returns the text without its tones.
func (l Line) String() string {
	var out strings.Builder
	for _, s := range l {
		out.WriteString(s.text)
	}
	return out.String()
}
