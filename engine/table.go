package engine

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/sluice/sluice/internal/codec"
)

// table maps keys to states by linear probing. Unlike a built-in map it holds
// no pointer for a key, so a million windows cost the garbage collector
// nothing. A short key lies in its cell, so finding and changing its state
// takes one cache miss, and one hash also serves to pick the shard.
type table[S any] struct {
	cells []cell[S]
	// longKeys holds the keys that do not fit in a cell, deadBytes of them removed.
	longKeys  []byte
	count     int
	deadBytes int
}

type cell[S any] struct {
	head
	state S
}

const shortKey = 16

type head struct {
	// tag is zero in a free cell. Otherwise it holds, from the top, 19 bits of the
	// key's hash, 8 of its tier, and 5 with one more than its length or with longKey.
	tag uint32
	// epoch is drawn anew whenever a key's use starts from nothing. It tells a
	// refund whether the use it was part of is still there.
	epoch uint32
	// key holds a short key, or the start and end of a long one in longKeys.
	key [shortKey]byte
}

const (
	longKey   = 1<<tierShift - 1
	tierShift = 5
	tierMask  = 0xff << tierShift
)

func tagOf(hash uint32, key string) uint32 {
	hash &^= tierMask | longKey
	if len(key) > shortKey {
		return hash | longKey
	}
	return hash | uint32(len(key)+1)
}

func (h *head) isLong() bool { return h.tag&longKey == longKey }
func (h *head) tier() uint8  { return uint8(h.tag >> tierShift) }

func (h *head) setTier(number uint8) { h.tag = h.tag&^tierMask | uint32(number)<<tierShift }

// homeOf goes by the bits of the hash that a tag keeps.
func homeOf(hash uint32, cells int) int {
	return int(uint64(hash&^(tierMask|longKey)) * uint64(cells) >> 32)
}

func (t *table[S]) home(tag uint32) int { return homeOf(tag, len(t.cells)) }

func (t *table[S]) next(i int) int {
	if i+1 == len(t.cells) {
		return 0
	}
	return i + 1
}

// key returns a view that is valid until the table next changes.
func (t *table[S]) key(h *head) string {
	if h.isLong() {
		return codec.View(t.longKeys[binary.NativeEndian.Uint64(h.key[:]):binary.NativeEndian.Uint64(h.key[8:])])
	}
	return codec.View(h.key[:h.tag&longKey-1])
}

func appendLongKey(keys []byte, h *head, key string) []byte {
	binary.NativeEndian.PutUint64(h.key[:], uint64(len(keys)))
	binary.NativeEndian.PutUint64(h.key[8:], uint64(len(keys)+len(key)))
	return append(growTightly(keys, len(key)), key...)
}

func (t *table[S]) index(hash uint32, key string) int {
	if t.count == 0 {
		return -1
	}
	tag := tagOf(hash, key)
	for i := t.home(tag); t.cells[i].tag != 0; i = t.next(i) {
		if h := &t.cells[i].head; h.tag&^tierMask == tag && t.key(h) == key {
			return i
		}
	}
	return -1
}

// get returns the key's cell or nil. The pointer is valid until the next
// insert or removal.
func (t *table[S]) get(hash uint32, key string) *cell[S] {
	if i := t.index(hash, key); i >= 0 {
		return &t.cells[i]
	}
	return nil
}

// put adds a key that is not in the table.
func (t *table[S]) put(hash uint32, key string) *cell[S] {
	t.reserve(1)
	t.count++
	c := t.free(tagOf(hash, key))
	c.tag = tagOf(hash, key)
	if c.isLong() {
		t.longKeys = appendLongKey(t.longKeys, &c.head, key)
	} else {
		copy(c.key[:], key)
	}
	return c
}

func (t *table[S]) free(tag uint32) *cell[S] {
	i := t.home(tag)
	for t.cells[i].tag != 0 {
		i = t.next(i)
	}
	return &t.cells[i]
}

