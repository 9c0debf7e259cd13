// Package when reads times as people type them, and as logs and spreadsheets write them.
package when

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
)

// Examples is for help texts.
const Examples = "1h, yesterday, 14:03, 'monday 9:00' or 2026-01-31"

const dayAndClock = `^(.*?)(?:(?:^| at | |t)(\d{1,2}:\d\d(?::\d\d(?:\.\d{3})?)?))?$`

// Moment reads one time. A time of day, a weekday or a date without a year is the latest that has begun.
func Moment(text string, now time.Time) (time.Time, error) {
	t, err := parse(text, now)
	return t.Time, err
}

// Range reads the two ends of a range, either of which may be empty, and is then zero. A time of day
// at the end is the first from the start on. So is a day that would otherwise come before the start.
func Range(since, until string, now time.Time) (start, end time.Time, err error) {
	if since != "" {
		start, err = Moment(since, now)
	}
	switch {
	case err != nil:
		return start, end, err
	case start.After(now):
		return start, end, engine.Errorf(engine.ErrInvalid, "the range starts at %s, which is yet to come", inZoneOf(now, start))
	case until == "":
		return start, end, nil
	}
	typed, err := parse(until, now)
	if err != nil || start.IsZero() {
		return start, typed.Time, err
	}
	end = typed.after(start.In(now.Location()))
	if !end.After(start) {
		err = engine.Errorf(engine.ErrInvalid, "the range from %s to %s is empty: its end is not part of it, and a day stands for its start",
			inZoneOf(now, start), inZoneOf(now, end))
	}
	return start, end, err
}

func inZoneOf(now, t time.Time) string { return t.In(now.Location()).Format(time.DateTime) }

// typedTime is a time, with what else its words may mean.
type typedTime struct {
	time.Time
	// onlyClock is the text if that is no more than a time of day.
	onlyClock string
	recurs    interval
}

// interval is zero for words that name just one day.
type interval struct{ years, days int }

// after picks the meaning for the end of a range.
func (t typedTime) after(start time.Time) time.Time {
	end := t.Time
	if t.onlyClock != "" {
		end, _ = atClock(start, t.onlyClock) // it has parsed once
		if end.Before(start) {
			end, _ = atClock(start.AddDate(0, 0, 1), t.onlyClock)
		}
	}
	for n := 1; t.recurs != (interval{}) && end.Before(start); n++ {
		next := t.AddDate(n*t.recurs.years, 0, n*t.recurs.days)
		if t.recurs.years == 0 || next.Month() == t.Month() { // not every year has 29 February
			end = next
		}
	}
	return end
}

func parse(text string, now time.Time) (t typedTime, err error) {
	if regexp.MustCompile(`\dM\b`).MatchString(text) {
		return t, engine.Errorf(engine.ErrInvalid, "%.80q could be in minutes or in months: write it like 1m, or like 30d", text)
	}
	words := inShortForm(strings.Join(strings.Fields(strings.ToLower(text)), " "))
	if at, ok := instant(words, now); ok {
		return typedTime{Time: at}, nil
	}
	var day time.Time
	parts := regexp.MustCompile(dayAndClock).FindStringSubmatch(words)
	if parts != nil && words != "" {
		day, t.recurs = startOfDay(cmp.Or(parts[1], "today"), now)
	}
	t.Time = day
	if !day.IsZero() && parts[2] != "" {
		t.Time, err = atClock(day, parts[2])
	}
	switch {
	case day.IsZero() || err != nil:
		return typedTime{}, engine.Errorf(engine.ErrInvalid, "%.80q is not a time: write it like %s", text, Examples)
	case parts[1] != "":
		return t, nil
	case t.After(now):
		t.Time, err = atClock(day.AddDate(0, 0, -1), parts[2])
	}
	t.onlyClock = parts[2]
	return t, err
}

// inShortForm writes "2 hours" as 2h, "1 week" as 7d and "2pm" as 14:00.
func inShortForm(words string) string {
	words = regexp.MustCompile(`(\d) ?(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r|(d)ay|(w)eek)s?\b`).ReplaceAllString(words, "$1$2$3$4$5$6")
	if parts := regexp.MustCompile(`^-?(\d{1,3})w(?: ago)?$`).FindStringSubmatch(words); parts != nil {
		weeks, _ := strconv.Atoi(parts[1]) // it is digits
		return strconv.Itoa(7*weeks) + "d"
	}
	return regexp.MustCompile(`\b\d[\d:]* ?[ap]m$`).ReplaceAllStringFunc(words, func(clock string) string {
		for _, layout := range []string{"3pm", "3:04pm", "3:04:05pm"} {
			if t, err := time.Parse(layout, strings.ReplaceAll(clock, " ", "")); err == nil {
				return t.Format(time.TimeOnly)
			}
		}
		return clock
	})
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

// startOfDay is zero if the words name no day.
func startOfDay(words string, now time.Time) (_ time.Time, recurs interval) {
	today := onDay(now, time.Time{}, now.Location())
	for back := range 7 {
		day := today.AddDate(0, 0, -back)
		weekday := strings.ToLower(day.Weekday().String())
		if words == weekday || words == weekday[:3] {
			return day, interval{days: 7}
		}
		if back == 0 && words == "today" || back == 1 && words == "yesterday" {
			return day, interval{}
		}
	}
	date, hasYear, err := readDate(words, new(DateOrder))
	if err != nil {
		return time.Time{}, interval{}
	}
	if hasYear {
		return onDay(date, time.Time{}, now.Location()), interval{}
	}
	for year := now.Year(); ; year-- {
		day := time.Date(year, date.Month(), date.Day(), 0, 0, 0, 0, now.Location())
		if !day.After(now) && day.Month() == date.Month() { // not every year has 29 February
			return day, interval{years: 1}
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
