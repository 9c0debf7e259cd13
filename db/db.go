// Package db keeps an engine's state in one bbolt file.
//
// Decisions are made in memory. One writer appends whatever changed during the
// previous sync to a journal in the file, now and then stores a snapshot of a
// few parts of the state, and drops the journal records that all snapshots
// cover. A busy run's small commits first go to a log in the same file.
// Opening a file verifies every record and replays the journal.
package db

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// Options configure a database. The zero value is safe.
type Options struct {
	// Limits replace the stored ones. Nil keeps those.
	Limits []engine.Limit
	// Sync, if positive, answers before the disk does, and loses up to that
	// much history in a crash. Zero syncs every change before its answer.
	Sync time.Duration
	// LockTimeout is how long to wait for a file that another process holds,
	// before giving up with [ErrLocked]. Zero tries once.
	LockTimeout time.Duration
	// MaxKeys and MaxMemory are passed on to the engine. MaxMemory defaults to an
	// eighth of the machine's or the container's memory.
	MaxKeys   int
	MaxMemory int64
	// OnSync is told how long each commit took. It must not block.
	OnSync func(time.Duration)
	// Progress is told how many bytes of a whole file have been read or written.
	Progress func(stage string, done, total int64)

	// Wall replaces [time.Now] and Clock replaces [engine.RunningClock], for
	// simulations. Both are called from other goroutines.
	Wall  func() time.Time
	Clock func(start engine.Time) engine.Clock

	// scratch keeps changes from the journal.
	scratch bool
	// interrupt lets tests fail a commit at one of its steps.
	interrupt func(step string) error
}

func (o Options) withDefaults() Options {
	if o.Wall == nil {
		o.Wall = time.Now
	}
	if o.Clock == nil {
		o.Clock = engine.RunningClock
	}
	if o.OnSync == nil {
		o.OnSync = func(time.Duration) {}
	}
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	if o.interrupt == nil {
		o.interrupt = neverInterrupt
	}
	return o
}

func neverInterrupt(string) error { return nil }

// DB is an engine whose state survives the process. It holds its file, and
// keeps every other process out of it, until it is closed.
type DB struct {
	path   string
	opts   Options
	writer *writer

	stopTidying func()
	once        sync.Once
	closeErr    error
}

// Open opens the database at path, creating it if there is no such file. A file
// that is there but does not verify is left as it is, and gives [ErrUnreadable].
// One of an older format is upgraded, and kept beside the new.
func Open(path string, opts Options) (*DB, error) {
	opts = opts.withDefaults()
	if err := engine.ValidateLimits(opts.Limits); err != nil {
		return nil, err
	}
	file, stored, err := loadForWriting(path, opts)
	if err != nil {
		return nil, err
	}
	w, err := startWriter(path, file, stored, opts)
	if err != nil {
		return nil, err
	}
	d := &DB{path: path, opts: opts, writer: w, stopTidying: tidy(w.engine, w.checkSurroundings)}
	if opts.Limits != nil {
		if err := w.engine.SetLimits(context.Background(), opts.Limits); err != nil {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

// Engine returns the engine. After Close it refuses changes.
func (d *DB) Engine() *engine.Engine { return d.writer.engine.Engine }

// Close answers the requests that wait, stores what is still pending and gives up the file.
func (d *DB) Close() error {
	d.once.Do(func() {
		d.writer.engine.StopWaiting()
		d.stopTidying()
		d.closeErr = errors.Join(d.writer.stop(), d.writer.store.close())
	})
	return d.closeErr
}

const (
	tidyEvery = time.Second
	// At this rate every part is swept about twice a minute.
	partsPerTidy = 32
)

// tidy does what must happen even without traffic, until it is stopped: it
// sweeps the engine, and calls check.
func tidy(e engine.Host, check func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		ticks := time.Tick(tidyEvery)
		for part := 0; ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			check()
			for range partsPerTidy {
				e.Sweep(part)
				part = (part + 1) % persist.Parts
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
