package traffic

import (
	"unsafe"

	"github.com/sluice/sluice/internal/prefetch"
)

const (
	leastLikeSlots = 64
	// mostLikeSlots bounds the memory. When half of them are taken, all denials count as new again.
	mostLikeSlots = 2 * maxRationedKeys
)

// likes finds the row that a denial repeats, among those of one minute. Most
// lookups miss the processor's cache, and Go's map cannot be prefetched.
type likes struct {
	minute int64
	// slots are a power of two, and at most half of them are taken.
	slots []like
	taken int
}

// like is the latest row of the denials with one likeness. It is free while that is zero.
type like struct {
	likeness uint64
	// row counts from the writer's first block.
	row       uint32
	isSurplus bool
}

func (l *likes) prefetch(likeness uint64) {
	if l.slots != nil {
		prefetch.ForWrite(uintptr(unsafe.Pointer(&l.slots[l.firstSlot(likeness)])))
	}
}

// of returns a slot that is valid until the next call. The caller fills in a new one.
func (l *likes) of(minute int64, likeness uint64) (slot *like, isNew bool) {
	switch {
	case minute != l.minute || l.slots == nil || 2*l.taken == mostLikeSlots:
		*l = likes{minute: minute, slots: make([]like, leastLikeSlots)}
	case 2*l.taken == len(l.slots):
		l.grow()
	}
	slot = l.find(likeness)
	if slot.likeness != 0 {
		return slot, false
	}
	slot.likeness = likeness
	l.taken++
	return slot, true
}

func (l *likes) firstSlot(likeness uint64) int { return int(likeness>>32) & (len(l.slots) - 1) }

// find returns the slot with the likeness, or else the free one where that belongs.
func (l *likes) find(likeness uint64) *like {
	i := l.firstSlot(likeness)
	for l.slots[i].likeness != likeness && l.slots[i].likeness != 0 {
		i = (i + 1) & (len(l.slots) - 1)
	}
	return &l.slots[i]
}

func (l *likes) grow() {
	old := l.slots
	l.slots = make([]like, 2*len(old))
	for _, slot := range old {
		if slot.likeness != 0 {
			*l.find(slot.likeness) = slot
		}
	}
}
