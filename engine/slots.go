package engine

import (
	"cmp"
	"maps"
	"strings"

	"github.com/sluice/sluice/internal/codec"
)

const (
	defaultLease      = 10 * Minute
	defaultRetryAfter = 30 * Second
)

var slotsKind = kindSpec{
	kind: Slots, fields: append([]string{"lease", "retry_after"}, cappedFields...), leases: true, listLike: true,
	measure: func(n *Numbers) measures {
		// Leases are mostly released early, so their ends say little about the wait.
		wait := cmp.Or(n.RetryAfter, defaultRetryAfter)
		return measures{size: n.Cap, off: n.Cap == 0, expiry: expiry{length: cmp.Or(n.Lease, defaultLease), rate: 1}, fixedWait: wait}
	},
	lifetime: func(x extremes) Duration { return max(x.longest, defaultLease) },
	lasting:  func(n *Numbers) Numbers { return Numbers{Lease: n.Lease} },
	fillDefaults: func(n *Numbers) {
		n.Lease = cmp.Or(n.Lease, defaultLease)
		n.RetryAfter = cmp.Or(n.RetryAfter, defaultRetryAfter)
	},
	newTable: newUsageTable[slots],
}

// slots holds one key's leases by id.
type slots struct {
	held map[string]lease
	// No lease was renewed before firstRenewal, and no shortened one ends before
	// firstEnd. They spare most calls a look at every lease.
	firstRenewal, firstEnd Time
	// queue spares the other calls too, once there are many leases.
	queue *leaseQueue
	// textBytes is that of the ids and notes, and peak the most leases that held has had.
	textBytes, peak int
}

const manyLeases = 32

type lease struct {
	since, renewed Time
	// shorten is the length that the holder asked for, or zero.
	shorten Duration
	note    string
}

func (l lease) end(length Duration) Time {
	return l.renewed.Add(min(length, cmp.Or(l.shorten, length)))
}

func (s *slots) put(id string, l lease) {
	if s.held == nil {
		*s = slots{held: map[string]lease{}, firstRenewal: never, firstEnd: never}
	}
	s.remove(id)
	s.held[id] = l
	s.textBytes += len(id) + len(l.note)
	s.peak = max(s.peak, len(s.held))
	s.watch(id, l)
}

// watch makes sure that the lease's end will be noticed.
func (s *slots) watch(id string, l lease) {
	s.firstRenewal = min(s.firstRenewal, l.renewed)
	s.firstEnd = min(s.firstEnd, l.end(maxDuration))
	if s.queue == nil {
		return
	}
	s.queue.push(id, l)
	// A queue of mostly stale entries is dropped, and built anew when a lease next ends.
	if s.queue.size() > 4*len(s.held) {
		s.queue = nil
	}
}

func (s *slots) remove(id string) {
	if l, held := s.held[id]; held {
		s.textBytes -= len(id) + len(l.note)
		delete(s.held, id)
	}
}

func (s *slots) nextEnd(x expiry) Time { return min(s.firstRenewal.Add(x.length), s.firstEnd) }

func (s *slots) expire(x expiry, now Time) bool {
	if now >= s.nextEnd(x) {
		s.dropEnded(x.length, now)
	}
	if len(s.held) == 0 {
		*s = slots{}
	} else if s.peak > 4*len(s.held)+manyLeases {
		// A map keeps the size, and the cost of a walk, that it had at its peak.
		s.held = maps.Collect(maps.All(s.held))
		s.peak = len(s.held)
		s.queue = nil
	}
	return s.held != nil
}

func (s *slots) dropEnded(length Duration, now Time) {
	if q := s.queue; q != nil {
		check := func(id string) {
			if now >= s.held[id].end(length) {
				s.remove(id)
			}
		}
		s.firstRenewal = q.renewals.popDue(length, now, check)
		s.firstEnd = q.ends.popDue(0, now, check)
		return
	}
	s.firstRenewal, s.firstEnd = never, never
	if len(s.held) > manyLeases {
		s.queue = new(leaseQueue)
	}
	for id, l := range s.held {
		if now >= l.end(length) {
			s.remove(id)
		} else {
			s.watch(id, l)
		}
	}
}

func (s *slots) oldest() Time { return s.firstRenewal }
func (s *slots) used() int64  { return int64(len(s.held)) }

func (s *slots) fallsTo(target int64, x expiry) Time {
	// The lease in question is nearly always the first or the last to end.
	nearest := topOf[Time]{n: int(s.used() - target), compare: cmp.Compare[Time]}
	if target == 0 {
		nearest = topOf[Time]{n: 1, compare: func(a, b Time) int { return cmp.Compare(b, a) }}
	}
	for _, l := range s.held {
		nearest.offer(l.end(x.length))
	}
	return nearest.sorted()[nearest.n-1]
}

// add renews the lease if it is held already.
func (s *slots) add(c *charge) int64 {
	s.put(strings.Clone(c.id), lease{c.since, c.at, c.shorten, strings.Clone(c.note)})
	return 0
}

func (s *slots) giveBack(c *charge) { s.remove(c.id) }
func (s *slots) dropLast(int) bool  { return false }

func (s *slots) lease(id string, x expiry) (charge, Time, bool) {
	l, held := s.held[id]
	return charge{at: l.renewed, units: 1, id: id, note: l.note, since: l.since, shorten: l.shorten}, l.end(x.length), held
}

func (s *slots) heapBytes() int64 {
	if s.held == nil {
		return 0
	}
	const smallestMap, eachLease = 400, 150
	return int64(smallestMap + eachLease*len(s.held) + s.textBytes)
}

func (s *slots) describe(row *Usage, x expiry, now Time) {
	oldest := topOf[Lease]{n: maxShown, compare: func(a, b Lease) int {
		if a.Age != b.Age {
			return cmp.Compare(b.Age, a.Age)
		}
		return strings.Compare(a.ID, b.ID)
	}}
	for id, l := range s.held {
		oldest.offer(Lease{id, max(now.Sub(l.since), 0), l.end(x.length).Sub(now), l.note})
	}
	row.Leases = oldest.sorted()
}

func (s *slots) encode(buf []byte) []byte {
	for id, l := range s.held {
		var start int
		buf, start = codec.Begin(buf, 8)
		buf = codec.String(buf, 1, id)
		buf = codec.Fixed64(buf, 2, l.since)
		buf = codec.Fixed64(buf, 3, l.renewed)
		buf = codec.Int(buf, 4, l.shorten)
		buf = codec.String(buf, 5, l.note)
		buf = codec.End(buf, start)
	}
	return buf
}

func (s *slots) decode(r *codec.Reader) {
	*s = slots{}
	for range r.Each(8) {
		s.put(r.Copy(1), lease{Time(r.Int(2)), Time(r.Int(3)), Duration(r.Int(4)), r.Copy(5)})
	}
}
