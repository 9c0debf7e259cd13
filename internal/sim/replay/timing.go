package replay

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show/when"
)

const (
	// maxHold bounds the renewals that one line can ask for.
	maxHold = 30 * engine.Day
	// latest, in 2200, leaves a clock of 64-bit nanoseconds room for the windows that start before it.
	latest = 7_258_118_400 * billion
	// SpreadsheetDays is the unit of times that count days from the end of 1899.
	SpreadsheetDays = 24 * time.Hour
	// daysTo1970 is the start of Unix time in that unit.
	daysTo1970 = 25_569
)

// text returns a measure's value, with a date and a time of day joined.
func (m *measure) text(fs fields) (string, bool, error) {
	text, ok, err := m.get(fs)
	if !ok && len(m.terms) == 2 {
		date, clock := m.terms[0].find(fs), m.terms[1].find(fs)
		ok = date != nil && clock != nil
		if clock.text() != "" {
			text = date.text() + " " + clock.text()
		}
	}
	return strings.TrimSpace(text), ok, err
}

// span returns when a call began and how long it ran, which is -1 if the line does not tell or nothing needs it.
func (in *interpreter) span(r *row, needsLength bool) (start int64, length engine.Duration, err error) {
	isFirst := in.start == nil && in.end == nil
	if isFirst && !in.findTimes(r.fields) {
		return 0, 0, in.missing(r, "the time", &source{name: "time"})
	}
	if in.start != nil {
		start, err = in.instant(r, in.start)
	}
	if err != nil && isFirst { // only a time that can be read shows whether the date has a column of its own
		in.start, in.end = nil, nil
	}
	if err != nil || in.start != nil && !needsLength {
		return start, -1, err
	}
	length, err = in.length(r)
	if err != nil || in.end == nil {
		return start, length, err
	}
	end, err := in.instant(r, in.end)
	if in.start == nil {
		return max(end-int64(max(length, 0)), 0), length, err
	}
	length = engine.Duration(end - start)
	if err == nil && (length < -engine.Second || length > maxHold) {
		err = fmt.Errorf("it does not end within %s after it starts", maxHold)
	}
	return start, max(length, 0), err
}

func (in *interpreter) instant(r *row, m *measure) (at int64, err error) {
	text, ok, err := m.text(r.fields)
	switch {
	case err != nil:
		return 0, err
	case !ok:
		return 0, in.missing(r, "the time", &m.source)
	case text == "":
		return 0, errors.New("it has no time")
	}
	switch n, notNumber := in.numbers.read(text, false); {
	case notNumber == nil:
		at, err = in.fromNumber(m, text, n)
	case errors.Is(notNumber, errWhichMark):
		err = refusal{fmt.Errorf("the time %.60q %w", text, notNumber)}
	default:
		at, err = in.fromDate(text)
		if err == nil && m.mapped == "" && !strings.Contains(text, ":") {
			err = checkNoClockApart(r.fields, m)
		}
	}
	if err == nil && (at < 0 || at >= latest) {
		err = fmt.Errorf("the time %.60q is not between 1970 and 2200", text)
	}
	return at, err
}

// checkNoClockApart refuses to put a call at midnight if another field may have its time of day.
func checkNoClockApart(fs fields, date *measure) error {
	for _, f := range fs {
		if !strings.Contains(f.value, ":") || !endsInClock.MatchString(f.value) || strings.EqualFold(f.name, "duration") {
			continue
		}
		better := f.name
		if timeOfDay.MatchString(f.value) {
			better = date.field() + "+" + f.name
		}
		return refusal{fmt.Errorf("%.80[1]s has no time of day: add --map time=%.160[2]s, or --map time=%.80[1]s for midnight", date.field(), better)}
	}
	return nil
}

func (in *interpreter) fromDate(text string) (int64, error) {
	t, err := in.stamps.Read(text)
	switch {
	case errors.Is(err, when.ErrDateOrder):
		return 0, refusal{fmt.Errorf("cannot read the time %.60q: %w: add --date-order dmy, mdy or ymd", text, err)}
	case err != nil:
		return 0, fmt.Errorf("cannot read the time %.60q: %w", text, err)
	}
	return int64(t.Sub(time.Unix(0, 0))), nil
}

func (in *interpreter) fromNumber(m *measure, text string, n number) (int64, error) {
	if n.rounded && n.whole >= billion && in.format == table {
		return 0, refusal{fmt.Errorf("the time %.60s has lost its last digits: format the column as a number, and save the file again", text)}
	}
	if m.unit == SpreadsheetDays {
		n.whole -= daysTo1970
		return int64(time.Duration(n.times(int64(m.unit))).Round(time.Millisecond)), nil
	}
	if m.unit != 0 {
		return n.times(int64(m.unit)), nil
	}
	return m.withoutUnit(text, n)
}

// withoutUnit reads Unix time, which from 2001 on has a number of digits that fits only one unit.
// Nanoseconds counted from 0 soon have as many digits, so one file cannot have both 0 and Unix time.
func (m *measure) withoutUnit(text string, n number) (int64, error) {
	switch {
	case n.isZero() && m.hasUnixTime:
		return 0, fmt.Errorf("the time %.60s is not Unix time, as the others are", text)
	case n.isZero():
		m.hasZero = true
		return 0, nil
	}
	for unit := int64(billion); unit > 0 && !m.hasZero; unit /= 1000 {
		if at := n.times(unit); billion*billion <= at && at < latest {
			m.hasUnixTime = true
			return at, nil
		}
	}
	return 0, refusal{fmt.Errorf("the time %.60s has no unit, and the file does not count in Unix time: add --time-unit s, ms, us, ns or spreadsheet", text)}
}

// length returns a line's duration, or -1 if it has none.
func (in *interpreter) length(r *row) (engine.Duration, error) {
	if in.duration == nil || in.format == events && in.duration.find(r.fields) == nil {
		in.findDuration(r.fields)
	}
	m := in.duration
	if m == nil {
		return -1, nil
	}
	text, ok, err := m.text(r.fields)
	switch {
	case !ok && m.mapped != "":
		return 0, in.missing(r, "", &m.source)
	case err != nil || text == "" || text == "-" || text == "-1":
		return -1, err
	}
	n, err := in.numbers.read(text, false)
	hasUnit := m.unit != 0 || in.format == w3c && strings.Contains(text, ".") // the draft's seconds: IIS writes no fractions
	switch {
	case errors.Is(err, errWhichMark):
		return 0, refusal{fmt.Errorf("the duration %.60q %w", text, err)}
	case err == nil && !hasUnit && !n.isZero():
		return 0, refusal{fmt.Errorf("the duration %.40s has no unit: add --map duration_ms=%.80s, or the same with duration_s, duration_us or duration_ns", text, m.field())}
	}
	length := engine.Duration(n.times(int64(cmp.Or(m.unit, time.Second))))
	if err != nil {
		length, err = writtenDuration(text)
	}
	if err != nil || length < 0 || length > maxHold {
		return 0, fmt.Errorf("duration %.40q is not one of up to %s, like 1.5s or 0:01:30", text, maxHold)
	}
	return length, nil
}

// writtenDuration reads one with units, or as a spreadsheet shows it.
func writtenDuration(text string) (engine.Duration, error) {
	if parts := strings.Split(text, ":"); len(parts) == 3 {
		text = parts[0] + "h" + parts[1] + "m" + strings.Replace(parts[2], ",", ".", 1) + "s"
	}
	// Measured durations are finer than the milliseconds of a policy.
	if measured, err := time.ParseDuration(text); err == nil {
		return engine.Duration(measured), nil
	}
	return engine.ParseDuration(text)
}
