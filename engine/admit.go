package engine

import (
	"cmp"
	"math/rand/v2"
	"strings"
)

// admit charges a request that judge has allowed.
func (c *call) admit(pol *policy, req *Request, d *Decision) error {
	id, holdsSlot := c.charge.id, false
	for i := range c.probes {
		holdsSlot = holdsSlot || c.probes[i].counts && c.probes[i].m.spec.leases
	}
	if req.ID == "" && !holdsSlot {
		id = ""
	}
	if err := c.reserve(id); err != nil {
		return err
	}
	if len(c.held) > 0 {
		c.dropLeftovers()
	}
	c.receipt.holds = c.receipt.holds[:0]
	for i := range c.probes {
		p := &c.probes[i]
		if !p.counts {
			continue
		}
		if p.usage == nil {
			p.head, p.usage = p.m.table(p.at.shard()).insert(p.at.hash(), p.key)
			c.inserted(p.at.shard())
		}
		if !p.live {
			p.head.epoch, p.live = rand.Uint32(), true
		}
		c.charge.at, c.charge.units = c.now, p.units(req.Cost)
		if p.m.spec.leases {
			c.charge.since, c.charge.note, c.charge.shorten = c.now, strings.Clone(req.Note), req.Lease
			length := min(p.pace.length, cmp.Or(req.Lease, p.pace.length))
			d.Lease = min(length, cmp.Or(d.Lease, length))
		}
		mark := p.usage.add(&c.charge)
		p.used += c.charge.units
		c.recordUsage(p, opAdd)
		if id != "" {
			c.receipt.holds = append(c.receipt.holds, hold{p.m.id, p.head.epoch, mark})
		}
	}
	if id != "" {
		d.ID = id
		c.room(d)
		c.issueReceipt(pol, req, d)
	}
	return nil
}

// reserve counts the keys and the id that an admitted request is about to add,
// or none of them if one is beyond the bound.
func (c *call) reserve(id string) error {
	isNew := func(p *probe) bool { return p.counts && p.usage == nil }
	var err error
	for i := range c.probes {
		if p := &c.probes[i]; isNew(p) && p.m.keys.Add(1) > c.e.maxKeys {
			err = Errorf(ErrFull, "limit %s already has %d keys, the most that --max-keys allows", p.m.name, c.e.maxKeys)
		}
	}
	if err == nil && id != "" && c.e.receiptCell(id) == nil && c.e.ids.Add(1) > c.e.maxKeys {
		c.e.ids.Add(-1)
		err = Errorf(ErrFull, "%d ids are already remembered, the most that --max-keys allows", c.e.maxKeys)
	}
	for i := 0; err != nil && i < len(c.probes); i++ {
		if p := &c.probes[i]; isNew(p) {
			p.m.keys.Add(-1)
		}
	}
	return err
}
