package engine

import (
	"cmp"
	"slices"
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
}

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
		*s = slots{map[string]lease{}, never, never}
	}
	s.held[id] = l
	s.firstRenewal, s.firstEnd = min(s.firstRenewal, l.renewed), min(s.firstEnd, l.end(maxDuration))
}

func (s *slots) settle(p pace, now Time) bool {
	if now >= min(s.firstRenewal.Add(p.length), s.firstEnd) {
		s.firstRenewal, s.firstEnd = never, never
		for id, l := range s.held {
			if now >= l.end(p.length) {
				delete(s.held, id)
			} else {
				s.put(id, l)
			}
		}
	}
	if len(s.held) == 0 {
		*s = slots{}
	}
	return s.held != nil
}

func (s *slots) oldest() Time { return s.firstRenewal }
func (s *slots) used() int64  { return int64(len(s.held)) }

func (s *slots) fallsTo(target int64, p pace) Time {
	ends := make([]Time, 0, len(s.held))
	for _, l := range s.held {
		ends = append(ends, l.end(p.length))
	}
	slices.Sort(ends)
	return ends[s.used()-target-1]
}

// add renews the lease if it is held already.
func (s *slots) add(c *charge) int64 {
	s.put(strings.Clone(c.id), lease{c.since, c.at, c.shorten, strings.Clone(c.note)})
	return 0
}

func (s *slots) giveBack(c *charge) { delete(s.held, c.id) }

func (s *slots) describe(row *Usage, p pace, now Time) {
	for id, l := range s.held {
		row.Leases = append(row.Leases, Lease{id, max(now.Sub(l.since), 0), l.end(p.length).Sub(now), l.note})
	}
	slices.SortFunc(row.Leases, func(a, b Lease) int { return cmp.Or(cmp.Compare(b.Age, a.Age), cmp.Compare(a.ID, b.ID)) })
	row.Leases = row.Leases[:min(len(row.Leases), maxShown)]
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
