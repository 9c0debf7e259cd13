package engine

import (
	"errors"
	"fmt"
)

// A Fault is the class of an [Error]. Test for one with [errors.Is].
type Fault string

// Every error from a limiter is of one of these classes.
const (
	ErrInvalid     Fault = "invalid"     // the input is wrong
	ErrNotFound    Fault = "not_found"   // no such policy, limit, lease or change
	ErrConflict    Fault = "conflict"    // someone else changed it first, or the id is taken
	ErrForbidden   Fault = "forbidden"   // the caller's role does not allow it
	ErrFull        Fault = "full"        // no room for another key or id
	ErrUnavailable Fault = "unavailable" // store or server trouble; the call may have taken effect
)

func (f Fault) Error() string { return string(f) }

// The errors that a caller can tell from others of their class.
var (
	// ErrWaitStopped ends the wait of a request, uncharged, when its limiter stops or
	// hands its database over. If it has an id and comes again within 3 seconds, it keeps its place.
	ErrWaitStopped = error(&Error{Fault: ErrUnavailable, Field: "wait_ms", Message: "sluice is stopping, so the request cannot wait; it was not charged"})
	// ErrBatchTooLong refuses a batch of more than MaxBatch requests.
	ErrBatchTooLong = Errorf(ErrInvalid, "a batch can hold at most %d requests", MaxBatch)
)

// Error is a failure to decide or to make a change. A denial is not an error.
type Error struct {
	Fault   Fault  `json:"fault"`
	Message string `json:"error"`
	// Field names the attribute, or the field of a limit or override, that is wrong, if one is.
	Field string `json:"field,omitempty"`
	// Part counts from 1 the part of a [Joint] whose sent limit nothing can count.
	Part int `json:"part,omitempty"`
	// NotApplied marks an ErrUnavailable after which it is certain that a change was not made.
	NotApplied bool `json:"not_applied,omitempty"`
	// Limit is set by [ValidateLimits].
	Limit string `json:"-"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the error's class.
func (e *Error) Unwrap() error { return e.Fault }

// Is lets an error that has crossed the network pass for the one that it was.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && *other == *e
}

// Errorf returns an error of the given class.
func Errorf(fault Fault, format string, args ...any) error {
	return &Error{Fault: fault, Message: fmt.Sprintf(format, args...)}
}

// AsError gives any error its wire form. One without a class is ErrUnavailable.
func AsError(err error) *Error {
	e := Error{Fault: ErrUnavailable, Message: err.Error()}
	errors.As(err, &e.Fault)
	if inner, ok := errors.AsType[*Error](err); ok {
		e.Field = inner.Field
		e.Part = inner.Part
		e.Limit = inner.Limit
		e.NotApplied = inner.NotApplied
	}
	return &e
}

func fieldError(field, format string, args ...any) error {
	return &Error{Fault: ErrInvalid, Field: field, Message: fmt.Sprintf(format, args...)}
}
