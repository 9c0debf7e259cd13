package when_test

import (
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show/when"
	"github.com/sluice/sluice/internal/test/must"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	// The Monday after the clocks went forward.
	now := time.Date(2026, 3, 30, 14, 30, 15, 0, must.Get(time.LoadLocation("Europe/Berlin")))
	for _, c := range [][4]string{
		{"1h", "", "2026-03-30T13:30:15+02:00"},
		{"90m ago", "now", "2026-03-30T13:00:15+02:00", "2026-03-30T14:30:15+02:00"},
		{"-2d", "1d", "2026-03-28T13:30:15+01:00", "2026-03-29T14:30:15+02:00"},
		{"yesterday", "Today", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"},
		{"14:03", "", "2026-03-30T14:03:00+02:00"},
		{"2 days ago", "1 hour ago", "2026-03-28T13:30:15+01:00", "2026-03-30T13:30:15+02:00"},
		{"1w", "5 min ago", "2026-03-23T13:30:15+01:00", "2026-03-30T14:25:15+02:00"},
		{"yesterday 12am", "2:03 PM", "2026-03-29T00:00:00+01:00", "2026-03-29T14:03:00+02:00"},
		{"jan 3 12pm", "", "2026-01-03T12:00:00+01:00"},
		{"0:00", "", "2026-03-30T00:00:00+02:00"},
		{"15:00", "", "2026-03-29T15:00:00+02:00"},
		{"", "9:05:07", "", "2026-03-30T09:05:07+02:00"},
		{"14:00", "15:00", "2026-03-30T14:00:00+02:00", "2026-03-30T15:00:00+02:00"},
		{"yesterday at 14:03", "14:10", "2026-03-29T14:03:00+02:00", "2026-03-29T14:10:00+02:00"},
		{"fri 23:50", "0:10", "2026-03-27T23:50:00+01:00", "2026-03-28T00:10:00+01:00"},
		{"monday", "friday", "2026-03-30T00:00:00+02:00", "2026-04-03T00:00:00+02:00"},
		{"wed", "fri 9:00", "2026-03-25T00:00:00+01:00", "2026-03-27T09:00:00+01:00"},
		{"mar 1", "mar 31", "2026-03-01T00:00:00+01:00", "2026-03-31T00:00:00+02:00"},
		{"jan 1", "feb 29", "2026-01-01T00:00:00+01:00", "2028-02-29T00:00:00+01:00"},
		{"Monday", "", "2026-03-30T00:00:00+02:00"},
		{"2026-01-31", "2026-2-1 8:00", "2026-01-31T00:00:00+01:00", "2026-02-01T08:00:00+01:00"},
		{"2026-01-31 14:03:12.345", "2026-12-01T00:00", "2026-01-31T14:03:12.345+01:00", "2026-12-01T00:00:00+01:00"},
		{"dec 24 18:00", "3 Jan", "2025-12-24T18:00:00+01:00", "2026-01-03T00:00:00+01:00"},
		{"2026-01-31T12:00:00.5Z", "2026-01-31 12:00:00-05:00", "2026-01-31T12:00:00.5Z", "2026-01-31T12:00:00-05:00"},
	} {
		start, end, err := when.Range(c[0], c[1], now)
		var got [2]string
		for i, at := range []time.Time{start, end} {
			if !at.IsZero() {
				got[i] = at.Format(time.RFC3339Nano)
			}
		}
		if err != nil || got != [2]string(c[2:]) {
			t.Errorf("%q to %q: got %q, %v, want %q", c[0], c[1], got, err, c[2:])
		}
	}
	for _, text := range []string{" ", "14", "2026", "25:00", "14:3", "1/2/2026", "2026-02-30", "tomorrow", "13pm", "2 months ago", "1M", "2M ago", "yesterday 14", "\xff"} {
		if start, _, err := when.Range(text, "", now); !errors.Is(err, engine.ErrInvalid) {
			t.Errorf("%q: got %v, %v", text, start, err)
		}
	}
}

func TestARangeThatCanHoldNothingIsRefusedInTheLocalZone(t *testing.T) {
	now := time.Date(2026, 3, 30, 14, 30, 0, 0, time.FixedZone("", 5*60*60))
	for _, c := range [][3]string{
		{"today", "today", "from 2026-03-30 00:00:00 to 2026-03-30 00:00:00 is empty"},
		{"10:05", "10:05", "is empty"},
		{"monday", "yesterday", "is empty"},
		{"1h", "2026-03-30T07:00:00Z", "from 2026-03-30 13:30:00 to 2026-03-30 12:00:00"},
		{"today 15:00", "", "starts at 2026-03-30 15:00:00, which is yet to come"},
	} {
		_, _, err := when.Range(c[0], c[1], now)
		must.Fail(t, err, engine.ErrInvalid, c[2])
	}
}
