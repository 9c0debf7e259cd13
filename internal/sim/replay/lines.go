package replay

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/show/bom"
)

func (f *format) readLines(text *bufio.Reader) rowReader {
	return byLine(text, func(line string, fs *fields) (err error) {
		if f.templates != nil {
			err = f.matchTemplates(line, fs)
		} else {
			err = splitJSONLine(line, fs)
			if err == nil && !f.isRequest(*fs) {
				err = errNoMatch
			}
		}
		switch {
		case err != nil && f.isChatter(line, fs):
			return errChatter
		case errors.Is(err, errNoMatch):
			return fmt.Errorf("%.60q is not a line of this %s", line, f.name)
		}
		return err
	})
}

// errNoRow is for a line that has only told how to read the next.
var errNoRow = errors.New("the line is a directive")

// readW3C reads a log whose #Fields lines name the columns below them.
func readW3C(text *bufio.Reader) rowReader {
	var names []string
	return byLine(text, func(line string, fs *fields) error {
		if header, ok := strings.CutPrefix(line, "#Fields:"); ok {
			names = strings.Fields(strings.Clone(header))
		}
		if line[0] == '#' {
			return errNoRow
		}
		separator := " "
		if strings.Contains(line, "\t") {
			separator = "\t"
		}
		if values := strings.Count(line, separator) + 1; values != len(names) {
			return fmt.Errorf("it has %d fields, and #Fields names %d", values, len(names))
		}
		*fs = slices.Grow((*fs)[:0], len(names))[:len(names)]
		for i, name := range names {
			var value string
			value, line, _ = strings.Cut(line, separator)
			(*fs)[i] = field{name: name, value: value}
		}
		return nil
	})
}

// byLine reads a format with one row to a line.
func byLine(text *bufio.Reader, split func(line string, fs *fields) error) rowReader {
	number := 0
	return func(r *row) error {
		for {
			read, err := text.ReadSlice('\n')
			number++
			tooLong := false
			for errors.Is(err, bufio.ErrBufferFull) {
				tooLong = true
				_, err = text.ReadSlice('\n')
			}
			// Files joined by cat keep their byte-order marks.
			line := r.keep(bytes.TrimSpace(bom.Trim(read)))
			switch {
			case err != nil && err != io.EOF:
				return fmt.Errorf("line %d: %w", number, err)
			case tooLong:
				return &BadLine{number, "it is longer than 1 MiB"}
			case line == "" && err != nil:
				return err
			case line == "":
				continue
			}
			r.line = number
			switch err := split(line, &r.fields); {
			case err == nil || errors.Is(err, errChatter):
				return err
			case !errors.Is(err, errNoRow):
				return &BadLine{number, err.Error()}
			}
		}
	}
}
