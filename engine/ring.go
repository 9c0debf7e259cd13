package engine

import (
	"slices"
	"sort"

	"github.com/sluice/sluice/internal/codec"
)

var ringKind = kindSpec{
	kind: Ring, fields: append([]string{"window", "counts"}, cappedFields...), countsCost: true, listLike: true,
	measure: byWindow, lifetime: longestWindow, lasting: windowOnly, newTable: newUsageTable[ring],
}

// maxShown bounds the entries or leases in one [Usage].
const maxShown = 128

// blockEntries bounds what a refund has to move, however large the ring is.
const blockEntries = 1024

// ring has one entry for each admitted call, whatever its cost. They lie in
// blocks, oldest first, none of which is empty unless the ring is.
type ring struct {
	newest ringBlock
	// older is nil for most rings, which fit in one block.
	older *olderBlocks
}

type olderBlocks struct {
	blocks  []ringBlock
	used    int64
	entries int
}

func (r *ring) blocks() int {
	if r.older == nil {
		return 1
	}
	return len(r.older.blocks) + 1
}

func (r *ring) block(i int) *ringBlock {
	if i == r.blocks()-1 {
		return &r.newest
	}
	return &r.older.blocks[i]
}

// change runs f on one block, and keeps the totals and the list of blocks right.
func (r *ring) change(i int, f func(*ringBlock)) {
	b := r.block(i)
	if b == &r.newest {
		f(b)
		if len(b.times) == 0 && r.older != nil {
			r.newest = *r.block(i - 1)
			r.change(i-1, func(moved *ringBlock) { *moved = ringBlock{} })
		}
		return
	}
	r.older.count(b, -1)
	f(b)
	r.older.count(b, 1)
	switch {
	case len(b.times) > 0:
		return
	case len(r.older.blocks) == 1:
		r.older = nil
	case i == 0:
		r.older.blocks = dropFirst(r.older.blocks, 1)
	default:
		r.older.blocks = slices.Delete(r.older.blocks, i, i+1)
	}
}

func (o *olderBlocks) count(b *ringBlock, sign int) {
	o.used += int64(sign) * b.used()
	o.entries += sign * len(b.times)
}

func (r *ring) expire(x expiry, now Time) bool {
	for len(r.newest.times) > 0 && now.Sub(r.oldest()) >= x.length {
		r.change(0, func(b *ringBlock) { b.dropThrough(now - Time(x.length)) })
	}
	return len(r.newest.times) > 0
}

func (r *ring) oldest() Time {
	if len(r.newest.times) == 0 {
		return 0
	}
	return r.block(0).times[0]
}

func (r *ring) used() int64 {
	if r.older == nil {
		return r.newest.used()
	}
	return r.older.used + r.newest.used()
}

func (r *ring) entries() int {
	if r.older == nil {
		return len(r.newest.times)
	}
	return r.older.entries + len(r.newest.times)
}

func (r *ring) fallsTo(target int64, x expiry) Time {
	if target == 0 {
		return r.newest.last().Add(x.length)
	}
	excess, i := r.used()-target, 0
	for ; i < r.blocks()-1 && excess > r.block(i).used(); i++ {
		excess -= r.block(i).used()
	}
	return r.block(i).reaches(excess).Add(x.length)
}

func (r *ring) add(c *charge) int64 {
	at := max(c.at, r.newest.last()) // nodes that share a store may be a moment apart
	if c.units > 0 {
		r.push(at, c.units, 1)
	}
	return int64(at)
}

// push adds an entry. coming is how many, this one included, are about to be added.
func (r *ring) push(at Time, units int64, coming int) {
	if len(r.newest.times) == blockEntries {
		if r.older == nil {
			r.older = new(olderBlocks)
		}
		r.older.blocks = append(r.older.blocks, r.newest)
		r.older.count(&r.newest, 1)
		r.newest = ringBlock{}
	}
	r.newest.push(at, units, coming)
}

func (r *ring) giveBack(c *charge) {
	at := Time(c.mark)
	first := sort.Search(r.blocks(), func(i int) bool { return r.block(i).last() >= at })
	for i := first; i < r.blocks() && r.block(i).startsBy(at); i++ {
		if entry, found := r.block(i).find(at, c.units); found {
			r.change(i, func(b *ringBlock) { b.lower(entry, c.returned()) })
			return
		}
	}
}

// dropLast refuses to empty the ring: its use may then have begun with these entries.
func (r *ring) dropLast(n int) bool {
	if n >= r.entries() {
		return false
	}
	for range n {
		r.change(r.blocks()-1, func(b *ringBlock) { b.lower(len(b.times)-1, b.cost(len(b.times)-1)) })
	}
	return true
}

func (r *ring) heapBytes() int64 {
	each := 9 // a time, and its share of the spare room
	if r.newest.costs != nil || r.used() != int64(r.entries()) {
		each *= 2
	}
	// Coarse steps spare most calls an update of the count that all shards share.
	return int64(r.entries()*each+63) &^ 63
}

func (r *ring) describe(row *Usage, x expiry, now Time) {
	var stretch Duration
	if r.entries() > maxShown {
		stretch = Duration(x.length.In(maxShown))
	}
	var stretchEnd Time
	for i := range r.blocks() {
		b := r.block(i)
		for from := 0; from < len(b.times); {
			if b.times[from] >= stretchEnd {
				stretchEnd = b.times[from].Add(stretch)
				row.Entries = append(row.Entries, Entry{Age: max(now.Sub(b.times[from]), 0)})
			}
			to, _ := slices.BinarySearch(b.times, stretchEnd)
			to = max(to, from+1)
			row.Entries[len(row.Entries)-1].Cost += b.before(to) - b.before(from)
			from = to
		}
	}
}

// encode writes the gaps between entries, which are short, and their costs unless all are 1.
func (r *ring) encode(buf []byte) []byte {
	buf, start := codec.Begin(codec.Int(buf, 8, r.entries()), 9)
	var previous Time
	for i := range r.blocks() {
		for _, at := range r.block(i).times {
			buf = codec.BareInt(buf, at-previous)
			previous = at
		}
	}
	buf = codec.End(buf, start)
	if r.used() == int64(r.entries()) {
		return buf
	}
	buf, start = codec.Begin(buf, 10)
	for i := range r.blocks() {
		for entry := range r.block(i).times {
			buf = codec.BareInt(buf, r.block(i).cost(entry))
		}
	}
	return codec.End(buf, start)
}

func (r *ring) decode(in *codec.Reader) {
	*r = ring{}
	entries := in.Int(8)
	gaps, costs := codec.NewReader(in.String(9)), codec.NewReader(in.String(10))
	hasCosts := costs.Left() > 0
	var at Time
	for ; entries > 0 && gaps.Left() > 0; entries-- {
		at = at.Add(Duration(gaps.BareInt()))
		units := int64(1)
		if hasCosts {
			units = costs.BareInt()
		}
		r.push(at, units, int(min(entries, blockEntries)))
	}
	in.Require(entries == 0 && !gaps.Bad() && !costs.Bad())
}
