package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/sluice/sluice/internal/show"

	json "github.com/go-json-experiment/json/v1"
)

// print writes a command's result: as one line of JSON under --json, and
// otherwise as text writes it.
func (a *app) print(result any, text func(w io.Writer)) error {
	if a.simulation != nil {
		a.simulation.result = result
		return nil
	}
	if a.json {
		return writeJSON(a.Stdout, result)
	}
	var out strings.Builder
	text(&out)
	_, err := io.WriteString(a.Stdout, out.String())
	return err
}

// writeJSON also escapes what JSON allows but a terminal would act on or hide,
// such as C1 controls and changes of direction.
func writeJSON(w io.Writer, value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	out := make([]byte, 0, text.Len())
	for _, r := range text.String() {
		if r == '\n' || strconv.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err := w.Write(out)
	return err
}

// table is rows of cells. No row is longer than the first.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) write(w io.Writer) { fmt.Fprintln(w, strings.Join(t.lines(), "\n")) }

// lines escapes the cells and aligns them by their width on a terminal, which
// text/tabwriter gets wrong for wide characters.
func (t table) lines() []string {
	// One long key should not push every other row's columns off the screen.
	const maxColumn = 60
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], min(ansi.StringWidth(show.Text(cell)), maxColumn))
		}
	}
	lines := make([]string, len(t))
	for n, row := range t {
		var line strings.Builder
		for i, cell := range row {
			cell = show.Text(cell)
			line.WriteString(cell + strings.Repeat(" ", max(widths[i]-ansi.StringWidth(cell), 0)+2))
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

// safeLines is [show.Text] for text that is meant to span lines.
func safeLines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	for i, line := range lines {
		lines[i] = show.Text(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

// notice speaks on standard error, since standard output is for results.
func (a *app) notice(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if a.json {
		_ = writeJSON(a.Stderr, map[string]string{"notice": text}) // there is nowhere else to say it
	} else {
		fmt.Fprintln(a.Stderr, "sluice:", show.Text(text))
	}
}

func writeWarnings(w io.Writer, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(w, "warning:", show.Text(warning))
	}
}
