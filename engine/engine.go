package engine

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultMaxKeys bounds each limit's keys, and the remembered ids.
const DefaultMaxKeys = 10_000_000

// Options configure an [Engine]. The zero value is an in-memory engine on the
// real clock, without limits.
type Options struct {
	Limits []Limit
	Clock  Clock
	// MaxKeys replaces DefaultMaxKeys. At the bound a new key or id is ErrFull.
	MaxKeys int
	Journal Journal
	// Seed decides which part holds a key. A store draws one at random and keeps
	// it with its snapshots; zero draws one for this engine.
	Seed uint64
}

// Engine decides requests. It is safe for concurrent use, starts no
// goroutines, and needs no closing.
type Engine struct {
	clock   Clock
	journal Journal
	seed    uint64
	maxKeys int64
	// partial is set in a replica, which may hold a receipt without its keys.
	partial bool
	rules   atomic.Pointer[rules]
	calls   sync.Pool

	// These change only while every shard is locked.
	books      map[string]*book
	lastChange moment

	rankings  rankingCache
	ids       atomic.Int64
	sweepNext atomic.Uint32
	shards    [shardCount]shard
}

// A shard's lock guards its fields, and that shard of every meter.
type shard struct {
	mu sync.Mutex
	// sweepIn counts down the inserts until the shard is swept, so that idle
	// keys go away even if nobody calls Sweep.
	sweepIn  int
	receipts *table[sealedReceipt]
	notes    map[string][]byte
	_        [32]byte // one cache line to a shard
}

var _ Limiter = (*Engine)(nil)

// New returns an engine with no usage.
func New(opts Options) (*Engine, error) {
	e := &Engine{
		clock: opts.Clock, journal: opts.Journal, books: map[string]*book{},
		seed: cmp.Or(opts.Seed, rand.Uint64()), maxKeys: int64(cmp.Or(opts.MaxKeys, DefaultMaxKeys)),
	}
	if e.maxKeys < 0 {
		return nil, Errorf(ErrInvalid, "max keys cannot be negative")
	}
	if e.clock == nil {
		e.clock = RunningClock(Time(time.Now().UnixNano()))
	}
	e.calls.New = func() any { return &call{e: e} }
	e.rules.Store(indexRules(nil, 0))
	if opts.Limits != nil {
		if err := e.SetLimits(context.Background(), opts.Limits); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Now reads the engine's clock.
func (e *Engine) Now() Time { return e.clock.Now() }

func (e *Engine) lockAll() {
	for i := range e.shards {
		e.shards[i].mu.Lock()
	}
}

func (e *Engine) unlockAll() {
	for i := range e.shards {
		e.shards[i].mu.Unlock()
	}
}

// locked runs f with one shard locked, which also holds the rules still.
func (e *Engine) locked(shard int, f func()) {
	e.shards[shard].mu.Lock()
	defer e.shards[shard].mu.Unlock()
	f()
}

// ready reports why no change can be made now, if that is so.
func (e *Engine) ready(ctx context.Context) error {
	if err := ctx.Err(); err != nil || e.journal == nil {
		return err
	}
	return e.journal.Err()
}

// wait returns once the journal is durable up to end. Zero is nothing to wait for.
func (e *Engine) wait(ctx context.Context, end Position) error {
	if end == 0 {
		return nil
	}
	return e.journal.Wait(ctx, end)
}
