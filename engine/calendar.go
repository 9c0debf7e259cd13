package engine

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"
	_ "time/tzdata" // for machines without zone files
)

// Period is a stretch of the calendar. A week starts on Monday.
type Period string

var periods = []Period{"second", "minute", "hour", "day", "week", "month", "year"}

// longest is zero for no period.
func (p Period) longest() Duration {
	const clocksGoBack = 3 * Hour
	if i := slices.Index(periods, p); i >= 0 {
		return [...]Duration{Second, Minute, Hour, Day + clocksGoBack, 7*Day + clocksGoBack, 31*Day + clocksGoBack, 366*Day + clocksGoBack}[i]
	}
	return 0
}

// Length is that of a period in UTC, and zero for a month or a year.
func (p Period) Length() Duration {
	if i := slices.Index(periods, p); i >= 0 {
		return [...]Duration{Second, Minute, Hour, Day, 7 * Day, 0, 0}[i]
	}
	return 0
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// "Local" would differ between nodes, and change with the machine.
	if err != nil || name == "Local" {
		return nil, fieldError("zone", "unknown zone %.80q: use an IANA name such as Europe/Berlin or UTC, with its capitals", name)
	}
	return zone, nil
}

// wallTime is a reading of the wall clock, in Unix nanoseconds.
type wallTime int64

// calendar tells the periods of one length in one zone.
type calendar struct {
	engine *Engine
	period Period
	zone   *time.Location
	// latest spares most calls the arithmetic.
	latest atomic.Pointer[span]
}

type span struct{ start, end wallTime }

type calendarName struct {
	period Period
	zone   string
}

func (e *Engine) calendar(name calendarName) *calendar {
	known := e.calendars.Load()
	if known != nil && (*known)[name] != nil {
		return (*known)[name]
	}
	zone, err := loadZone(name.zone)
	if err != nil {
		zone = time.UTC // it was valid when it was stored, and has left the zone database since
	}
	more := map[calendarName]*calendar{name: {engine: e, period: name.period, zone: zone}}
	if known != nil {
		maps.Copy(more, *known)
	}
	e.calendars.Store(&more) // one that is lost to a race is made again
	return more[name]
}

// around returns the period that holds a time.
func (c *calendar) around(at wallTime) span {
	if s := c.latest.Load(); s != nil && s.start <= at && at < s.end {
		return *s
	}
	start, end := c.bounds(time.Unix(0, int64(at)).In(c.zone))
	s := span{wallTime(unixNanos(start)), wallTime(unixNanos(end))}
	c.latest.Store(&s)
	return s
}

// periodAt returns the length of the period at a time of the engine's clock, and what is left of it.
func (c *calendar) periodAt(t Time) (length, left Duration) {
	wall := wallTime(addSat(int64(t), c.engine.wallAhead.Load()))
	period := c.around(wall)
	return Duration(period.end - period.start), Duration(period.end - wall)
}

// unixNanos saturates, which UnixNano does not.
func unixNanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

func (c *calendar) bounds(t time.Time) (start, end time.Time) {
	year, month, day := t.Date()
	switch c.period {
	case "day":
		return c.midnight(year, month, day), c.midnight(year, month, day+1)
	case "week":
		monday := day - (int(t.Weekday())+6)%7
		return c.midnight(year, month, monday), c.midnight(year, month, monday+7)
	case "month":
		return c.midnight(year, month, 1), c.midnight(year, month+1, 1)
	case "year":
		return c.midnight(year, 1, 1), c.midnight(year+1, 1, 1)
	}
	// An hour that the clocks repeat is two periods, and one that they cut short ends there.
	length := time.Duration(c.period.longest())
	start = t.Add(-(sinceMidnight(t) % length))
	end = start.Add(length)
	zoneStart, zoneEnd := t.ZoneBounds()
	if start.Before(zoneStart) {
		start = zoneStart
	}
	if !zoneEnd.IsZero() && zoneEnd.After(t) && zoneEnd.Before(end) {
		end = zoneEnd
	}
	return start, end
}

// midnight returns a date's first instant. In some zones the clocks skip or
// repeat 00:00, and then time.Date may give any time near it.
func (c *calendar) midnight(year int, month time.Month, day int) time.Time {
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	t := time.Date(year, month, day, 0, 0, 0, 0, c.zone)
	zoneStart, zoneEnd := t.ZoneBounds()
	if dateOf(t).Before(date) {
		return zoneEnd
	}
	if before := zoneStart.Add(-1); !zoneStart.IsZero() && dateOf(before).Equal(date) {
		return before.Add(-sinceMidnight(before))
	}
	return t
}

func dateOf(t time.Time) time.Time {
	year, month, day := t.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// sinceMidnight is by the face of the clock.
func sinceMidnight(t time.Time) time.Duration {
	hour, minute, second := t.Clock()
	return time.Duration((hour*60+minute)*60+second)*time.Second + time.Duration(t.Nanosecond())
}

// followWall notes how far the wall clock is ahead of the engine's. Less than a
// second is noise from reading two clocks, and changes nothing.
func (e *Engine) followWall() {
	if e.wall == nil {
		return
	}
	ahead := unixNanos(e.wall()) - int64(e.clock.Now())
	if time.Duration(ahead-e.wallAhead.Load()).Abs() >= time.Second {
		e.wallAhead.Store(ahead)
	}
}

// Span returns the window, or the longest that the period can be.
func (n Numbers) Span() Duration { return max(n.Window, n.Period.longest()) }
