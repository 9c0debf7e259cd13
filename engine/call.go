package engine

import (
	"slices"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/pattern"
)

// call is the working state of one operation. Calls are pooled, so that a
// decision allocates nothing.
type call struct {
	e     *Engine
	rules *rules
	now   Time
	// shards are those that the call needs, sorted so that no two calls deadlock.
	shards []int
	plan   []step
	// parts are those of a joint request.
	parts []partPlan
	// applying are the limits whose conditions let them into the plan.
	applying limitSet
	// leases is set if any limit of the plan has them, and charging for a Charge.
	leases, charging bool
	// struck is set once judge has found a strike to record.
	struck bool
	// mayWait is set until the request's denial would be final. waiter is nil unless it can block.
	mayWait bool
	waiter  *Waiter
	// resumes is set for a request that takes only slots.
	resumes bool
	// wokeWaiters is set if end has waiters to serve.
	wokeWaiters bool
	// grows is set if charging the plan may take more memory.
	grows      bool
	lastPolicy *policy
	lastTrace  *Trace
	lastTerms  string
	// evidence waits here for the trace.
	evidence Evidence
	// Traces and evidence are cut from these, so that a flood of denials seldom allocates.
	spareTraces []Trace
	spareBytes  []byte
	matched     []*pattern.Entry[votes]
	// beside is for looking at a key's companions.
	beside keyState
	// keys holds the keys of several attributes, for as long as the call lasts.
	keys []byte
	// id is the request's, or one made up for it.
	id     string
	charge charge
	// receipt is what readReceipt found, and held the keys that it was charged to.
	receipt receipt
	sealed  sealedReceipt
	held    []heldKey
	// unanswered is what to take back if the journal fails, and holds has room for its Holds.
	unanswered []persist.Admission
	holds      []persist.Hold
	// record collects the call's changes for the journal.
	record   []byte
	scratch  []byte
	sweepDue []int
}

// newCall starts the lists that most decisions write to at whole cache lines. Any
// smaller, they would share a line with another core's, and slow both by a third.
func (e *Engine) newCall() *call {
	c := &call{e: e}
	c.shards = make([]int, 0, 8)
	c.matched = make([]*pattern.Entry[votes], 0, 8)
	c.keys = make([]byte, 0, 64)
	c.record = make([]byte, 0, 64)
	c.unanswered = make([]persist.Admission, 0, 4)
	return c
}

func (e *Engine) begin() *call { return e.calls.Get().(*call) }

// maxPooledBytes keeps a rare large call from pinning its buffers.
const maxPooledBytes = 64 << 10

func (c *call) end() {
	if cap(c.record)+cap(c.keys) > maxPooledBytes {
		c.record, c.keys = nil, nil
	}
	c.keys = c.keys[:0]
	c.charging = false
	c.waiter = nil
	c.unanswered = c.unanswered[:0]
	c.holds = c.holds[:0]
	if c.wokeWaiters {
		c.wokeWaiters = false
		c.e.serveWaiters()
	}
	c.e.calls.Put(c)
}

// start readies the call for an attempt under the present rules.
func (c *call) start() {
	c.rules = c.e.rules.Load()
	c.shards = c.shards[:0]
	c.plan = c.plan[:0]
	c.held = c.held[:0]
	c.leases = false
	c.struck = false
	c.grows = false
	c.resumes = false
}

// need adds a shard to those that lock takes.
func (c *call) need(shard int) {
	if len(c.shards) == 0 {
		c.shards = append(c.shards, shard)
	} else if i, have := slices.BinarySearch(c.shards, shard); !have {
		c.shards = slices.Insert(c.shards, i, shard)
	}
}

// lock reads the clock and takes the needed shards. It fails, holding nothing,
// if the rules have changed since start.
func (c *call) lock() bool {
	for i := range c.plan {
		s := &c.plan[i]
		if hints := s.meter.hints.Load(); hints != nil {
			s.prefetch(hints)
		}
	}
	// The clock is the slowest part of a decision, so it is read before anyone is held up.
	e, now := c.e, c.e.clock.Now()
	for _, number := range c.shards {
		s := &e.shards[number]
		s.mu.Lock()
		now = max(now, s.latest)
	}
	c.now = now
	if e.rules.Load() != c.rules {
		c.unlock()
		return false
	}
	if e.trialIsOver(c.rules, now) {
		c.unlock()
		e.endTrials()
		return false
	}
	return true
}

// lockWithID is lock for a call about an id. It also takes the shards of the
// receipt and of its keys, and reports whether the id still names a request.
func (c *call) lockWithID(id string) (taken, locked bool) {
	c.need(c.e.shardOf(id))
	for again := false; c.lock(); again = true {
		found := again && c.receiptIsAsRead(id) || c.readReceipt(id)
		if !found {
			return false, true
		}
		if c.hasShardsOfHeld() {
			return c.checkReceipt(), true
		}
		c.unlock()
		c.needHeld()
	}
	return false, false
}

func (c *call) receiptIsAsRead(id string) bool {
	sealed, found := c.e.findReceipt(id)
	return found && sealed == c.sealed
}

func (c *call) hasShardsOfHeld() bool {
	for i := range c.held {
		if !slices.Contains(c.shards, c.held[i].place.shard()) {
			return false
		}
	}
	return true
}

func (c *call) needHeld() {
	for i := range c.held {
		c.need(c.held[i].place.shard())
	}
}

// lockReceipt is lockWithID for a call that has no plan.
func (c *call) lockReceipt(id string) (taken bool) {
	for locked := false; !locked; {
		c.start()
		taken, locked = c.lockWithID(id)
	}
	return taken
}

func (c *call) unlock() {
	for _, number := range c.shards {
		s := &c.e.shards[number]
		s.latest = c.now
		s.mu.Unlock()
	}
}

// flush hands the call's changes to the journal while its locks are still
// held, so that each key's changes are stored in order. With no changes it
// returns the journal's end, since the answer may rest on earlier ones.
func (c *call) flush() (end persist.Position) {
	if c.e.journal != nil {
		end = c.e.journal.Append(c.record)
	}
	c.record = c.record[:0]
	return end
}

// inserted counts a new key or id towards its shard's next sweep.
func (c *call) inserted(shard int) {
	s := &c.e.shards[shard]
	s.sweepIn--
	if s.sweepIn == -minSweepInserts {
		c.sweepDue = append(c.sweepDue, shard)
	}
}
