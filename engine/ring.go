package engine

import (
	"slices"
	"sort"
)

var ringKind = kindSpec{
	kind: Ring, needsCap: true, needsWindow: true, countsCost: true, listLike: true,
	newTable: newUsageTable[ring],
}

// maxShown bounds the entries or leases in one [Usage].
const maxShown = 128

// ring has one entry for each admitted call, oldest first, whatever its cost.
type ring struct {
	times []Time
	// costs is nil while every entry costs 1.
	costs *runningCosts
}

// runningCosts has one more total than its ring has entries. totals[i] is the
// cost of all entries before i, counted from any origin and free to wrap around.
type runningCosts struct{ totals []uint64 }

// before returns the cost of the first n entries.
func (r *ring) before(n int) int64 {
	if r.costs == nil {
		return int64(n)
	}
	return int64(r.costs.totals[n] - r.costs.totals[0])
}

func (r *ring) cost(i int) int64 { return r.before(i+1) - r.before(i) }

func (r *ring) settle(p pace, now Time) bool {
	if len(r.times) > 0 && now.Sub(r.times[0]) < p.length {
		return true
	}
	left, _ := slices.BinarySearch(r.times, now-Time(p.length)+1)
	if left == len(r.times) {
		*r = ring{}
		return false
	}
	if r.times = dropFirst(r.times, left); r.costs != nil {
		r.costs.totals = dropFirst(r.costs.totals, left)
	}
	return true
}

// dropFirst lets go of a large array that a few elements would pin.
func dropFirst[T any](s []T, n int) []T {
	if n > len(s)/2 {
		return slices.Clone(s[n:])
	}
	return s[n:]
}

func (r *ring) oldest() Time {
	if len(r.times) == 0 {
		return 0
	}
	return r.times[0]
}

func (r *ring) used() int64 { return r.before(len(r.times)) }

func (r *ring) fallsTo(target int64, p pace) Time {
	last := len(r.times) - 1
	if target > 0 {
		excess := r.used() - target
		last = sort.Search(last, func(i int) bool { return r.before(i+1) >= excess })
	}
	return r.times[last].Add(p.length)
}

func (r *ring) add(c *charge) int64 {
	at := c.at
	if n := len(r.times); n > 0 {
		at = max(at, r.times[n-1]) // nodes that share a store may be a moment apart
	}
	if r.costs == nil && c.units != 1 {
		r.costs = &runningCosts{make([]uint64, len(r.times)+1)}
		for i := range r.costs.totals {
			r.costs.totals[i] = uint64(i)
		}
	}
	r.times = append(growTightly(r.times, 1), at)
	if costs := r.costs; costs != nil {
		costs.totals = append(growTightly(costs.totals, 1), costs.totals[len(costs.totals)-1]+uint64(c.units))
	}
	return int64(at)
}

func (r *ring) giveBack(c *charge) {
	i, _ := slices.BinarySearch(r.times, Time(c.mark))
	for ; i < len(r.times) && r.times[i] == Time(c.mark); i++ {
		if r.cost(i) != c.units {
			continue
		}
		r.times = slices.Delete(r.times, i, i+1)
		if costs := r.costs; costs != nil {
			costs.totals = slices.Delete(costs.totals, i+1, i+2)
			for later := i + 1; later < len(costs.totals); later++ {
				costs.totals[later] -= uint64(c.units)
			}
		}
		return
	}
}

// dropLast refuses to empty the ring: its use may then have begun with these entries.
func (r *ring) dropLast(n int) bool {
	left := len(r.times) - n
	if left <= 0 {
		return false
	}
	if r.times = r.times[:left]; r.costs != nil {
		r.costs.totals = r.costs.totals[:left+1]
	}
	return true
}

func (r *ring) describe(row *Usage, p pace, now Time) {
	for from := 0; from < len(r.times); {
		to := from + 1
		if len(r.times) > maxShown {
			stretch := Duration(p.length.In(maxShown))
			to, _ = slices.BinarySearch(r.times, r.times[from].Add(stretch))
		}
		row.Entries = append(row.Entries, Entry{max(now.Sub(r.times[from]), 0), r.before(to) - r.before(from)})
		from = to
	}
}

// encode writes the gaps between entries, which are short, then any costs.
func (r *ring) encode(buf []byte) []byte {
	buf = appendBool(appendInt(buf, int64(len(r.times))), r.costs != nil)
	var previous Time
	for i, at := range r.times {
		buf = appendInt(buf, int64(at-previous))
		if r.costs != nil {
			buf = appendInt(buf, r.cost(i))
		}
		previous = at
	}
	return buf
}

func (r *ring) decode(in *reader) {
	*r = ring{times: make([]Time, in.count())}
	if in.bool() {
		r.costs = &runningCosts{make([]uint64, len(r.times)+1)}
	}
	var at Time
	for i := range r.times {
		at = at.Add(Duration(in.int()))
		r.times[i] = at
		if r.costs != nil {
			r.costs.totals[i+1] = r.costs.totals[i] + uint64(in.int())
		}
	}
}

// growTightly makes room for n more elements with a sixteenth to spare, where
// append would leave up to half of the memory unused.
func growTightly[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return append(slices.Grow([]T(nil), len(s)+n+len(s)/16+2), s...)
}
