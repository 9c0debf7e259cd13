package when

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/markusmobius/go-dateutil/v2/parser"
)

// DateOrder is that of the numbers in a date like 01/02/2026. It is empty if it is not known.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd"
)

// ErrDateOrder is for a date that names different days in different orders.
var ErrDateOrder = errors.New("it does not show which number is the day and which the month")

var errNoDate = errors.New("it has no date with a day, a month and a year")

const maxDateBytes = 64

var numbers = regexp.MustCompile(`[0-9]+`)

// readDate returns a day's midnight in UTC. A date that can be read in only one order sets an empty order.
func readDate(text string, order *DateOrder) (date time.Time, hasYear bool, err error) {
	if len(text) > maxDateBytes {
		return date, false, errNoDate
	}
	n := numbers.FindAllString(text, -1)
	if len(n) == 2 && !strings.ContainsFunc(text, unicode.IsLetter) {
		return date, false, errNoDate
	}
	if len(n) == 3 && len(n[0]) <= 2 { // the library would guess
		if *order == "" {
			*order = evidentOrder(text, n)
		}
		text, err = yearFirst(n, *order)
		if err != nil {
			return date, false, err
		}
	}
	// The library fills in what is missing, so a part was written if it does not follow the filling.
	thisYear := time.Now().Year()
	one, err := parser.Parse(text, time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC), thisYear)
	other, _ := parser.Parse(text, time.Date(2004, time.March, 3, 1, 0, 0, 0, time.UTC), thisYear)
	a, b := one.Time, other.Time
	if err != nil || a.Month() != b.Month() || a.Day() != b.Day() || a.Hour() == b.Hour() {
		return date, false, errNoDate
	}
	return a, a.Year() == b.Year(), nil
}

func evidentOrder(text string, n []string) DateOrder {
	first, _ := strconv.Atoi(n[0])
	second, _ := strconv.Atoi(n[1])
	switch {
	case len(n[2]) < 4 && strings.Contains(text, "-"): // 26-01-31 may start with its year
		return ""
	case second <= 12 && (first > 12 || strings.Contains(text, ".")):
		return DayFirst
	case second > 12 && first <= 12:
		return MonthFirst
	}
	return ""
}

func yearFirst(n []string, order DateOrder) (string, error) {
	year, month, day := n[2], n[1], n[0]
	switch {
	case order == MonthFirst:
		month, day = day, month
	case order == YearFirst:
		year, day = day, year
	case order == "" && (len(year) < 4 || strings.TrimLeft(day, "0") != strings.TrimLeft(month, "0")):
		return "", ErrDateOrder
	}
	if len(year) == 2 {
		year = "20" + year
	}
	return year + "-" + month + "-" + day, nil
}
