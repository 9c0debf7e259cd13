// Package attach finds the limiter for a database. One process holds the file,
// and every other reaches it through the control socket.
package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/nudge"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// defaultPatience is how long to wait for a file whose holder offers no socket.
const defaultPatience = 30 * time.Second

// Options name a limiter.
type Options struct {
	Policies, DB string
	// PoliciesImplied says that the user did not name Policies, so that it is
	// no error if the database belongs to another file.
	PoliciesImplied bool
	// Adopt makes the Policies that the user named the database's file, whichever it had.
	Adopt bool
	// Server, if set, is used in the place of DB.
	Server, Token string
	// ReadOnly is for a program that only reads. A store that it opens stays as it is.
	ReadOnly bool
	// Viewer is ReadOnly, and also refuses every call that a viewer may not make.
	Viewer bool
	// Standby is for a ReadOnly program that wants to see others' calls. When a
	// command comes to change a database that nobody holds, it holds it for them.
	Standby bool
	// Seed lets Policies fill a shared store that is empty. [Serve] sets it.
	Seed bool
	// Replaces is for a program that replaces all limits, and so can use an empty shared store.
	Replaces bool
	// Warn, if set, is told of options, or a policies file, that have no effect.
	Warn func(message string)
	// OnMove, if set, is told that the database has changed hands, before the
	// first call that goes to its new holder.
	OnMove func()

	// The rest apply whenever this process holds the database.
	Sync      time.Duration
	MaxKeys   int
	MaxMemory int64
	NoRecord  bool
	Record    archive.Settings
	Log       *slog.Logger
	OnDenial  func(limit string, key engine.Attrs, shadow bool)
	OnSync    func(time.Duration)
	Listeners func() []admin.Listener
	Alerts    node.Alerter

	// Port is a server's address. On a shared store, that is how its successor finds it.
	Port *net.TCPAddr
	// Version is this program's, which the two servers of a takeover tell each other.
	Version string
	// NoTakeover, if set, is why no other server may take this one's place.
	NoTakeover string
	// Predecessor, if set, is the server whose place [Serve] takes.
	Predecessor *Predecessor

	// Watch is for a process that keeps running. [Hold] and [Serve] set it.
	Watch bool
	// Clock replaces a shared store's clock, for tests.
	Clock engine.Clock
	// Wall replaces all clocks of a database file, for simulations. It must never go back.
	Wall func() time.Time

	// patience lets tests shorten defaultPatience.
	patience time.Duration
}

// Session is a limiter, wherever it runs.
type Session interface {
	admin.Service
	Close() error
}

// Once is for a command that ends soon. It attaches to the process that holds
// the database, or else takes its turn at the file and keeps it until Close.
func Once(ctx context.Context, o Options) (Session, error) { return open(ctx, o) }

// Hold is for a program that stays open. If nobody holds the database it does,
// and offers the control socket. It hands the file over when a server starts,
// and takes it back when that is gone. Calls go on through all of this.
// With ReadOnly it keeps a copy up to date, and does not hold the file.
func Hold(ctx context.Context, o Options) (Session, error) {
	o.Watch = true
	return open(ctx, o)
}

func open(ctx context.Context, o Options) (s Session, err error) {
	o.ReadOnly = o.ReadOnly || o.Viewer
	switch {
	case o.Server != "":
		o.warnUnused(o.Policies != "" && !o.PoliciesImplied)
		s, err = client.New(o.Server, client.Options{Token: o.Token})
	case IsShared(o.DB):
		s, err = Embed(ctx, o)
	default:
		s, err = newSession(ctx, o)
	}
	switch {
	case err != nil:
		return nil, err
	case o.Viewer:
		return closing{node.ReadOnly(s), s.Close}, nil
	}
	return s, nil
}

// closing gives a service something to do on Close.
type closing struct {
	admin.Service
	close func() error
}

func (c closing) Close() error { return c.close() }

func (o Options) warn(message string) {
	if o.Warn != nil {
		o.Warn(message)
	} else if o.Log != nil {
		o.Log.Warn(message)
	}
}

func (o Options) warnUnused(policies bool) {
	if policies {
		o.warn("--policies has no effect with --server, which has its own file")
	}
	if o.Sync != 0 || o.MaxKeys != 0 || o.MaxMemory != 0 {
		o.warn("--sync, --max-keys and --max-memory have no effect here, since another process holds the database")
	}
	if o.Record != (archive.Settings{}) || o.NoRecord && !o.ReadOnly {
		o.warn("--no-record, --record-size and --record-age have no effect here, since another process holds the database")
	}
}

// checkPolicies keeps the user from believing that their file is in force, or
// is the one being edited, when the holder has another.
func (o Options) checkPolicies(h holder) error {
	switch {
	case h.hasFile(o.Policies):
		return nil
	case !o.PoliciesImplied:
		return engine.Errorf(engine.ErrInvalid, "process %d holds %s with the policies in %s, not %s: name that file or only --db, or use another database",
			h.PID, o.DB, h.Policies, o.Policies)
	case versionOf(o.Policies).info != nil:
		o.warn(fmt.Sprintf("using %s, not %s, since process %d holds %s with that file", h.Policies, o.Policies, h.PID, o.DB))
	}
	return nil
}

// retryWhileLocked calls try until its error is not [db.ErrLocked]. Neither a
// lock nor a socket can be waited for together with the other, so it polls.
func (o Options) retryWhileLocked(ctx context.Context, try func() error) error {
	patience := cmp.Or(o.patience, defaultPatience)
	deadline := time.Now().Add(patience)
	for {
		err := try()
		if !errors.Is(err, db.ErrLocked) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w, which offers no control socket; gave up after %s", err, engine.Duration(patience))
		}
		if !nudge.Sleep(ctx.Done(), time.Millisecond+rand.N(15*time.Millisecond)) {
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}
