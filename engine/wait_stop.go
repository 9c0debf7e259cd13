package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/codec"
)

// placeKeptFor is how long the room that a stopped request waited for is kept for it.
const placeKeptFor = 3 * Second

// placesNote holds those places for the next engine on the same store.
const placesNote = "engine/places"

// StopWaiting answers the requests that wait, and all that would from now on,
// with [ErrWaitStopped]. Other calls go on. It is for an owner that is about to close.
func (e *Engine) StopWaiting() {
	e.waitlist.stopped.Store(true)
	e.wakeAll()
	if e.journal == nil || e.isReplica {
		return
	}
	if places := e.encodePlaces(); places != nil || e.waitlist.restored.Load() {
		// If that fails, the requests come again as newcomers.
		_, _ = e.Apply(context.Background(), Update{Notes: map[string][]byte{placesNote: places}})
	}
}

// RecallWaiters is StopWaiting for an owner that puts all requests in line again
// itself, in order. So each keeps its room for now, with or without an id, and no place is stored.
func (e Host) RecallWaiters() {
	e.waitlist.recalled.Store(true)
	e.StopWaiting()
}

// keepPlaces gives a stopped waiter's places to an absent one.
func (e *Engine) keepPlaces(w *Waiter) {
	e.withPlaces(w, func(c *call) {
		absent := &Waiter{request: w.request, arrival: w.arrival, since: w.since, until: c.now.Add(placeKeptFor), absent: true}
		for _, p := range w.places {
			e.placeAbsent(absent, p.line.name.meter, p.line.name.key, p.units)
		}
		e.waitlist.put(absent, absent.until)
	})
}

func (e *Engine) placeAbsent(w *Waiter, m *meter, key string, units int64) {
	p := e.join(w, m, key, units)
	p.kept, p.deadline = true, w.until
	w.places = append(w.places, p)
	w.waitedFor = m.name
}

// findAbsent returns the waiter whose place is kept for an id, or nil.
func (e *Engine) findAbsent(id string) *Waiter {
	l := &e.waitlist
	if id == "" || l.lines.Load() == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.absent[id]
}

// takeOver gives a new waiter the rank of the absent one with its id, and returns that one, or nil.
func (l *waitlist) takeOver(w *Waiter) *Waiter {
	if w.request.ID == "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	absent := l.absent[w.request.ID]
	if absent != nil {
		delete(l.absent, w.request.ID)
		w.arrival, w.since, w.waitedFor = absent.arrival, absent.since, absent.waitedFor
	}
	return absent
}

// encodePlaces returns nil if no waiter has an id.
func (e *Engine) encodePlaces() (buf []byte) {
	places := map[*Waiter][]byte{}
	e.eachLine(func(l *line, _ Time) {
		for _, p := range l.places {
			if w := p.waiter; w.request.ID != "" && !e.waitlist.recalled.Load() {
				encoded, start := codec.Begin(places[w], 4)
				encoded = codec.Int(encoded, 1, l.name.meter.id)
				encoded = codec.String(encoded, 2, l.name.key)
				encoded = codec.Int(encoded, 3, p.units)
				places[w] = codec.End(encoded, start)
			}
		}
	})
	for _, w := range slices.SortedFunc(maps.Keys(places), func(a, b *Waiter) int { return cmp.Compare(a.arrival, b.arrival) }) {
		until := w.until
		if !w.absent { // it is being answered at this moment
			until = e.Now().Add(placeKeptFor)
		}
		var start int
		buf, start = codec.Begin(buf, 1)
		buf = codec.String(buf, 1, w.request.ID)
		buf = codec.Fixed64(buf, 2, w.since)
		buf = codec.Fixed64(buf, 3, until)
		buf = codec.End(append(buf, places[w]...), start)
	}
	return buf
}

// restorePlaces needs everything locked.
func (e *Engine) restorePlaces(now Time) {
	r := codec.NewReader(string(e.shards[e.shardOf(placesNote)].notes[placesNote]))
	for range r.Each(1) {
		w := &Waiter{request: Request{ID: r.Copy(1)}, since: Time(r.Int(2)), until: Time(r.Int(3)), absent: true}
		w.arrival = e.waitlist.arrivals.Add(1)
		for range r.Each(4) {
			m, key, units := e.rules.Load().byID[r.Int(1)], r.String(2), r.Int(3)
			if m != nil && w.until > now {
				e.placeAbsent(w, m, key, units)
			}
		}
		if len(w.places) > 0 {
			e.waitlist.put(w, w.until)
			e.waitlist.restored.Store(true)
		}
	}
}
