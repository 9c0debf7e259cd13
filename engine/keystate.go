package engine

import (
	"cmp"
	"math/rand/v2"

	"github.com/sluice/sluice/internal/pattern"
)

// keyState is one key of one meter, as it was last looked at under its shard's
// lock. It is reused to spare allocations.
type keyState struct {
	meter *meter
	key   string
	place place

	// tier is the one that terms are for.
	tier string
	// terms points at some of the meter's, or at overridden.
	*terms
	// stacks hold the overrides that match the key, strongest first.
	stacks     []matchedStack
	overridden terms

	// head and usage are nil if the table has no cell for the key.
	head  *head
	usage usage
	live  bool
	used  int64
	// ahead is the room that earlier requests wait for. Only a step has any.
	ahead int64
	// runsOut is the expiry in force or, while the limit is off, the last that was.
	runsOut expiry

	scratch        []byte
	scratchNumbers Numbers
	patterns       []*pattern.Entry[int]
}

// terms are the rules for one key at one time.
type terms struct {
	Numbers
	measures
	exempt bool
	// blockedUntil is zero for a key that is not blocked.
	blockedUntil Time
	// packed is set on a meter's own terms and its tiers', for an [Evidence].
	packed string
}

type matchedStack struct {
	*stack
	group *overrideGroup
}

// aim points k at a key.
func (k *keyState) aim(m *meter, key string) {
	k.meter = m
	k.key = key
	k.place = placeOf(key, m.engine.seed)
}

// look reads the key's terms and usage as they are now.
func (k *keyState) look(now Time) {
	k.head, k.usage = nil, nil
	if t := k.meter.tables[k.place.shard()]; t != nil {
		k.head, k.usage = t.find(k.place.hash(), k.key)
	}
	k.refresh(now)
}

// refresh is look for a key whose head and usage are known.
func (k *keyState) refresh(now Time) {
	m := k.meter
	k.tier, k.terms, k.stacks = "", &m.own, k.stacks[:0]
	if len(m.groups) > 0 || k.head != nil && k.head.tier() != 0 {
		k.findOwnTerms(now)
	}
	if m.limit.Period != "" {
		m.engine.followWall()
	}
	if k.usage == nil {
		k.live, k.used, k.runsOut = false, 0, k.expiry
		return
	}
	before := k.heapBytes()
	runsOut, live := k.expiry, false
	if len(m.past.list) == 0 && len(k.stacks) == 0 && runsOut.known() {
		live = k.usage.expire(runsOut, now)
	} else {
		runsOut, live = k.expireThroughChanges(now)
	}
	if before != 0 {
		k.countHeapSince(before)
	}
	if live {
		k.live, k.used, k.runsOut = true, k.usage.used(), runsOut
	} else {
		k.live, k.used, k.runsOut = false, 0, k.expiry
		k.useTier("", now)
	}
}

// findOwnTerms is for a key that may have a tier or overrides.
func (k *keyState) findOwnTerms(now Time) {
	if k.head != nil {
		k.tier = k.meter.tierNames.name(k.head.tier())
	}
	if len(k.meter.groups) > 0 {
		k.findOverrides()
	}
	k.findTerms(now)
}

// findTerms lays the key's overrides over the numbers of its tier.
func (k *keyState) findTerms(now Time) {
	m := k.meter
	k.terms = &m.own
	if k.tier != "" {
		k.terms = cmp.Or(m.tiers[k.tier], k.terms)
		if k.terms == &m.own {
			k.useSentTerms()
		}
	}
	if len(k.stacks) > 0 && !m.retired {
		k.applyOverrides(now)
	}
}

func (k *keyState) applyOverrides(now Time) {
	k.layStacks(now)
	k.measures = k.meter.measure(&k.Numbers)
}

// layStacks gives the key terms of its own, without measures.
func (k *keyState) layStacks(now Time) {
	k.overridden = terms{Numbers: k.Numbers}
	k.terms = &k.overridden
	for i := len(k.stacks) - 1; i >= 0; i-- {
		k.stacks[i].apply(k.terms, now)
	}
}

// counted reports whether calls are charged to the key.
func (k *keyState) counted() bool { return !k.off && !k.exempt }

// add charges a key that has a cell, and returns the charge's mark.
func (k *keyState) add(c *charge) (mark int64) {
	if !k.live {
		k.head.epoch = rand.Uint32()
		k.live = true
	}
	if k.tier != "" || k.head.tier() != 0 {
		k.head.setTier(k.meter.tierNames.number(k.tier))
	}
	k.runsOut = k.expiry
	c.calendar = k.expiry.calendar
	before := k.heapBytes()
	mark = k.usage.add(c)
	if k.meter.spec.listLike {
		k.countHeapSince(before)
	}
	k.used = k.usage.used()
	if k.used > k.size {
		k.meter.sawUse(k.used)
	}
	return mark
}

// tighten returns the smaller of some room and the key's, if that is enforced.
func (k *keyState) tighten(room Count) Count {
	if !k.counted() || k.meter.limit.Shadow || k.meter.spec.uncapped {
		return room
	}
	own := k.room()
	if room.Present {
		own = min(own, room.N)
	}
	return Count{own, true}
}

// room is what a request can have of the key.
func (k *keyState) room() int64 { return max(max(k.size-k.used, 0)-k.ahead, 0) }

func (k *keyState) heapBytes() int64 { return k.meter.heapBytes(k.usage) }

func (k *keyState) countHeapSince(before int64) { k.meter.memory.grow(k.heapBytes() - before) }
