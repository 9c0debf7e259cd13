package engine

import (
	"cmp"
	"strings"
)

var slotsKind = kindSpec{
	kind: Slots, needsCap: true, extraFields: []string{"lease", "retry_after"},
	leases: true, listLike: true,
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
	s.held[id] = l
	s.firstRenewal, s.firstEnd = min(s.firstRenewal, l.renewed), min(s.firstEnd, l.end(maxDuration))
	if s.queue == nil {
		return
	}
	// A queue of mostly stale entries is dropped, and built anew when a lease next ends.
	if s.queue.push(id, l); s.queue.size() > 4*len(s.held) {
		s.queue = nil
	}
}

func (s *slots) settle(p pace, now Time) bool {
	if now >= min(s.firstRenewal.Add(p.length), s.firstEnd) {
		s.dropEnded(p.length, now)
	}
	if len(s.held) == 0 {
		*s = slots{}
	}
	return s.held != nil
}

func (s *slots) dropEnded(length Duration, now Time) {
	if q := s.queue; q != nil {
		check := func(id string) {
			if now >= s.held[id].end(length) {
				delete(s.held, id)
			}
		}
		s.firstRenewal, s.firstEnd = q.renewals.popDue(length, now, check), q.ends.popDue(0, now, check)
		return
	}
	if s.firstRenewal, s.firstEnd = never, never; len(s.held) > manyLeases {
		s.queue = new(leaseQueue)
	}
	for id, l := range s.held {
		if now >= l.end(length) {
			delete(s.held, id)
		} else {
			s.put(id, l)
		}
	}
}

func (s *slots) oldest() Time { return s.firstRenewal }
func (s *slots) used() int64  { return int64(len(s.held)) }

func (s *slots) fallsTo(target int64, p pace) Time {
	// The lease in question is nearly always the first or the last to end.
	nearest := topOf[Time]{n: int(s.used() - target), compare: cmp.Compare[Time]}
	if target == 0 {
		nearest = topOf[Time]{n: 1, compare: func(a, b Time) int { return cmp.Compare(b, a) }}
	}
	for _, l := range s.held {
		nearest.offer(l.end(p.length))
	}
	return nearest.sorted()[nearest.n-1]
}

// add renews the lease if it is held already.
func (s *slots) add(c *charge) int64 {
	s.put(strings.Clone(c.id), lease{c.since, c.at, c.shorten, strings.Clone(c.note)})
	return 0
}

func (s *slots) giveBack(c *charge) { delete(s.held, c.id) }

func (s *slots) describe(row *Usage, p pace, now Time) {
	oldest := topOf[Lease]{n: maxShown, compare: func(a, b Lease) int {
		if a.Age != b.Age {
			return cmp.Compare(b.Age, a.Age)
		}
		return strings.Compare(a.ID, b.ID)
	}}
	for id, l := range s.held {
		oldest.offer(Lease{id, max(now.Sub(l.since), 0), l.end(p.length).Sub(now), l.note})
	}
	row.Leases = oldest.sorted()
}

func (s *slots) encode(buf []byte) []byte {
	buf = appendInt(buf, s.used())
	for id, l := range s.held {
		buf = appendTime(appendTime(appendString(buf, id), l.since), l.renewed)
		buf = appendString(appendInt(buf, int64(l.shorten)), l.note)
	}
	return buf
}

func (s *slots) decode(r *reader) {
	*s = slots{}
	for range r.count() {
		s.put(r.ownString(), lease{r.time(), r.time(), Duration(r.int()), r.ownString()})
	}
}
