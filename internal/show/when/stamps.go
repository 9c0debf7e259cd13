package when

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Stamps reads the dates and times of one file. It is quick for a file that keeps to one form.
type Stamps struct {
	// Order, if empty, is set by the first date that shows it.
	Order DateOrder
	// Zone is that of times that name none. Nil is UTC.
	Zone *time.Location

	orderIsShown bool // and was not given

	dateText string
	date     time.Time
	layout   int
}

type clockLayout struct {
	text  string
	zoned bool
}

// clockLayouts leave out zones by name alone: CST and IST each stand for several.
// Fractions of a second need no place in a layout.
var clockLayouts = func() (all []clockLayout) {
	for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07", " UTC", " GMT", " -0700 MST", " GMT-0700", " UTC-07:00"} {
			all = append(all, clockLayout{clock + zone, zone != ""})
		}
	}
	return all
}()

var (
	errNoClock = errors.New("its time of day is not like 14:03, 2:03:12 PM or 14:03:12.5 +01:00, with any zone as an offset or UTC")
	// yearLast is the form of date(1).
	yearLast = regexp.MustCompile(`^(.* )([0-9]+:[0-9:]+(?: \w+)?) ([0-9]{4})$`)
	// layoutMidnight is what a time of day without a date is counted from.
	layoutMidnight = time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// Read reads a date with an optional time of day and zone. It keeps no part of text.
func (s *Stamps) Read(text string) (time.Time, error) {
	if len(text) > len(time.DateTime) && text[len(time.DateOnly)] == 'T' {
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			return t, nil
		}
	}
	t, err := s.read(text)
	if err == nil {
		return t, nil
	}
	if t, err := time.Parse("20060102T150405Z0700", text); err == nil {
		return t, nil
	}
	// Fields also splits at the narrow space that some spreadsheets put before PM.
	return s.read(yearLast.ReplaceAllString(strings.Join(strings.Fields(text), " "), "$1$3 $2"))
}

func (s *Stamps) read(text string) (time.Time, error) {
	dateText, clockText := cutClock(text)
	if dateText != s.dateText || dateText == "" {
		given := s.Order != "" && !s.orderIsShown
		date, hasYear, err := readDate(strings.TrimRight(dateText, " :,_@"), &s.Order)
		s.orderIsShown = s.Order != "" && !given
		if err != nil {
			return date, err
		}
		if !hasYear {
			return date, errNoDate
		}
		if s.orderIsShown && s.mayStartWithYear(dateText, date) {
			return date, ErrDateOrder
		}
		s.dateText, s.date = strings.Clone(dateText), date
	}
	clockText = strings.ToUpper(clockText)
	for i := range clockLayouts {
		tried := (s.layout + i) % len(clockLayouts)
		clock, err := time.ParseInLocation(clockLayouts[tried].text, clockText, time.UTC)
		if err != nil {
			continue
		}
		s.layout = tried
		if s.Zone == nil || clockLayouts[tried].zoned {
			return s.date.Add(clock.Sub(layoutMidnight)), nil
		}
		return onDay(s.date, clock, s.Zone), nil
	}
	return time.Time{}, errNoClock
}

// mayStartWithYear reports whether a date like 26/02/01, read with its day first, is in another
// year than the last, while with their years first the two are days apart.
func (s *Stamps) mayStartWithYear(text string, date time.Time) bool {
	if s.Order != DayFirst || s.dateText == "" || date.Year() == s.date.Year() || strings.Contains(text, strconv.Itoa(date.Year())) {
		return false
	}
	swapped := func(t time.Time) time.Time {
		return time.Date(2000+t.Day(), t.Month(), t.Year()%100, 0, 0, 0, 0, time.UTC)
	}
	return swapped(date).Sub(swapped(s.date)).Abs() <= 7*24*time.Hour
}

// cutClock splits before the hour. An access log has a colon after its year too.
func cutClock(text string) (date, clock string) {
	digits := 0
	for i, c := range []byte(text) {
		switch {
		case c == ':' && (digits == 1 || digits == 2):
			return text[:i-digits], text[i-digits:]
		case '0' <= c && c <= '9':
			digits++
		default:
			digits = 0
		}
	}
	return text, "0:00"
}

func onDay(day, clock time.Time, zone *time.Location) time.Time {
	return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone)
}
