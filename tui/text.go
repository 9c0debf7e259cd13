package tui

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/tui/internal/draw"
)

// figure writes a label and its value.
func figure(label, value string) draw.Line {
	return draw.Words(draw.Muted.Text(label), draw.Plain.Text(value))
}

// hint writes a key to press, and what it does.
func hint(press, text string) draw.Line {
	return draw.Words(draw.Accent.Text(press), draw.Muted.Text(text))
}

// prefixed is for an optional part of a sentence. It is empty if text is.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func linesOf[T any](items []T, write func(T) draw.Line) []draw.Line {
	lines := make([]draw.Line, len(items))
	for i, item := range items {
		lines[i] = write(item)
	}
	return lines
}

// widest returns the width that a column needs for its cells.
func widest(least int, cells []draw.Line) int {
	for _, cell := range cells {
		least = max(least, cell.Width())
	}
	return least
}

// atMost keeps the first n lines, and says so if there were more.
func atMost(lines []draw.Line, n int) []draw.Line {
	if len(lines) <= n {
		return lines
	}
	if n < 1 {
		return nil
	}
	return append(lines[:n-1:n-1], draw.Muted.Textf("… %d more lines", len(lines)-n+1))
}

// emptyState says why there is nothing to see, and what to do about it.
func emptyState(width, height int, why, next string) []draw.Line {
	return draw.Centre(slices.Concat(draw.Plain.Wrap(why, width-2), draw.Muted.Wrap(next, width-2)), width, height)
}

func emptyBox(box draw.Box, width, height int, why, next string) []draw.Line {
	return box.Around(emptyState(width-2, height-2, why, next), width, height)
}

// diffLines colours a diff, without the lines that only name its files.
func diffLines(diff string) []draw.Line {
	var lines []draw.Line
	for text := range strings.Lines(diff) {
		text = strings.ReplaceAll(strings.TrimRight(text, "\r\n"), "\t", "    ")
		if len(lines) == 0 && (strings.HasPrefix(text, "--- ") || strings.HasPrefix(text, "+++ ")) {
			continue
		}
		switch {
		case strings.HasPrefix(text, "+"):
			lines = append(lines, draw.Good.Text(text))
		case strings.HasPrefix(text, "-"):
			lines = append(lines, draw.Bad.Text(text))
		case strings.HasPrefix(text, "@@"):
			lines = append(lines, draw.Cool.Text(text))
		default:
			lines = append(lines, draw.Muted.Text(text))
		}
	}
	return lines
}

// changedLines is diffLines without the context.
func changedLines(diff string) []draw.Line {
	return slices.DeleteFunc(diffLines(diff), func(l draw.Line) bool { return strings.IndexAny(l.String(), "+-") != 0 })
}
