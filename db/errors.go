package db

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/sluice/sluice/engine"
)

// Both of these are also [engine.ErrUnavailable].
var (
	// ErrLocked means that another process holds the file.
	ErrLocked = engine.Errorf(engine.ErrUnavailable, "in use by another process")
	// ErrUnreadable means that the file is damaged, is not a sluice database,
	// or is of a newer format.
	ErrUnreadable = engine.Errorf(engine.ErrUnavailable, "unreadable database")
)

var errClosed = engine.Errorf(engine.ErrUnavailable, "the database is closed")

// A flaw is what is wrong with a file's content. It reads on from the file's name.
type flaw struct {
	cause  string
	wayOut string
}

func (f *flaw) Error() string { return f.cause }
func (f *flaw) Unwrap() error { return ErrUnreadable }

const restoreOrStartOver = "Put a backup in its place with `sluice restore FILE`, or move it away to start with no usage, overrides or history"

func damaged(format string, args ...any) error {
	return &flaw{"is damaged: " + fmt.Sprintf(format, args...), restoreOrStartOver}
}

func foreign(what string) error {
	return &flaw{"is not a sluice database: " + what,
		"Name another file with --db. If it once was one, `sluice restore FILE` puts a backup in its place"}
}

// withWayOut words an error from reading the file at path.
func withWayOut(path string, err error) error {
	if f, ok := errors.AsType[*flaw](err); ok {
		return fmt.Errorf("%s %w. It has not been changed. %s", path, f, f.wayOut)
	}
	return cannot("read", path, err)
}

// cannot words a failure of the system, whose own text would name the call and
// perhaps a temporary file.
func cannot(verb, path string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		err = e.Err
	}
	return fmt.Errorf("%w: %w", engine.Errorf(engine.ErrUnavailable, "cannot %s %s", verb, path), err)
}
