package engine

import (
	"container/heap"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/nudge"
)

// waitlist holds every waiter by the time at which it is to be tried again. One
// alarm serves them all, so waiting costs nothing while nothing happens.
type waitlist struct {
	arrivals, lines atomic.Int64
	// restored is set if the store has places of absent waiters.
	stopped, restored atomic.Bool
	// recalled is set by RecallWaiters.
	recalled atomic.Bool

	// mu is taken after any other lock.
	mu      sync.Mutex
	waiters timetable[*Waiter]
	// absent has those by id whose callers are expected back.
	absent map[string]*Waiter
	// alarm is nil unless one is set.
	alarm *alarm
}

type alarm struct {
	at   Time
	stop func()
}

// put adds a waiter, or changes its time.
func (l *waitlist) put(w *Waiter, wakeAt Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped.Load() && !w.absent { // since the waiter last looked
		wakeAt = 0
	}
	l.waiters.put(w, wakeAt, w.arrival)
	if w.absent {
		put(&l.absent, w.request.ID, w)
	}
}

func (l *waitlist) remove(w *Waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiters.remove(w)
	if l.absent[w.request.ID] == w {
		delete(l.absent, w.request.ID)
	}
}

// wake makes a waiter due.
func (l *waitlist) wake(w *Waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.number != 0 {
		l.waiters.put(w, 0, w.arrival)
	}
}

// wakeAll has every waiter tried again, in order of arrival.
func (e *Engine) wakeAll() {
	l := &e.waitlist
	l.mu.Lock()
	for _, w := range l.waiters {
		if !w.absent {
			w.at = 0
		}
	}
	heap.Init(&l.waiters)
	l.mu.Unlock()
	e.serveWaiters()
}

// serveWaiters tries those that are due. No lock may be held. Since the call that
// made room does this, the waiter's charge is mostly stored in the same commit.
func (e *Engine) serveWaiters() {
	for w := e.nextDue(); w != nil; w = e.nextDue() {
		switch {
		case w.absent:
			e.dismiss(w, nil)
		case e.isReplica:
			nudge.Send(w.turn)
		default:
			e.try(w)
		}
	}
}

// nextDue returns nil, and sets the alarm, once no waiter is due.
func (e *Engine) nextDue() *Waiter {
	l := &e.waitlist
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiters) == 0 {
		e.setAlarm(never)
		return nil
	}
	w := l.waiters[0]
	if w.at > e.Now() {
		e.setAlarm(w.at)
	}
	if w.at > e.Now() { // a manual clock may have jumped before the alarm was set
		return nil
	}
	l.waiters.put(w, never, w.arrival) // until its try sets another time
	return w
}

// setAlarm needs the waitlist's lock.
func (e *Engine) setAlarm(at Time) {
	l := &e.waitlist
	if l.alarm != nil && l.alarm.at == at {
		return
	}
	if l.alarm != nil {
		l.alarm.stop()
		l.alarm = nil
	}
	if at == never {
		return
	}
	set := &alarm{at: at}
	ring := func() {
		l.mu.Lock()
		if l.alarm == set {
			l.alarm = nil
		}
		l.mu.Unlock()
		e.serveWaiters()
	}
	if clock, ok := e.clock.(alarmClock); ok {
		set.stop = clock.At(at, ring)
	} else {
		timer := time.AfterFunc(time.Duration(at.Sub(e.Now())), ring)
		set.stop = func() { timer.Stop() }
	}
	l.alarm = set
}

// A replica is not told when another node makes room, so the first waiter of each
// line asks again: often, but no more than a thousand times a second in all.
const (
	pollEvery       = 50 * Millisecond
	pollEachLineFor = Millisecond
)

func (e *Engine) nextPoll(now Time) Time {
	if !e.isReplica {
		return never
	}
	return now.Add(max(pollEvery, Duration(e.waitlist.lines.Load())*pollEachLineFor))
}
