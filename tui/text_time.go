package tui

import (
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
)

// countdown is a wait in whole seconds, which is as fast as anyone can read one.
func countdown(d engine.Duration) string {
	if d <= 0 {
		return ""
	}
	return show.Seconds(d)
}

func clock(t time.Time) string { return t.Local().Format(time.TimeOnly) }

// moment writes a time, with its date unless that is today's.
func moment(t, now time.Time) string {
	if date := t.Local().Format(time.DateOnly); date != now.Local().Format(time.DateOnly) {
		return date + " " + clock(t)
	}
	return clock(t)
}

// stretchText writes "yesterday 14:00–14:45".
func stretchText(s stretch, now time.Time) string {
	layout := "15:04"
	if s.length() < time.Minute {
		layout = time.TimeOnly
	}
	until := s.until.Local().Format(layout)
	if s.until.After(now) {
		until = "now"
	}
	return dayText(s.since, now) + " " + s.since.Local().Format(layout) + "–" + until
}

func dayText(t, now time.Time) string {
	switch t.Local().Format(time.DateOnly) {
	case now.Local().Format(time.DateOnly):
		return "today"
	case now.Local().AddDate(0, 0, -1).Format(time.DateOnly):
		return "yesterday"
	}
	return t.Local().Format("Mon 2 Jan")
}

// timeAfter writes the time at which a wait is over, rounded up to the second.
func (f frame) timeAfter(wait engine.Duration) string {
	return moment(f.asOf.Add(time.Duration(wait)+time.Second-1), f.asOf)
}
