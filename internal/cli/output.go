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

// table is rows of cells, the first row being the heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// write escapes the cells and aligns them by their width on a terminal, which
// text/tabwriter gets wrong for wide characters.
func (t table) write(w io.Writer) {
	// One long key should not push every other row's columns off the screen.
	const maxColumn = 60
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], min(ansi.StringWidth(show.Text(cell)), maxColumn))
		}
	}
	for _, row := range t {
		var line strings.Builder
		for i, cell := range row {
			cell = show.Text(cell)
			line.WriteString(cell + strings.Repeat(" ", max(widths[i]-ansi.StringWidth(cell), 0)+2))
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}
