package fleet

import (
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
)

// storeClock carries the fleet's time on by the node's monotonic clock, so that
// its own wall clock plays no part in a decision.
type storeClock struct {
	mu sync.Mutex
	// reading is the fleet's time at the local moment readAt.
	reading engine.Time
	readAt  time.Time
	// lateBy is how old the reading may have been by then.
	lateBy engine.Duration
	// skew is how far the store's own clock is behind the fleet's time.
	skew engine.Duration
	// floor keeps the clock from going back when a reading corrects it.
	floor engine.Time
	// jumped is set while the store has yet to hear that its clock is behind.
	jumped bool
}

func (c *storeClock) Now() engine.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now()
}

// wall tells the date by the store's own clock.
func (c *storeClock) wall() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Unix(0, int64(c.now())-int64(c.skew))
}

func (c *storeClock) now() engine.Time {
	if c.reading != 0 {
		c.floor = max(c.floor, c.reading+engine.Time(time.Since(c.readAt)))
	}
	return c.floor
}

// saw moves the clock up to a time at which another node wrote.
func (c *storeClock) saw(t engine.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if jump := t.Sub(c.now()); jump > jumpSize {
		c.skew += jump
		c.reading, c.readAt = t, time.Now()
		c.jumped = true
	}
	c.floor = max(c.floor, t)
}

func (c *storeClock) hasJumped() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.jumped
}

// A clock that is further than this from a node's own has been set. time.lua agrees.
const jumpSize = engine.Second

// reading is what time.lua answers.
type reading struct {
	now  engine.Time
	skew engine.Duration
	// noted is the latest time that any node has left in the store.
	noted          engine.Time
	notedByRunning bool
	askedAt        time.Time
}

// adopt counts a reading from when it arrives, so a slow reply can make this node late but never early.
func (c *storeClock) adopt(r reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.now().Sub(r.now) <= jumpSize {
		c.reading, c.readAt = r.now, time.Now()
		c.lateBy = engine.Duration(time.Since(r.askedAt))
		c.skew = r.skew
		c.jumped = false
	}
}

// keepOwn is for a reading that is not adopted, but still tells the date.
func (c *storeClock) keepOwn(r reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skew = r.skew + c.now().Sub(r.now)
}

// latest returns the most that the fleet's time can be by this node's monotonic
// clock, or zero if it has yet to learn the time.
func (c *storeClock) latest() engine.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reading == 0 {
		return 0
	}
	return c.now().Add(c.lateBy)
}
