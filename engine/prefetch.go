package engine

import (
	"sync/atomic"
	"unsafe"

	"github.com/sluice/sluice/internal/prefetch"
)

// Among many keys, a decision mostly waits for memory: for its shard's lock and
// then for its key's cell, either of which another core may have written last.
// Asked for ahead of the lock, both arrive while the clock is being read.

// hintsFromKeys spares a small limit the memory for hints. Its cells stay in the cache anyway.
const hintsFromKeys = 1000

// cellsHint tells, without a lock, where a table's cells lie. Nothing is read
// through it, so it may be out of date or half written.
type cellsHint struct {
	start            atomic.Uintptr
	cells, cellBytes atomic.Uint32
}

// updateHint is for a table that may have moved.
func (m *meter) updateHint(shard int) {
	if m.hints.Load() == nil && m.keys() >= hintsFromKeys {
		m.hints.CompareAndSwap(nil, new([shardCount]cellsHint))
	}
	if hints := m.hints.Load(); hints != nil {
		m.tables[shard].fillHint(&hints[shard])
	}
}

func (t *table[S]) fillHint(h *cellsHint) {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(t.cells)))
	if start != h.start.Load() { // since a write would take the hint out of the other cores' caches
		h.start.Store(start)
		h.cells.Store(uint32(len(t.cells)))
		h.cellBytes.Store(uint32(unsafe.Sizeof(cell[S]{})))
	}
}

func (k *keyState) prefetch(hints *[shardCount]cellsHint) {
	shard := k.place.shard()
	prefetch.ForWrite(uintptr(unsafe.Pointer(&k.meter.engine.shards[shard])))
	h := &hints[shard]
	size := uintptr(h.cellBytes.Load())
	cell := h.start.Load() + size*uintptr(homeOf(k.place.hash(), int(h.cells.Load())))
	prefetch.ForWrite(cell)
	prefetch.ForWrite(cell + size - 1) // which may lie in the next cache line
}
