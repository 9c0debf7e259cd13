package engine

import "slices"

// IDLifetime is how long an admitted id without a lease is remembered.
const IDLifetime = 10 * Minute

// receipt is what is remembered of an admitted request that has an id.
type receipt struct {
	id     string
	at     Time
	policy string
	// attrs are those that the policy's limits needed.
	attrs Attrs
	cost  int64
	// leased is set if the policy had slots, even if they were off for this key.
	leased    bool
	remaining Count
	shadow    []Denial
	holds     []hold
}

// hold is where a request was charged.
type hold struct {
	meter int64
	epoch uint32
	mark  int64
}

// sealedReceipt is a receipt in its stored form, which takes a third of the memory.
type sealedReceipt string

func (r *receipt) isFor(req *Request) bool {
	return r.policy == req.Policy && r.cost == req.Cost && req.Attrs.Has(r.attrs)
}

func (r *receipt) encode(buf []byte) []byte {
	buf = appendAttrs(appendString(appendTime(buf, r.at), r.policy), r.attrs)
	buf = appendBool(appendBool(appendInts(buf, r.cost, r.remaining.N), r.remaining.Present), r.leased)
	buf = appendInt(buf, int64(len(r.shadow)))
	for _, d := range r.shadow {
		buf = appendString(appendString(appendString(buf, string(d.Code)), d.Limit), d.Message)
		buf = appendInt(buf, int64(d.RetryAfter))
	}
	buf = appendInt(buf, int64(len(r.holds)))
	for _, h := range r.holds {
		buf = appendInts(buf, h.meter, int64(h.epoch), h.mark)
	}
	return buf
}

func (r *receipt) decode(in *reader) {
	r.at, r.policy, r.attrs = in.time(), in.string(), in.attrs(r.attrs[:0])
	r.cost, r.remaining, r.leased = in.int(), Count{in.int(), in.bool()}, in.bool()
	r.shadow, r.holds = nil, r.holds[:0]
	for range in.count() {
		r.shadow = append(r.shadow, Denial{Code(in.string()), in.string(), in.string(), Duration(in.int())})
	}
	for range in.count() {
		r.holds = append(r.holds, hold{in.int(), uint32(in.int()), in.bits()})
	}
}

func (e *Engine) receiptCell(id string) *cell[sealedReceipt] {
	at := placeOf(id, e.seed)
	if t := e.shards[at.shard()].receipts; t != nil {
		return t.get(at.hash(), id)
	}
	return nil
}

// putReceipt reports whether the id is new. The caller keeps the count of ids.
func (e *Engine) putReceipt(id string, sealed sealedReceipt) bool {
	if c := e.receiptCell(id); c != nil {
		c.state = sealed
		return false
	}
	at := placeOf(id, e.seed)
	s := &e.shards[at.shard()]
	if s.receipts == nil {
		s.receipts = new(table[sealedReceipt])
	}
	s.receipts.put(at.hash(), id).state = sealed
	return true
}

func (e *Engine) removeReceipt(id string) {
	at := placeOf(id, e.seed)
	if t := e.shards[at.shard()].receipts; t != nil && t.remove(at.hash(), id) {
		e.ids.Add(-1)
	}
}

// readReceipt loads c.receipt, and aims c.held at its holds in the same order.
func (c *call) readReceipt(id string) bool {
	c.held = c.held[:0]
	found := c.e.receiptCell(id)
	if found == nil {
		return false
	}
	r := &c.receipt
	r.id = id
	r.decode(&reader{rest: string(found.state)})
	r.holds = slices.DeleteFunc(r.holds, func(h hold) bool {
		m := c.rules.byID[h.meter]
		if m == nil { // dropped, so its use has run out
			return true
		}
		_, err := c.aim(&c.held, m, r.attrs)
		return err != nil
	})
	return true
}

// checkReceipt looks at the held keys and reports whether the id is still
// taken. It sets counts on those that still hold a part of the request.
func (c *call) checkReceipt() bool {
	slotted, lost := false, false
	for i := range c.held {
		p := &c.held[i]
		c.look(p)
		p.counts = p.live && p.head.epoch == c.receipt.holds[i].epoch
		if p.m.spec.leases {
			if p.counts {
				_, p.counts = p.usage.(*slots).held[c.receipt.id]
			}
			slotted, lost = true, lost || !p.counts && !p.m.limit.Shadow && !p.m.retired
		}
	}
	if slotted {
		return !lost && c.holdsSlot()
	}
	return c.now.Sub(c.receipt.at) < IDLifetime
}

func (c *call) findReceipt(id string) bool { return c.readReceipt(id) && c.checkReceipt() }

func (p *probe) holdsSlot() bool { return p.counts && p.m.spec.leases }

func (c *call) holdsSlot() bool {
	for i := range c.held {
		if c.held[i].holdsSlot() {
			return true
		}
	}
	return false
}

// leaseLeft returns the time until the first of the held slots ends.
func (c *call) leaseLeft() (left Duration) {
	for i := range c.held {
		if p := &c.held[i]; p.holdsSlot() {
			if d := p.usage.(*slots).held[c.receipt.id].end(p.runs.length).Sub(c.now); left == 0 || d < left {
				left = d
			}
		}
	}
	return left
}

func (c *call) replay(d *Decision) {
	r := &c.receipt
	*d = Decision{Allowed: true, Replayed: true, Remaining: r.remaining, ID: r.id, Lease: c.leaseLeft(), Shadow: r.shadow}
}

func (c *call) issueReceipt(pol *policy, req *Request, d *Decision) {
	r := &c.receipt
	r.id, r.at, r.policy, r.cost, r.leased = d.ID, c.now, pol.name, req.Cost, pol.leases
	r.remaining, r.shadow, r.attrs = d.Remaining, d.Shadow, r.attrs[:0]
	for _, name := range pol.attrs {
		r.attrs = append(r.attrs, Attr{name, req.Attrs.Get(name)})
	}
	c.storeReceipt()
}

func (c *call) storeReceipt() {
	start, shard := len(c.keys), placeOf(c.receipt.id, c.e.seed).shard()
	c.keys = c.receipt.encode(c.keys)
	sealed := sealedReceipt(c.keys[start:])
	if c.e.putReceipt(c.receipt.id, sealed) {
		c.inserted(shard)
	}
	if c.e.journal != nil {
		c.record = appendReceipt(c.record, shard, c.receipt.id, sealed)
	}
}
