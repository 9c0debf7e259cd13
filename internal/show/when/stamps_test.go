package when_test

import (
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/show/when"
	"github.com/sluice/sluice/internal/test/must"
)

func TestTimesAsFilesWriteThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-01-31T14:03:00Z": {
			"2026-01-31 14:03", "2026/01/31 14:03:00", "2026/1/31 14:03", "2026-01-31T14:03", "2026-01-31t15:03+01", "20260131T140300Z",
			"31 Jan 2026 14:03", "31-Jan-26 14:03", "January 31, 2026 at 2:03 pm", "Sat, 31 Jan 2026 14:03:00 GMT", "Sat Jan 31 14:03:00 UTC 2026",
			"31/Jan/2026:15:03:00 +0100", "1/31/26 2:03\u202fPM", "31/01/2026, 14:03", "31.01.2026 14:03", "2026-01-31 15:03:00 +0100 CET",
			"Sat Jan 31 2026 15:03:00 GMT+0100",
		},
		"2026-02-01T00:00:00Z":           {"2026-02-01", "01.02.2026", "1 February 2026", "Feb 1, 2026 12:00 AM"},
		"2026-02-02T00:00:00Z":           {"2/2/2026"},
		"2026-01-31T14:03:00.123456789Z": {"2026-01-31 14:03:00.123456789", "31.1.2026 14:03:00,123456789"},
	} {
		for _, text := range texts {
			if got, err := new(when.Stamps).Read(text); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
				t.Errorf("%q: got %v, %v", text, got, err)
			}
		}
	}
	for _, text := range []string{"", "14:03", "03:12.5", "Jan 2026", "31 Jan 14:03", "2026-02-30", "2026-01-31 25:00", "2026-01-31 14:03 CST", "2026-01-31 14:03 GMT+1", "31 Jan 2026 3pm CST"} {
		if got, err := new(when.Stamps).Read(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestTheOrderOfADateIsShownOrGiven(t *testing.T) {
	var stamps when.Stamps
	for _, text := range []string{"01/02/2026", "Sun 1/2/26 10:00", "26-01-31"} {
		if got, err := stamps.Read(text); !errors.Is(err, when.ErrDateOrder) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	must.Get(stamps.Read("31/01/2026"))
	if got := must.Get(stamps.Read("01/02/2026")); got.Month() != time.February {
		t.Errorf("after a date with the day first, got %v", got)
	}
	if got, err := stamps.Read("01/13/2026"); err == nil {
		t.Errorf("a date in the other order gave %v", got)
	}
	stamps = when.Stamps{Order: when.YearFirst, Zone: must.Get(time.LoadLocation("Europe/Berlin"))}
	for text, want := range map[string]string{"26-07-01 12:00": "2026-07-01 10:00:00", "26-07-01 12:00 UTC": "2026-07-01 12:00:00"} {
		if got := must.Get(stamps.Read(text)).UTC(); got.Format(time.DateTime) != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestShortDatesThatStartWithTheirYearAreNotTakenForDays(t *testing.T) {
	for _, c := range []struct {
		order        when.DateOrder
		first, later string
		want         error
	}{
		{"", "26/01/31", "26/02/01", when.ErrDateOrder},
		{"", "26.01.30", "26.01.31", when.ErrDateOrder},
		{"", "25/12/31", "26/01/01", when.ErrDateOrder},
		{"", "15/01/26", "15/12/25", nil},
		{"", "31/12/25", "01/01/26", nil},
		{"", "31/01/2025", "31/01/2026", nil},
		{when.DayFirst, "31/01/25", "31/01/26", nil},
	} {
		stamps := when.Stamps{Order: c.order}
		must.Get(stamps.Read(c.first))
		if _, err := stamps.Read(c.later); !errors.Is(err, c.want) {
			t.Errorf("%s after %s: got %v", c.later, c.first, err)
		}
	}
}
