package traffic

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/nudge"
	"github.com/sluice/sluice/internal/traffic/archive"
)

const (
	// A crash loses the calls of the last storeEvery. Without calls, the record
	// notes every idleRounds that it is still running.
	storeEvery = time.Second
	idleRounds = 10
	// storeAtBytes is for calls that come faster than any clock, as in a simulation.
	storeAtBytes = 4 << 20
	maxQuestions = 3
	// closePatience bounds how long a shelf that hangs can keep a process from ending.
	closePatience = 5 * time.Second
)

// Keeping says where and how a record outlives its process.
type Keeping struct {
	// Shelf is nil for a record that is only in memory.
	Shelf archive.Shelf
	archive.Settings
	// Off only reads what others have kept.
	Off bool
	// AllNodes is set if the shelf has the calls of other nodes too, and any that this one decides.
	AllNodes bool
	// Bystander is for a live view or a command on a shared store. That it runs must not make an outage of the nodes look like calm.
	Bystander bool
}

// Owner is what a record needs to know of its node.
type Owner struct {
	Limits    func() []engine.Limit
	Revisions func() Revisions
	Plan      func(context.Context, engine.Request) ([]engine.Step, error)
	Health    func() admin.StoreHealth
	// Stays is set for a process that keeps running, whose start a chart marks.
	Stays bool
	Log   *slog.Logger
	// Warn, if set, is told in the place of Log that the last calls could not be stored.
	Warn func(message string)
}

// past moves events from memory to the archive. One goroutine packs and another
// stores, so that a slow disk loses nothing until the archive's memory is full.
type past struct {
	Keeping
	owner   Owner
	record  *Record
	archive *archive.Archive

	questions           chan struct{}
	packSoon, storeSoon chan struct{}
	stop                func()
	closing             sync.Once
	// lastServed is when a node of a shared store was last known to run.
	lastServed atomic.Int64

	// mu is held while packing.
	mu     sync.Mutex
	packer packer
	// next is the number of the first event that is not packed, and offset its place in its chunk.
	next   uint64
	offset int
	// began is the date at an uptime of zero, in Unix nanoseconds, and
	// packedUntil the uptime up to which the totals say that they are complete.
	began       int64
	packedUntil engine.Duration
	hasCalls    bool
	// isFailing is how the limiter's store was at the uptime lookedAt.
	isFailing bool
	lookedAt  engine.Duration
	// limits are those of a version: a revision, and the number of its trials that are still running.
	limits  []engine.Limit
	version [2]int64
	// hasEarlier is set while the packer also has those before.
	hasEarlier bool
}

// Keep must come before the first call, and be followed by [Record.Close].
func (r *Record) Keep(k Keeping, owner Owner) {
	if k.Shelf == nil {
		return
	}
	p := &past{Keeping: k, owner: owner, record: r, next: 1, began: r.startWall.UnixNano(), questions: make(chan struct{}, maxQuestions)}
	p.archive = archive.New(k.Shelf, k.Settings, mergeBlocks, r.nowMillis)
	r.past = p
	if k.Off {
		return
	}
	r.tallies.revisions = owner.Revisions
	p.packer = newPacker()
	p.followLimits()
	if owner.Stays && !k.Bystander {
		p.packer.totals.add("", total{at: p.millisAt(0), starts: 1})
	}
	p.packSoon, p.storeSoon = make(chan struct{}, 1), make(chan struct{}, 1)
	ctx, cancel := context.WithCancel(context.Background())
	var packing sync.WaitGroup
	packing.Go(func() { p.keepPacking(ctx) })
	go p.keepStoring(ctx)
	p.stop = func() {
		cancel()
		packing.Wait()
	}
}

func (r *Record) nowMillis() int64 { return max(r.clock.Wall().UnixMilli(), 0) }

func (p *past) hurry() { nudge.Send(p.packSoon) }

func (p *past) keepPacking(ctx context.Context) {
	ticks := time.Tick(storeEvery)
	for round := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-p.packSoon:
			p.pack(false)
			if p.archive.PendingBytes() >= storeAtBytes {
				nudge.Send(p.storeSoon)
			}
		case <-ticks:
			if p.takeNews() || round%idleRounds == 0 {
				p.pack(true)
				nudge.Send(p.storeSoon)
			}
			round++
		}
	}
}

// takeNews reports whether there have been calls since it last did.
func (p *past) takeNews() bool {
	p.pack(false)
	p.mu.Lock()
	defer p.mu.Unlock()
	had := p.hasCalls
	p.hasCalls = false
	return had
}

func (p *past) keepStoring(ctx context.Context) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-p.storeSoon:
		}
		// A change that is given up halfway might be made twice.
		err := p.archive.Store(context.WithoutCancel(ctx))
		if ctx.Err() != nil {
			return // Close has the last word
		}
		if err != nil && !failing {
			p.owner.Log.Warn("cannot keep the record of calls; decisions go on", "record", p.Shelf.Location(), "error", err)
		} else if err == nil && failing {
			p.owner.Log.Info("the record of calls is kept again", "record", p.Shelf.Location())
		}
		failing = err != nil
	}
}

// Flush stores all calls so far. The record does so by itself every second, so
// this is for a simulation that may call faster than they are packed.
func (r *Record) Flush(ctx context.Context) error {
	if r.past == nil || r.past.Off {
		return nil
	}
	r.past.pack(true)
	return r.past.archive.Store(ctx)
}

// Close stores the last calls. A failure is no reason to doubt any decision, so it only tells of one.
func (r *Record) Close() {
	p := r.past
	if p == nil || p.Off {
		return
	}
	p.closing.Do(func() {
		p.stop()
		if _, next := r.snapshot(); next == 1 && !p.owner.Stays && p.Settings == (archive.Settings{}) {
			return // a command that made no call leaves no file
		}
		ctx, cancel := context.WithTimeout(context.Background(), closePatience)
		defer cancel()
		p.pack(true)
		if err := p.archive.Close(ctx); err != nil && p.owner.Warn != nil {
			p.owner.Warn(p.archive.DescribeFailure(err))
		} else if err != nil {
			p.owner.Log.Warn("the last calls are not on record", "record", p.Shelf.Location(), "error", err)
		}
	})
}

// Health is nil for a record that is only in memory.
func (r *Record) Health(ctx context.Context) *admin.RecordHealth {
	if r.past == nil {
		return nil
	}
	health := r.past.archive.Health(ctx)
	health.Off = r.past.Off
	if neverWrites := health.Off && r.past.owner.Stays; health.Error == "" && !neverWrites { // a command that only reads has met no failure
		health.Error = r.past.archive.Foreseen()
	}
	return &health
}
