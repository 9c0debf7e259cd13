package engine

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine/persist"
)

// Options configure an [Engine]. The zero value is an in-memory engine on the
// real clock, without limits.
type Options struct {
	Limits []Limit
	Clock  Clock
	// Wall tells the date, for quotas. It defaults to [time.Now] or, if there is a
	// Clock, to that clock's reading as Unix time.
	Wall func() time.Time
	// MaxKeys bounds each limit's keys and each policy's ids, and defaults to
	// 10 million. At the bound a new key or id is ErrFull.
	MaxKeys int
	// MaxMemory bounds the bytes of all keys and ids, and defaults to 2 GiB. Near
	// the bound, the limit or policy that has grown gets ErrFull and the others go on.
	MaxMemory int64
	Journal   persist.Journal
	// Seed decides which part holds a key. A store draws one at random and keeps
	// it with its snapshots; zero draws one for this engine.
	Seed uint64
}

// Engine decides requests. It is safe for concurrent use, and needs no closing.
// It starts no goroutine, but keeps one timer while requests wait.
type Engine struct {
	// shards come first, so that each lies in a cache line of its own.
	shards [shardCount]shard

	clock   Clock
	wall    func() time.Time
	journal persist.Journal
	seed    uint64
	// isReplica is set if the engine holds only a part of the state, and its
	// owner says when trials end.
	isReplica bool
	rules     atomic.Pointer[rules]
	calls     sync.Pool

	keepsEvidence atomic.Bool

	// The locks are taken in this order: updating, rulesLock, shards by number.
	// updating lets one update be made at a time.
	updating sync.Mutex
	// rulesLock is for reading the rules without holding up any decision.
	rulesLock sync.RWMutex
	// These, like the rules, change only while everything is locked.
	overrides   map[string]*overrideSet
	lastChange  moment
	lastStackID int64

	// wallAhead is kept by followWall.
	wallAhead  atomic.Int64
	calendars  atomic.Pointer[map[calendarName]*calendar]
	idAccounts sync.Map // of *account, by policy
	rankings   rankingCache
	// sweepNext and roomMadeAt belong to makeRoom.
	sweepNext  atomic.Uint32
	roomMadeAt atomic.Int64
	memory     memory
	waitlist   waitlist
}

// A shard's lock guards its fields, and that shard of every meter.
type shard struct {
	mu sync.Mutex
	// latest is the time by which the shard was last looked at. Whoever read the
	// clock before that goes by this, so that each key's times stay in order.
	latest Time
	// sweepIn counts down the inserts until the shard is swept, so that idle
	// keys go away even if nobody calls Sweep.
	sweepIn   int64
	receipts  *table[sealedReceipt]
	notes     map[string][]byte
	summaries map[string]*pastSummary
	// lines is nil unless a request waits for one of the shard's keys.
	lines map[lineName]*line
	_     [8]byte // fills the cache line
}

var _ Limiter = (*Engine)(nil)

// New returns an engine with no usage.
func New(opts Options) (*Engine, error) {
	if opts.MaxKeys < 0 || opts.MaxMemory < 0 {
		return nil, Errorf(ErrInvalid, "the bounds on keys and memory cannot be negative")
	}
	e := &Engine{clock: opts.Clock, wall: opts.Wall, journal: opts.Journal, seed: cmp.Or(opts.Seed, rand.Uint64()), overrides: map[string]*overrideSet{}}
	e.memory.maxKeys = int64(cmp.Or(opts.MaxKeys, defaultMaxKeys))
	e.memory.maxBytes = cmp.Or(opts.MaxMemory, defaultMaxMemory)
	if e.clock == nil {
		e.clock = RunningClock(Time(time.Now().UnixNano()))
		if e.wall == nil {
			e.wall = time.Now
		}
	}
	e.calls.New = func() any { return e.newCall() }
	e.install(definitions{})
	if opts.Limits != nil {
		if err := e.SetLimits(context.Background(), opts.Limits); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Now reads the engine's clock.
func (e *Engine) Now() Time { return e.clock.Now() }

// holding runs f with a lock held, at a time by which no trial is over but still in force.
func (e *Engine) holding(lock sync.Locker, f func(r *rules, now Time)) {
	for {
		lock.Lock()
		r, now := e.rules.Load(), e.clock.Now()
		if !e.trialIsOver(r, now) {
			defer lock.Unlock()
			f(r, now)
			return
		}
		lock.Unlock()
		e.endTrials()
	}
}

// inShard runs f with one shard locked, which also holds the rules still.
func (e *Engine) inShard(shard int, f func(r *rules, now Time)) {
	s := &e.shards[shard]
	e.holding(&s.mu, func(r *rules, now Time) {
		s.latest = now
		f(r, now)
	})
}

// readRules runs f while the limits and overrides hold still.
func (e *Engine) readRules(f func(r *rules, now Time)) { e.holding(e.rulesLock.RLocker(), f) }

// exclusively runs f with everything locked, once the trials that are over have ended.
func (e *Engine) exclusively(f func(now Time)) {
	e.rulesLock.Lock()
	defer e.rulesLock.Unlock()
	for i := range e.shards {
		e.shards[i].mu.Lock()
	}
	now := e.clock.Now()
	defer func() {
		for i := range e.shards {
			e.shards[i].latest = now
			e.shards[i].mu.Unlock()
		}
	}()
	e.endTrialsBy(now)
	f(now)
}

// ready reports why no change can be made now, if that is so.
func (e *Engine) ready(ctx context.Context) error {
	if err := ctx.Err(); err != nil || e.journal == nil {
		return err
	}
	return e.journal.Err()
}

// wait returns once the journal is durable up to end. Zero is nothing to wait for.
func (e *Engine) wait(ctx context.Context, end persist.Position) error {
	if end == 0 {
		return nil
	}
	return e.journal.Wait(ctx, end)
}
