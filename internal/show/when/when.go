// Package when reads times as people type them, and as logs and spreadsheets write them.
package when

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
)

// Examples is for help texts.
const Examples = "1h, yesterday, 14:03, 'monday 9:00' or 2026-01-31"

const dayAndClock = `^(.*?)(?:(?:^| at | |t)(\d{1,2}:\d\d(?::\d\d(?:\.\d{3})?)?))?$`

// Range reads the two ends of a range, either of which may be empty, and is then
// zero. A time of day alone is the latest one that has passed or, at the end of a
// range, the first after its start.
func Range(since, until string, now time.Time) (start, end time.Time, err error) {
	if since != "" {
		start, _, err = parse(since, now)
	}
	if until == "" || err != nil {
		return start, end, err
	}
	end, clock, err := parse(until, now)
	if clock != "" && !start.IsZero() {
		from := start.In(now.Location())
		end, _ = atClock(from, clock) // it has parsed once
		if end.Before(start) {
			end, _ = atClock(from.AddDate(0, 0, 1), clock)
		}
	}
	return start, end, err
}

// parse also returns the text if it is no more than a time of day.
func parse(text string, now time.Time) (t time.Time, onlyClock string, err error) {
	words := strings.Join(strings.Fields(strings.ToLower(text)), " ")
	if t, ok := instant(words, now); ok {
		return t, "", nil
	}
	var day time.Time
	parts := regexp.MustCompile(dayAndClock).FindStringSubmatch(words)
	if parts != nil && words != "" {
		day = startOfDay(cmp.Or(parts[1], "today"), now)
	}
	t = day
	if !day.IsZero() && parts[2] != "" {
		t, err = atClock(day, parts[2])
	}
	switch {
	case day.IsZero() || err != nil:
		return time.Time{}, "", engine.Errorf(engine.ErrInvalid, "%.80q is not a time: write it like %s", text, Examples)
	case parts[1] != "":
		return t, "", nil
	case t.After(now):
		t, err = atClock(day.AddDate(0, 0, -1), parts[2])
	}
	return t, parts[2], err
}

// instant reads what needs no calendar. A number alone could be seconds, an hour or a year.
func instant(words string, now time.Time) (_ time.Time, ok bool) {
	if words == "now" {
		return now, true
	}
	ago := strings.TrimPrefix(strings.TrimSuffix(words, " ago"), "-")
	if d, err := engine.ParseDuration(ago); err == nil && strings.Trim(ago, "0123456789.") != "" {
		return now.Add(-time.Duration(d)), true
	}
	t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(words, " ", "t", 1)))
	return t, err == nil
}

// startOfDay is zero if the words name no day. A weekday, or a date without a year, is the latest that has begun.
func startOfDay(words string, now time.Time) time.Time {
	today := onDay(now, time.Time{}, now.Location())
	for back := range 7 {
		day := today.AddDate(0, 0, -back)
		weekday := strings.ToLower(day.Weekday().String())
		if words == weekday || words == weekday[:3] || back == 0 && words == "today" || back == 1 && words == "yesterday" {
			return day
		}
	}
	date, hasYear, err := readDate(words, new(DateOrder))
	if err != nil {
		return time.Time{}
	}
	if hasYear {
		return onDay(date, time.Time{}, now.Location())
	}
	for year := now.Year(); ; year-- {
		day := time.Date(year, date.Month(), date.Day(), 0, 0, 0, 0, now.Location())
		if !day.After(now) && day.Month() == date.Month() { // not every year has 29 February
			return day
		}
	}
}

func atClock(day time.Time, text string) (time.Time, error) {
	if strings.Count(text, ":") == 1 {
		text += ":00"
	}
	clock, err := time.Parse(time.TimeOnly, text)
	return onDay(day, clock, day.Location()), err
}
