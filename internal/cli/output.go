package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/sluice/sluice/internal/show"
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

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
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