// reserve makes room for n more keys within a load of 3/4.
func (t *table[S]) reserve(n int) {
	if (t.count+n)*4 > len(t.cells)*3 {
		t.resize(t.count + n)
	}
}

// resize leaves room for n keys at a load of about 4/7.
func (t *table[S]) resize(n int) {
	old := t.cells
	t.cells = slices.Grow([]cell[S](nil), n*7/4+1)
	t.cells = t.cells[:cap(t.cells)] // what the allocator rounds up to is paid for anyway
	for i := range old {
		if old[i].tag != 0 {
			*t.free(old[i].tag) = old[i]
		}
	}
}

func (t *table[S]) remove(hash uint32, key string) {
	if i := t.index(hash, key); i >= 0 {
		t.removeAt(i)
		t.shrink()
	}
}

// removeAt moves later cells back over the gap, so that no probe stops short.
func (t *table[S]) removeAt(gap int) {
	t.count--
	if h := &t.cells[gap].head; h.isLong() {
		t.deadBytes += len(t.key(h))
	}
	steps := func(from, to int) int { return (to - from + len(t.cells)) % len(t.cells) }
	for i := t.next(gap); t.cells[i].tag != 0; i = t.next(i) {
		if steps(t.home(t.cells[i].tag), i) >= steps(gap, i) {
			t.cells[gap] = t.cells[i]
			gap = i
		}
	}
	t.cells[gap] = cell[S]{}
}

func (t *table[S]) shrink() {
	if t.count*4+8 < len(t.cells) {
		t.resize(t.count)
	}
	if t.deadBytes*2 <= len(t.longKeys)+256 {
		return
	}
	keys := make([]byte, 0, len(t.longKeys)-t.deadBytes)
	for i := range t.cells {
		if h := &t.cells[i].head; h.isLong() {
			keys = appendLongKey(keys, h, t.key(h))
		}
	}
	t.longKeys = keys
	t.deadBytes = 0
}

// retain visits each cell once and removes those that keep refuses.
// A key is valid only during its visit.
func (t *table[S]) retain(keep func(key string, c *cell[S]) bool) {
	if t.count == 0 {
		return
	}
	// No run of cells crosses a free one, so from there on a removal only moves
	// cells that are yet to be visited.
	start := 0
	for t.cells[start].tag != 0 {
		start++
	}
	for i := t.next(start); i != start; {
		if c := &t.cells[i]; c.tag != 0 && !keep(t.key(&c.head), c) {
			t.removeAt(i)
		} else {
			i = t.next(i)
		}
	}
	t.shrink()
}

// usageTable is a table of any kind's usage.
type usageTable interface {
	find(hash uint32, key string) (*head, usage)
	insert(hash uint32, key string) (*head, usage)
	remove(hash uint32, key string)
	reserve(n int)
	filter(keep func(key string, h *head, u usage) bool)
	fillHint(h *cellsHint)
	size() int64
	bytes() int64
}

type usagePointer[S any] interface {
	*S
	usage
}

type kindTable[S any, P usagePointer[S]] struct{ table[S] }

func newUsageTable[S any, P usagePointer[S]]() usageTable { return new(kindTable[S, P]) }

func (t *kindTable[S, P]) find(hash uint32, key string) (*head, usage) {
	if i := t.index(hash, key); i >= 0 {
		return &t.cells[i].head, P(&t.cells[i].state)
	}
	return nil, nil
}

func (t *kindTable[S, P]) insert(hash uint32, key string) (*head, usage) {
	c := t.put(hash, key)
	return &c.head, P(&c.state)
}

func (t *kindTable[S, P]) filter(keep func(string, *head, usage) bool) {
	t.retain(func(key string, c *cell[S]) bool { return keep(key, &c.head, P(&c.state)) })
}

func (t *table[S]) size() int64 { return int64(t.count) }

func (t *table[S]) bytes() int64 {
	return int64(unsafe.Sizeof(*t)) + int64(len(t.cells))*int64(unsafe.Sizeof(cell[S]{})) + int64(cap(t.longKeys))
}
