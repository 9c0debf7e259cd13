package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/show"
)

// These serve the commands that work on the database file itself.

// fileOptions waits long enough for one-shot commands to get out of the way.
func (a *app) fileOptions() db.Options {
	return db.Options{LockTimeout: time.Second, MaxKeys: a.maxKeys, Progress: a.progress()}
}

// isLocal reports whether the global flags name a database file.
func (a *app) isLocal() bool { return a.server == "" && !attach.IsShared(a.db) }

// needDatabase keeps a command that is run in the wrong place from making an
// empty database and then reporting on it.
func (a *app) needDatabase() error {
	path := a.dbPath()
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return invalid("there is no database at %s: name it with --db", path)
	}
	return nil
}

func (a *app) mayRewrite(command string) error {
	switch {
	case a.readOnly:
		return engine.Errorf(engine.ErrForbidden, "%s rewrites the database, which --read-only forbids", command)
	case !a.isLocal():
		return invalid("%s works on a database file, not through a server: run it where the file is, with --db FILE", command)
	}
	return nil
}

func needsFileAlone(command string, err error) error {
	if errors.Is(err, db.ErrLocked) {
		return fmt.Errorf("%w, and %s needs it to itself: stop 'sluice serve' or the live view first", err, command)
	}
	return err
}

func contents(r db.Report) string {
	return strings.Join([]string{
		show.Plural(int64(r.Limits), "limit"), show.Plural(r.Keys, "key"),
		show.Plural(r.IDs, "id"), show.Plural(r.Overrides, "override"),
	}, ", ")
}

func writeKept(w io.Writer, r db.Report) {
	if r.Kept != "" {
		fmt.Fprintf(w, "The file that was there is now %s\n", safeLines(r.Kept))
	}
}

func lastCommit(r db.Report) string { return r.LastCommit.Format("2006-01-02 15:04:05 MST") }

// progress returns a function that reports long work on standard error: a line
// every two seconds, and so none for short work. A total of zero is unknown.
func (a *app) progress() func(stage string, done, total int64) {
	last := time.Now()
	return func(stage string, done, total int64) {
		if a.json || time.Since(last) < 2*time.Second {
			return
		}
		last = time.Now()
		if total > 0 {
			fmt.Fprintf(a.Stderr, "%s: %d%%\n", stage, 100*done/total)
		} else {
			fmt.Fprintf(a.Stderr, "%s: %s\n", stage, show.Bytes(done))
		}
	}
}

type meteredWriter struct {
	io.Writer
	progress func(stage string, done, total int64)
	done     int64
}

func (m *meteredWriter) Write(p []byte) (int, error) {
	n, err := m.Writer.Write(p)
	m.done += int64(n)
	m.progress("copying", m.done, 0)
	return n, err
}
