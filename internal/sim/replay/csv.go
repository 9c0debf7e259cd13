package replay

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/show/bom"
)

func newCSV(r io.Reader, comma rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma = comma
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = comma != '\t' // it would swallow empty cells
	reader.ReuseRecord = true
	return reader
}

// tidy trims the cells and drops the empty ones at the end.
func tidy(cells []string) []string {
	used := 0
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
		if cells[i] != "" {
			used = i + 1
		}
	}
	return cells[:used]
}

// csvHeader returns the column names and their separator, if the line is a header.
func csvHeader(line string, isHeader func(fields) bool) (header []string, comma rune) {
	for _, separator := range ",;\t|" {
		cells, err := newCSV(strings.NewReader(line), separator).Read()
		cells = tidy(cells)
		// Split at the wrong separator, a line may still start with the time's name.
		if err == nil && len(cells) > len(header) && isHeader(named(nil, cells, nil)) {
			header, comma = cells, separator
		}
	}
	return header, comma
}

func checkHeader(header []string, line int) error {
	seen := map[string]bool{}
	for _, name := range header {
		if name != "" && seen[name] {
			return fmt.Errorf("line %d: two columns are named %.80q: rename one", line, name)
		}
		seen[name] = true
	}
	return nil
}

// named gives each column its cell. Some spreadsheets leave out the empty cells at the end of a row.
func named(fs fields, header, cells []string) fields {
	for i, name := range header {
		fs = append(fs, field{name: name})
		if i < len(cells) {
			fs[i].value = cells[i]
		}
	}
	return fs
}

// byRecord reads the rows below a header. A quoted cell can span lines.
func byRecord(text *bufio.Reader, header []string, comma rune, headerLine int) rowReader {
	for range headerLine {
		_, _ = text.ReadSlice('\n') // these lines are in the buffer
	}
	// encoding/csv would buffer the whole file behind a quote that is never closed.
	bounded := &io.LimitedReader{R: text}
	reader := newCSV(bounded, comma)
	line := headerLine
	return func(r *row) error {
		for {
			bounded.N = maxLine
			cells, err := reader.Read()
			if bounded.N == 0 {
				return fmt.Errorf("the row after line %d is longer than 1 MiB: look for a quote that is not closed", line)
			}
			if bad, ok := errors.AsType[*csv.ParseError](err); ok {
				line = headerLine + bad.Line
				if bad.Line > bad.StartLine {
					return &BadLine{headerLine + bad.StartLine, fmt.Sprintf("%v; the row takes in every line up to %d", bad.Err, line)}
				}
				return &BadLine{line, bad.Err.Error()}
			} else if err == io.EOF {
				return err
			} else if err != nil {
				return fmt.Errorf("after line %d: %w", line, err)
			}
			line, _ = reader.FieldPos(0)
			line += headerLine
			cells[0] = bom.Trim(cells[0])
			switch used := tidy(cells); {
			case len(used) == 0 || slices.Equal(used, header): // files joined by cat repeat their header
				continue
			case len(used) > len(header):
				return &BadLine{line, fmt.Sprintf("it has %d cells, and the header has %d", len(cells), len(header))}
			}
			r.line, r.fields = line, named(r.fields[:0], header, cells)
			return nil
		}
	}
}
