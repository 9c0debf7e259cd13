package engine

import (
	"cmp"
	"math"
	"strings"

	"github.com/sluice/sluice/engine/persist"
)

// admit charges a request that judge has allowed, and returns where the journal then ends.
func (c *call) admit(pol *policy, req *Request, d *Decision) (persist.Position, error) {
	c.skipFullShadows(pol)
	if c.id != "" && req.ID == "" && !c.takesLease() {
		c.id = ""
	}
	if c.grows || c.id != "" {
		if err := c.checkRoom(pol, c.id != ""); err != nil {
			return 0, err
		}
	}
	// An ended lease with this id may still have slots in limits with a longer lease.
	if len(c.held) > 0 {
		c.giveBack(leasesOnly)
	}
	first := len(c.holds)
	for i := range c.plan {
		if s := &c.plan[i]; s.charges {
			mark := c.chargeStep(s, req, d)
			if c.id != "" || c.e.journal != nil {
				c.holds = append(c.holds, s.hold(mark))
			}
		}
	}
	if c.struck { // against shadow limits
		c.recordStrikes()
	}
	c.fillRoom(req, d)
	if c.id != "" {
		d.ID = c.id
		c.issueReceipt(pol, req, d, c.holds[first:])
		c.holds = c.holds[:first] // the receipt has them
	}
	if c.e.journal == nil {
		return 0, nil
	}
	c.unanswered = append(c.unanswered, persist.Admission{ID: c.id, At: int64(c.now), Holds: c.holds[first:]})
	return c.flush(), nil
}

func (c *call) takesLease() bool {
	for i := range c.plan {
		if s := &c.plan[i]; s.charges && s.meter.spec.leases {
			return true
		}
	}
	return false
}

func (s *step) hold(mark int64) persist.Hold {
	h := persist.Hold{Cell: persist.Cell{Meter: s.meter.id, Key: s.key}, Mark: mark, Units: s.units, Tier: s.tier}
	if s.live {
		h.Epoch = s.head.epoch
	}
	return h
}

func (c *call) chargeStep(s *step, req *Request, d *Decision) (mark int64) {
	if s.units == 0 && (!s.live || s.tier == s.meter.tierNames.name(s.head.tier())) {
		return 0 // there is not even a new tier to remember
	}
	c.charge = charge{at: c.now, units: s.units}
	if s.meter.spec.leases {
		c.charge.id = c.id
		c.charge.since = c.now
		c.charge.note = strings.Clone(req.Note)
		c.charge.shorten = req.Lease
		length := min(s.expiry.length, cmp.Or(req.Lease, s.expiry.length))
		d.Lease = min(length, cmp.Or(d.Lease, length))
	}
	mark = c.add(&s.keyState)
	s.units = c.charge.units
	return mark
}

// add makes c.charge on a key, and returns its mark. What no count can hold is left out.
func (c *call) add(k *keyState) (mark int64) {
	if k.usage == nil {
		c.insert(k)
	}
	c.charge.units = min(c.charge.units, math.MaxInt64-k.used)
	mark = k.add(&c.charge)
	if c.e.journal != nil {
		c.recordUsage(k, opAdd)
	}
	return mark
}

// insert gives a key a cell. That may move the other cells of its meter and shard.
func (c *call) insert(k *keyState) {
	shard := k.place.shard()
	k.meter.changeTable(shard, func(t usageTable) { k.head, k.usage = t.insert(k.place.hash(), k.key) })
	c.inserted(shard)
}

// subtract gives c.charge back to a key, and wakes whoever is next in its line.
func (c *call) subtract(k *keyState) {
	before := k.heapBytes()
	k.usage.giveBack(&c.charge)
	k.countHeapSince(before)
	c.recordUsage(k, opGiveBack)
	if l := k.ownLine(); l != nil {
		c.wakeNext(l)
	}
}
