package draw

import "math"

// Gauge fills a fraction of width columns with thick blocks.
func Gauge(fraction float64, width int, tone Tone) Line {
	n := filled(fraction, width)
	return Cat(tone.Repeat('■', n), Faint.Repeat('·', width-n))
}

// Bar fills a fraction of width columns with a line, to half a column.
func Bar(fraction float64, width int, tone Tone) Line {
	halves := filled(fraction, 2*width)
	return Cat(tone.Repeat('━', halves/2), tone.Repeat('╸', halves%2), Faint.Repeat('─', width-(halves+1)/2))
}

// filled never shows something as nothing, nor nearly all as all.
func filled(fraction float64, steps int) int {
	switch {
	case fraction >= 1:
		return steps
	case fraction > 0:
		return min(max(int(math.Round(fraction*float64(steps))), 1), max(steps-1, 0))
	}
	return 0
}

// Fraction returns part/whole, or 0 if there is no whole.
func Fraction[N ~int64](part, whole N) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

var levels = []rune(" ▁▂▃▄▅▆▇█")

// Level returns a glyph that is filled from the bottom to a fraction of its height.
func Level(fraction float64) rune { return levels[filled(fraction, 8)] }

// Chart draws one column for each value, height rows high at top. It is
// brightest at the top, so that a spike stands out from the usual level.
func Chart(values []float64, top float64, height int, tone Tone) []Line {
	lines := make([]Line, max(height, 0))
	for row := range lines {
		glyphs := make([]rune, len(values))
		for i, value := range values {
			eighths := filled(value/top, 8*height) - 8*(height-1-row)
			glyphs[i] = levels[min(max(eighths, 0), 8)]
		}
		lines[row] = Line{{text: string(glyphs), width: len(glyphs), tone: tone, shade: uint8(shades * row / height)}}
	}
	return lines
}
