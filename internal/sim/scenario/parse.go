// Package scenario runs timelines of commands on a virtual clock, and checks
// their answers.
package scenario

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/show/bom"
)

// Bounds on a scenario.
const (
	maxLineBytes = 64 << 10
	maxFileBytes = 256 << 20
	// maxRepeats bounds one line, and maxRuns the commands of a whole file.
	maxRepeats = 1_000_000
	maxRuns    = 20_000_000
)

// Scenario is one file's timeline.
type Scenario struct {
	Name  string
	steps []step
}

type step struct {
	line int
	// text is the line up to any expectation or comment.
	text    string
	at      moment
	repeats int
	args    []string
	want    *expectation // nil if the line has none
}

// Parse reads a scenario. Errors are [engine.ErrInvalid], and start with name and the line.
func Parse(name string, r io.Reader) (*Scenario, error) {
	s := &Scenario{Name: name}
	bounded := &io.LimitedReader{R: r, N: maxFileBytes + 1}
	lines := bufio.NewScanner(bounded)
	lines.Buffer(nil, maxLineBytes)
	lines.Split(scanLines)
	var now moment
	runs := 0
	number := 1
	for ; lines.Scan(); number++ {
		st, err := parseLine(bom.Trim(lines.Text()), now)
		if bounded.N == 0 {
			err = fmt.Errorf("the file is larger than %d MiB: split it", maxFileBytes>>20)
		}
		runs += st.repeats
		if runs > maxRuns {
			err = fmt.Errorf("the file runs more than %s commands: split it", show.Count(maxRuns))
		}
		if err != nil {
			return nil, engine.Errorf(engine.ErrInvalid, "%s:%d: %v", name, number, err)
		}
		if st.args != nil {
			st.line = number
			now = st.at
			s.steps = append(s.steps, st)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, engine.Errorf(engine.ErrInvalid, "%s:%d: the line is longer than %d KiB", name, number, maxLineBytes>>10)
	} else if err != nil {
		return nil, engine.Errorf(engine.ErrInvalid, "%v", err)
	}
	return s, nil
}

// scanLines is [bufio.ScanLines] for lines that end in LF, CRLF or CR.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && data[end] == '\r' && end+1 < len(data) && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// parseLine returns a step without args for a line that is blank or a comment.
func parseLine(line string, now moment) (st step, err error) {
	words, rest, err := splitWords(line)
	st.text = strings.TrimSpace(strings.TrimSuffix(line, rest))
	if strings.Contains(line, "\x00") || !utf8.ValidString(st.text) {
		return st, errors.New("this is not UTF-8 text: save the file as UTF-8")
	}
	expected, expects := strings.CutPrefix(rest, arrow)
	if err != nil || words == nil && !expects {
		return st, err
	}
	if len(words) < 2 {
		return st, errors.New("a line needs a time and a command, as in: 0s take usage agent=a => allow")
	}
	st.at, err = parseTime(words[0], now)
	if err != nil {
		return st, err
	}
	st.repeats, st.args, err = cutRepeats(words[1:])
	if err != nil {
		return st, err
	}
	if st.args[0] == "sluice" && len(st.args) > 1 {
		st.args = st.args[1:]
	}
	st.args = slices.Clip(st.args)
	if expects {
		st.want, err = parseExpectation(expected)
	}
	return st, err
}

var repeatWord = regexp.MustCompile(`^[0-9][0-9,_]*[xX]$`)

// cutRepeats reads the 100x that may stand before a command.
func cutRepeats(words []string) (repeats int, command []string, err error) {
	if !repeatWord.MatchString(words[0]) {
		return 1, words, nil
	}
	repeats, err = strconv.Atoi(strings.NewReplacer(",", "", "_", "").Replace(words[0][:len(words[0])-1]))
	switch {
	case err != nil || repeats < 1 || repeats > maxRepeats:
		return 0, nil, fmt.Errorf("%.40s: a command can be run from 1 to %s times", words[0], show.Count(maxRepeats))
	case len(words) == 1:
		return 0, nil, fmt.Errorf("a command must follow %s", words[0])
	}
	return repeats, words[1:], nil
}
