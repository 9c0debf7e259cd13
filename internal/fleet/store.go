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
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/latency"
)

const (
	pollEvery = 200 * time.Millisecond
	// rulesReachAll is the time within which every working node has an edit.
	rulesReachAll = time.Second
	vetEvery      = time.Second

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
	basis   []byte
	// oldRules is set while they are in format 1. upgrading is taken before rulesMu.
	oldRules  atomic.Bool
	upgrading sync.Mutex

	// mu guards the cache, the queue, and all changes to the replica.
	mu     sync.Mutex
	queue  []*task
	cells  map[persist.Cell]*cached
	layout *layout
	// generation counts changes of the rules, and round the attempts to send.
	generation, round int
	roundAt           time.Time
	// rulesReadAt is a time at which the store had no later rules than this node.
	rulesReadAt time.Time
	cacheUse    cacheUse
	ids         []persist.Cell
	scratch     []byte
	takeBacks   []*takeBack

	// owed counts the admissions in takeBacks.
	owed       atomic.Int64
	stamps     stamper
	spareTakes sync.Pool
	inbox      inbox
	surveys    surveys
	// trouble is set while the store does not answer.
	trouble atomic.Pointer[error]
	// chargesFail is what review last logged.
	chargesFail bool
	roundTimes  latency.Ring

	open            context.Context
	stop            func()
	closing         atomic.Bool
	chores, workers sync.WaitGroup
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
	s.workers.Go(func() { s.every(pollEvery, s.poll) })
	s.workers.Go(func() { s.every(vetEvery, s.review) })
	s.workers.Go(func() { s.every(sweepEvery, func() { s.sweep(s.open) }) })
	for range senders {
		s.workers.Go(s.sendRounds)
	}
	return s, nil
}

func (s *Store) start(ctx context.Context) error {
	if err := s.vet(ctx); err != nil {
		return err
	}
	if err := s.unsafeSetting(); err != nil {
		return err
	}
	if err := s.follow(ctx, looks); err != nil {
		return err
	}
	if err := s.awaitRules(ctx); err != nil || s.opts.ReadOnly {
		return err
	}
	return s.followClock(ctx, s.presence())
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

func (s *Store) saw(t engine.Time) {
	if s.opts.Clock == nil {
		s.clock.saw(t)
	}
}

// follow reads the store's clock and rules.
func (s *Store) follow(ctx context.Context, p presence) error {
	if err := s.followClock(ctx, p); err != nil {
		return err
	}
	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	s.currentLayout()
	asked := time.Now()
	if err := s.followRules(toRead); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rulesReadAt = asked
	return nil
}

func (s *Store) every(period time.Duration, chore func()) {
	tick := time.NewTicker(period)
	defer tick.Stop()
	for {
		select {
		case <-s.open.Done():
			return
		case <-tick.C:
			chore()
		}
	}
}

// poll keeps the node in step. While it fails, calls fail at once: the node
// could not know of an edit, and after a failover the settings may differ.
func (s *Store) poll() {
	failing := s.trouble.Load() != nil
	var err error
	if failing {
		err = s.vet(s.open)
	}
	if err == nil {
		err = s.follow(s.open, s.presence())
	}
	if err != nil {
		s.noteTrouble(err)
	} else if failing {
		s.trouble.Store(nil)
		s.log.Info("the store works again")
	}
	s.inbox.signal() // for calls that wait for the rules, and charges to take back
}

// review runs apart from poll, so that a server that hangs does not hold up edits.
func (s *Store) review() {
	if s.trouble.Load() != nil {
		return
	}
	if err := s.vet(s.open); err != nil {
		s.noteTrouble(err)
		return
	}
	problem := s.chargeProblem()
	if problem != nil && !s.chargesFail {
		s.log.Error("the store takes no charges", "error", problem)
	} else if problem == nil && s.chargesFail {
		s.log.Info("the store takes charges again")
	}
	s.chargesFail = problem != nil

	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetPast()
}

func (s *Store) noteTrouble(err error) {
	if s.open.Err() != nil {
		return
	}
	if earlier := s.trouble.Swap(&err); earlier == nil {
		s.log.Error("the store is failing", "error", err)
	}
}

func (s *Store) timeRound(d time.Duration) {
	s.roundTimes.Add(d)
	if s.opts.OnSync != nil {
		s.opts.OnSync(d)
	}
}

// Health describes the store. Its sync time is that of a round trip.
func (s *Store) Health() admin.StoreHealth {
	h := admin.StoreHealth{Location: s.location, SyncEvery: engine.Duration(s.opts.Sync)}
	for _, m := range *s.vetted.Load() {
		h.Bytes += m.number("used_memory")
	}
	h.SyncP99Micros = s.roundTimes.P99().Microseconds()
	if trouble := s.trouble.Load(); trouble != nil {
		h.Error = (*trouble).Error()
	} else if problem := s.chargeProblem(); problem != nil {
		h.Error = problem.Error()
		h.Partial = true
	}
	return h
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
	s.chores.Wait()
	s.inbox.close()
	s.workers.Wait()
	s.leaveClock()
	s.close()
	return nil
}
