package admin

import (
	"time"

	"github.com/sluice/sluice/engine"
)

// These are the questions to the record on disk. In each, a range holds Since
// and ends before Until, and an Until of zero is now, by the limiter's clock.

// LogQuery asks for past calls.
type LogQuery struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Policy, Match, Like, Denied and Alerts are as in an [EventQuery].
	Policy string       `json:"policy,omitempty"`
	Match  engine.Attrs `json:"match,omitempty"`
	Like   engine.Attrs `json:"like,omitempty"`
	Denied bool         `json:"denied,omitempty"`
	Alerts bool         `json:"alerts,omitempty"`
	// Each is for playing calls again. Like denials are not merged, as far as
	// the record still has them singly, and renewals, releases and refunds,
	// which name no policy or key, pass Policy, Match and Like.
	Each bool `json:"each,omitempty"`
	// Newest starts at the end of the range, and pages towards its start.
	Newest bool `json:"newest,omitempty"`
	Count  int  `json:"count,omitempty"`
	// After is the Next of the page before.
	After string `json:"after,omitempty"`
}

// LogPage answers a [LogQuery], oldest event first.
type LogPage struct {
	Events []Event `json:"events"`
	// Next is empty on the last page. Any other may be short, or even empty,
	// since the work for one page is bounded.
	Next string `json:"next,omitempty"`
	// Until is the query's, or the time that stood in for it.
	Until time.Time `json:"until"`
	// Gaps are those in the part of the range that this page stands for.
	Gaps []Gap `json:"gaps,omitempty"`
}

// Gap is a stretch of time of which the record lacks something.
type Gap struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	Lacks GapPart   `json:"lacks"`
	Cause GapCause  `json:"cause"`
}

// GapPart is what a [Gap] lacks.
type GapPart string

const (
	// LacksCalls leaves the merged denials: the stretch is thinned.
	LacksCalls GapPart = "calls"
	// LacksSomeDenials leaves the first few unlike denials of each key in each minute.
	LacksSomeDenials GapPart = "some_denials"
	LacksDenials     GapPart = "denials"
	LacksAll         GapPart = "all"
)

// GapCause is the reason for a [Gap].
type GapCause string

const (
	// GapStopped means that no process was recording.
	GapStopped GapCause = "stopped"
	// GapFailing means that the limiter's store was failing, so calls got errors. Any that were answered are on record.
	GapFailing GapCause = "failing"
	// GapExpired and GapDropped mean that the record's age and size let it go.
	GapExpired GapCause = "expired"
	GapDropped GapCause = "dropped"
	// GapBehind means that calls came faster than they could be packed.
	GapBehind GapCause = "behind"
	// GapUnwritten means that the disk or the store was full, or failing.
	GapUnwritten GapCause = "unwritten"
	GapDamaged   GapCause = "damaged"
)

// MaxPoints bounds a [Series].
const MaxPoints = 10_000

// SeriesQuery asks for totals over time.
type SeriesQuery struct {
	// Limit is empty for all traffic. A limit counts as in [LimitStatus].
	Limit string    `json:"limit,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Span, in the place of Since, is the length of the range. Without either it is an hour.
	Span engine.Duration `json:"span_ms,omitempty"`
	// Step is the time that one point stands for. Zero makes about 100 points.
	Step engine.Duration `json:"step_ms,omitempty"`
}

// Series answers a [SeriesQuery]. Point i starts at Since + i*Step.
type Series struct {
	// Since is the multiple of Step, in Unix time, at or before the query's.
	Since time.Time `json:"since"`
	// Step is the query's, rounded up to whole seconds and, above a minute, to
	// whole minutes. It is rounded up further where only coarser totals are left.
	Step   engine.Duration `json:"step_ms"`
	Points []Point         `json:"points"`
	// Now is the limiter's time.
	Now time.Time `json:"now"`
}

// Point is one step of a [Series].
type Point struct {
	Tally
	// Recorded is how much of the step is on record. If it is zero, the tally
	// says nothing. One-shot commands each add a few milliseconds.
	Recorded engine.Duration `json:"recorded_ms"`
	// Missing says why the rest is not, and is empty if there is no such rest or it is yet to come.
	Missing GapCause `json:"missing,omitempty"`
	// Starts counts the starts of a server, or of a live view that holds the database.
	Starts int64 `json:"starts,omitempty"`
}

// RecordHealth describes the record on disk.
type RecordHealth struct {
	// Location is a path, or that of the shared store.
	Location string `json:"location"`
	// Off is set if this process adds nothing to it.
	Off bool `json:"off,omitempty"`
	// Bytes is what its content takes, and MostBytes and MaxAge are its bounds.
	Bytes     int64           `json:"bytes"`
	MostBytes int64           `json:"most_bytes"`
	MaxAge    engine.Duration `json:"max_age_ms"`
	// CallsSince, DenialsSince and TotalsSince are the times of the oldest of each.
	CallsSince   time.Time `json:"calls_since,omitzero"`
	DenialsSince time.Time `json:"denials_since,omitzero"`
	TotalsSince  time.Time `json:"totals_since,omitzero"`
	// Damaged is set until the next write has moved what is sound to a new file.
	Damaged bool `json:"damaged,omitempty"`
	// Error is set while it cannot be written.
	Error string `json:"error,omitempty"`
}
