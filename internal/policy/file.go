package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/atomicfile"
)

// DefaultFile is the name of the policies file unless the user gives another.
const DefaultFile = "policies.toml"

// Read returns the content of a policies file. Errors are [engine.ErrInvalid],
// and for a missing file also [fs.ErrNotExist].
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missingError(path)
	}
	if err != nil {
		return nil, unreadableError{err}
	}
	defer file.Close()
	return ReadFrom(path, file)
}

// Load returns the limits in a policies file.
func Load(path string) ([]engine.Limit, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// ReadFrom is [Read] for a file that is already open.
func ReadFrom(name string, r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if err != nil {
		return nil, unreadableError{err}
	}
	if len(text) > MaxFileBytes {
		return nil, errTooLarge(name)
	}
	return text, nil
}

type missingError string

func (path missingError) Error() string {
	return fmt.Sprintf("there is no policies file at %s: 'sluice init' writes one, --policies names another, and 'sluice demo' needs none", string(path))
}

func (missingError) Unwrap() []error { return []error{engine.ErrInvalid, fs.ErrNotExist} }

// unreadableError is a failure to read a file that exists. Its cause, such as
// too many open files, can pass without any change to the file.
type unreadableError struct{ cause error }

func (e unreadableError) Error() string { return "cannot read the policies file: " + e.cause.Error() }
func (unreadableError) Unwrap() error   { return engine.ErrInvalid }

const keepListsElsewhere = "keep long lists of overrides in the database, with 'sluice override'"

func errTooLarge(name string) error {
	return engine.Errorf(engine.ErrInvalid, "%s is larger than %d MiB, the most for a policies file: %s", name, MaxFileBytes>>20, keepListsElsewhere)
}

// Replace changes the file's content from old to text, atomically and durably.
// It keeps the mode, the owner and any symlinks. If the file no longer holds
// old, the error is [engine.ErrConflict], and if it is read-only, [engine.ErrForbidden].
func Replace(path string, old, text []byte) error {
	if cause := WhyReadOnly(path); cause != "" {
		return engine.Errorf(engine.ErrForbidden, "nothing was changed, since %s is read-only (%s): make the change where the file comes from; --dry-run prints it as a patch, and 'set --for' tries it now", path, cause)
	}
	err := replace(path, old, text)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, engine.ErrConflict), errors.Is(err, fs.ErrNotExist):
		return engine.Errorf(engine.ErrConflict, "someone else changed %s meanwhile, so it was left alone: look at it and try again", path)
	}
	err = engine.Errorf(engine.ErrUnavailable, "cannot write %s: %v", path, err)
	if now, _ := Read(path); bytes.Equal(now, text) { // only the sync of its name failed
		return err
	}
	return admin.NotApplied(err)
}

func replace(path string, old, text []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	staged, err := atomicfile.Stage(path)
	if err != nil {
		return err
	}
	defer staged.Discard()
	_, err = staged.Write(text)
	if err := errors.Join(err, staged.Like(info)); err != nil {
		return err
	}
	// Editors take no lock, so the best to be done is to look at the last moment.
	return staged.Replace(nil, func() error {
		current, err := Read(path)
		if err == nil && !bytes.Equal(current, old) {
			return engine.ErrConflict
		}
		return err
	})
}

// WhyReadOnly says why [Replace] could not work, or returns "". It opens
// nothing, so it can be asked often without waking a program that watches the file.
func WhyReadOnly(path string) string {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "" // reading it reports that
	case !info.Mode().IsRegular():
		return "it is not a regular file"
	case info.Mode().Perm()&0o222 == 0: // a rename would ignore that, and so would root
		return "its mode lets nobody write"
	}
	return atomicfile.WhyIrreplaceable(path, info)
}
