// Package fleet keeps a limiter's state in Valkey or Redis, where several
// nodes share it.
//
// The store holds logs and one generic compare-and-set script. Each node
// decides with its own engine, on its cache of the logs that a call needs, and
// the answer stands only if the script finds those logs unchanged.
package fleet

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/latency"
	"github.com/sluice/sluice/internal/nudge"
)

const (
	pollEvery = 200 * time.Millisecond
	// rulesReachAll is the time within which every working node has an edit.
	rulesReachAll = time.Second
	checkEvery    = time.Second

	defaultMaxKeys   = 10_000_000
	defaultMaxMemory = 256 << 20
)

// Options configure a [Store].
type Options struct {
	// Sync is how much a crash of the store may lose. Above zero, no change waits for replicas.
	Sync time.Duration
	// MaxKeys and MaxMemory, in bytes, bound the node's cache. The store's own
	// maxmemory bounds the keys.
	MaxKeys   int
	MaxMemory int64
	// ReadOnly is set for a process that only looks. It never writes the rules.
	ReadOnly bool
	// Seed is set for a deliberate step that may give an empty store its first
	// rules. Without it, an empty store is not opened.
	Seed bool
	// Stays is set for a process that keeps running. It never waits for the
	// scan of a large store, but answers with what it knows so far.
	Stays bool
	// Clock replaces the store's clock, for tests.
	Clock  engine.Clock
	Log    *slog.Logger
	OnSync func(time.Duration)
}

// Store is one node's connection to the shared state.
type Store struct {
	*conn
	log     *slog.Logger
	replica *engine.Replica
	clock   storeClock

	// rulesMu guards the rules' log, and is taken before mu.
	rulesMu sync.Mutex
	rules   log
	// basis is the version of the rules that the next Apply was worked out from.
	basis []byte
	// oldRules is set while they are in format 1. upgrading is taken before rulesMu.
	oldRules  atomic.Bool
	upgrading sync.Mutex

	// mu guards the cache, the queue, and all changes to the replica.
	mu     sync.Mutex
	queue  []*task
	cells  map[persist.Cell]*cached
	layout *layout
	// generation counts changes of the rules, and round the attempts to send. The last was at roundAt.
	generation, round int
	roundAt           time.Time
	// rulesReadAt is a time at which the store had no later rules than this node.
	rulesReadAt time.Time
	cacheUse    cacheUse
	takeBacks   []*takeBack
	// planned and scratch are buffers, which any holder of mu may overwrite.
	planned []persist.Cell
	scratch []byte

	// owed counts the admissions in takeBacks.
	owed       atomic.Int64
	stamps     stamper
	spareTakes sync.Pool
	inbox      inbox
	surveys    surveys
	outageErr  atomic.Pointer[error]
	// chargesFail is what recheck last logged.
	chargesFail bool
	roundTimes  latency.Ring

	// open is cancelled by stop, once Close has taken back what it can.
	open               context.Context
	stop               func()
	closing            atomic.Bool
	surveyors, workers sync.WaitGroup
}

// Open connects to the store at a redis:// or rediss:// URL.
func Open(ctx context.Context, address string, opts Options) (*Store, error) {
	opts.MaxKeys = cmp.Or(opts.MaxKeys, defaultMaxKeys)
	opts.MaxMemory = cmp.Or(opts.MaxMemory, defaultMaxMemory)
	c, err := dial(address, opts)
	if err != nil {
		return nil, err
	}
	s := &Store{
		conn: c, log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)),
		cells: map[persist.Cell]*cached{}, inbox: inbox{wake: make(chan struct{}, 1)},
	}
	if opts.Clock == nil {
		s.replica = engine.NewReplica(&s.clock, s.clock.wall)
	} else {
		s.replica = engine.NewReplica(opts.Clock, nil)
	}
	s.layout = newLayout(c, s.replica)
	s.stamps.rename()
	if err := s.start(ctx); err != nil {
		c.close()
		return nil, err
	}
	s.basis = slices.Clone(s.rules.version())
	s.open, s.stop = context.WithCancel(context.Background())
	s.workers.Go(func() { nudge.Every(s.open.Done(), pollEvery, s.poll) })
	s.workers.Go(func() { nudge.Every(s.open.Done(), checkEvery, s.recheck) })
	s.workers.Go(func() { nudge.Every(s.open.Done(), sweepEvery, func() { s.sweep(s.open) }) })
	for range senders {
		s.workers.Go(s.sendRounds)
	}
	return s, nil
}

func (s *Store) start(ctx context.Context) error {
	if err := s.checkMasters(ctx); err != nil {
		return err
	}
	if err := s.unsafeSetting(); err != nil {
		return err
	}
	if err := s.follow(ctx, asReader); err != nil {
		return err
	}
	if err := s.awaitRules(ctx); err != nil || s.opts.ReadOnly {
		return err
	}
	return s.followClock(ctx, s.role())
}

// IsCluster reports whether keys are spread over hash slots.
func (s *Store) IsCluster() bool { return s.cluster }

// IsShared is true, also while no other node runs.
func (s *Store) IsShared() bool { return true }

// Rules returns the engine that mirrors the limits, overrides and notes. It is only for reading them.
func (s *Store) Rules() engine.Host { return s.replica.Host }

// Memory returns what the cache's keys take in the engine. The store has its own bound.
func (s *Store) Memory() (used, most int64) {
	used, _ = s.replica.Memory()
	return used, 0
}

// Backup is left to the store.
func (s *Store) Backup(context.Context, io.Writer) error {
	return engine.Errorf(engine.ErrInvalid, "the state is in %s, so back it up with that server's own tools, such as BGSAVE", s.location)
}

// Close lets go of the store. It first waits a moment for charges that are being taken back.
func (s *Store) Close() error {
	s.mu.Lock()
	again := s.closing.Swap(true)
	s.mu.Unlock()
	if again {
		return nil
	}
	s.awaitTakeBacks()
	s.sweepBeforeExit()
	s.stop()
	s.surveyors.Wait()
	s.inbox.close()
	s.workers.Wait()
	s.noteExit()
	s.close()
	return nil
}
