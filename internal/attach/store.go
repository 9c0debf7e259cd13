package attach

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/fleet"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/internal/traffic/archive"
	"github.com/sluice/sluice/internal/traffic/recordfile"
)

// IsShared reports whether database names a store that several nodes can share, and not a file.
func IsShared(database string) bool { return fleet.IsURL(database) }

// Embed runs the limiter in this process, on the store that o.DB names. It
// neither looks for a holder nor offers the control socket.
func Embed(ctx context.Context, o Options) (*node.Node, error) {
	open := o.openFile
	if IsShared(o.DB) {
		open = o.openShared
	}
	store, policies, err := open(ctx)
	if err != nil {
		return nil, err
	}
	record := traffic.Keeping{Settings: o.Record, Off: o.NoRecord || o.ReadOnly}
	if record.Off && o.Record != (archive.Settings{}) {
		o.warn("--record-size and --record-age have no effect here, since this command adds nothing to the record")
		record.Settings = archive.Settings{}
	}
	if shared, ok := store.(*fleet.Store); ok {
		record.Shelf, record.AllNodes = shared.Record(), !o.NoRecord
		record.Bystander = !o.Seed
	} else {
		record.Shelf = recordfile.Beside(o.DB)
	}
	return node.Open(ctx, store, policies, node.Options{Watch: o.Watch, Log: o.Log, Warn: o.Warn, OnDenial: o.OnDenial, Listeners: o.Listeners, Alerts: o.Alerts, Record: record})
}

func (o Options) openShared(ctx context.Context) (node.Store, node.Policies, error) {
	store, err := fleet.Open(ctx, o.DB, fleet.Options{
		Sync: o.Sync, MaxKeys: o.MaxKeys, MaxMemory: cmp.Or(o.MaxMemory, db.DefaultMaxMemory()), ReadOnly: o.ReadOnly, Seed: o.Seed || o.Replaces,
		Stays: o.Watch, Clock: o.Clock, Log: o.Log, OnSync: o.OnSync,
	})
	if err != nil {
		return nil, nil, err
	}
	return store, node.SeedFile(o.Policies, o.Seed), nil
}

// database is an open database file, or a scratch copy of one.
type database interface {
	node.Keeper
	Engine() *engine.Engine
}

func (o Options) openFile(context.Context) (node.Store, node.Policies, error) {
	d, err := o.openDatabase()
	if err != nil {
		return nil, nil, err
	}
	policies, err := node.OwnFile(d.Engine().Host(), node.FileChoice{
		Path: o.Policies, Database: o.DB, Implied: o.PoliciesImplied, Adopt: o.Adopt, ByEdit: o.Replaces, Scratch: o.ReadOnly,
		Warn: o.warn,
	})
	if err != nil {
		return nil, nil, errors.Join(err, d.Close())
	}
	return node.Local(d.Engine(), d), policies, nil
}

func (o Options) openDatabase() (database, error) {
	options := db.Options{Sync: o.Sync, MaxKeys: o.MaxKeys, MaxMemory: o.MaxMemory, OnSync: o.OnSync}
	if o.Wall != nil {
		options.Wall = o.Wall
		options.Clock = func(start engine.Time) engine.Clock { return wallClock{start, o.Wall(), o.Wall} }
	}
	if o.ReadOnly {
		return db.OpenScratch(o.DB, options)
	}
	// A mistyped path or a bad file must not leave a new database behind.
	if _, err := os.Stat(o.DB); err != nil {
		if _, err := policy.Load(o.Policies); err != nil {
			return nil, err
		}
	}
	return db.Open(o.DB, options)
}

// wallClock is an engine's clock that keeps pace with a simulated wall clock.
type wallClock struct {
	start engine.Time
	since time.Time
	wall  func() time.Time
}

func (c wallClock) Now() engine.Time { return c.start.Add(engine.Duration(c.wall().Sub(c.since))) }
