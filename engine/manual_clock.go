package engine

import (
	"container/heap"
	"sync"
	"sync/atomic"
)

// An alarmClock does not follow real time, and so has to wake waiting requests itself.
type alarmClock interface {
	Clock
	At(t Time, ring func()) (stop func())
}

// ManualClock moves only when it is told to. The zero value is ready to use.
type ManualClock struct {
	elapsed atomic.Int64

	mu        sync.Mutex
	alarms    timetable[*manualAlarm]
	alarmsSet int64
}

type manualAlarm struct {
	appointment
	ring func()
}

const manualStart = Time(Second)

// Now returns the clock's reading.
func (c *ManualClock) Now() Time { return manualStart.Add(Duration(c.elapsed.Load())) }

// Advance moves the clock forward by d, and stops on the way to ring each alarm.
// Only one goroutine may call it at a time.
func (c *ManualClock) Advance(d Duration) {
	goal := c.Now().Add(max(d, 0))
	for ring := c.moveTowards(goal); ring != nil; ring = c.moveTowards(goal) {
		ring()
	}
}

// moveTowards returns the alarm that it stopped at, or nil at the goal.
func (c *ManualClock) moveTowards(goal Time) (ring func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.alarms) > 0 && c.alarms[0].at <= goal {
		alarm := heap.Pop(&c.alarms).(*manualAlarm)
		goal, ring = max(alarm.at, c.Now()), alarm.ring
	}
	c.elapsed.Store(int64(goal.Sub(manualStart)))
	return ring
}

// At has ring called when the clock moves to t or beyond.
// Alarms for the same time ring in the order in which they were set.
func (c *ManualClock) At(t Time, ring func()) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alarmsSet++
	alarm := &manualAlarm{ring: ring}
	c.alarms.put(alarm, t, c.alarmsSet)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.alarms.remove(alarm)
	}
}
