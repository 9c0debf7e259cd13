package replay

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/show/when"
)

var (
	timeNames = []string{"time", "timestamp", "@timestamp", "ts", "datetime", "date"}
	// durationNames are what --map knows a duration by.
	durationNames = []string{"duration", "duration_s", "duration_ms", "duration_us", "duration_ns"}

	units = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "secs": time.Second, "seconds": time.Second,
		"ms": time.Millisecond, "msec": time.Millisecond, "millis": time.Millisecond, "milliseconds": time.Millisecond,
		"us": time.Microsecond, "µs": time.Microsecond, "usec": time.Microsecond, "micros": time.Microsecond, "microseconds": time.Microsecond,
		"ns": time.Nanosecond, "nano": time.Nanosecond, "nanos": time.Nanosecond, "nanoseconds": time.Nanosecond,
		"utc": 0,
	}
	// lastWord is that of names such as took_ms, tookMs and "took (ms)".
	lastWord = regexp.MustCompile(`^(.*?)(?:[ _.(\[-]+([\pL]+)[)\]]?|([A-Z][a-z]+))$`)
)

// cutUnit splits off the unit that a field's name ends in.
func cutUnit(name string) (base string, unit time.Duration) {
	if parts := lastWord.FindStringSubmatch(name); parts != nil {
		if unit, ok := units[strings.ToLower(parts[2]+parts[3])]; ok {
			return parts[1], unit
		}
	}
	return name, 0
}

// A measure is a source of times or durations.
type measure struct {
	source
	// unit is that of a bare number, and zero if nothing tells it.
	unit time.Duration
	// One of these is set once a time without a unit has been read.
	hasZero, hasUnixTime bool
}

// timing reads when the calls of one file began, and how long they ran.
type timing struct {
	// Each is nil if the file does not have it.
	start, end, duration *measure
	stamps               when.Stamps
}

// A refusal is a fault of one line that puts all others in doubt.
type refusal struct{ error }

// findMeasure looks for a field that is mapped to the name, or that the format has for it, or else has a usual name.
func (in *interpreter) findMeasure(fs fields, name string, usual ...string) *measure {
	if _, known := in.format.origins[name]; known || in.Map.Get(name) != "" {
		m := &measure{source: in.newSource(name, name)}
		_, m.unit = cutUnit(m.field())
		return m
	}
	for _, wanted := range usual {
		for rest := fs; len(rest) > 0; rest = rest[1+rest[0].inside:] {
			field := rest[0].name
			if len(field) < len(wanted) || field[0]|' ' != wanted[0]|' ' || !strings.EqualFold(field[:len(wanted)], wanted) {
				continue
			}
			if base, unit := cutUnit(field); len(base) == len(wanted) && rest[0].kind == scalar {
				return &measure{source: source{name: name, origin: at(strings.Clone(field))}, unit: unit}
			}
		}
	}
	return nil
}

// findTimes settles which fields have the start and the end, and reports whether there is either.
func (in *interpreter) findTimes(fs fields) bool {
	startIsMapped, endIsMapped := in.Map.Get("time") != "", in.Map.Get("end_time") != ""
	if endIsMapped || in.format.isLog && !startIsMapped {
		in.end = in.findMeasure(fs, "end_time", "end_time")
	}
	if startIsMapped || in.end == nil || in.format.templates != nil && !endIsMapped {
		in.start = in.findMeasure(fs, "time", timeNames...)
	}
	// A spreadsheet may have the date in a column of its own.
	if in.start != nil && !startIsMapped && fs.find("date") != nil && timeOfDay.MatchString(in.start.find(fs).text()) {
		in.start.source = in.sourceOf("date+" + in.start.paths[0])
	}
	for _, m := range [...]*measure{in.start, in.end} {
		if m != nil {
			m.unit = cmp.Or(in.TimeUnit, m.unit)
		}
	}
	return in.start != nil || in.end != nil
}

var (
	timeOfDay   = regexp.MustCompile(`^\d\d?:\d\d[^/]*$`)
	endsInClock = regexp.MustCompile(`(^|[ T])\d\d?:\d\d(:\d\d([.,]\d+)?)?\PL?([AaPp][Mm]|Z|UTC|[+-][\d:]+)?$`)
)

// findDuration settles which field has the duration, if the line has one.
func (in *interpreter) findDuration(fs fields) {
	for _, name := range durationNames[1:] {
		if in.Map.Get(name) != "" {
			in.duration = in.findMeasure(fs, name)
			_, in.duration.unit = cutUnit(name)
			return
		}
	}
	m := in.findMeasure(fs, "duration", "duration")
	if m == nil {
		return
	}
	switch path := m.paths[0]; {
	case path == in.sourceOf("duration").paths[0] && in.format.isLog:
		m.unit = in.format.durationUnit
	case m.unit == 0 && m.mapped == "" && in.format != otherJSON: // as sluice's own formats define it
		m.unit = time.Second
	}
	in.duration = m
}
