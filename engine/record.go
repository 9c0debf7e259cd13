package engine

import (
	"encoding/binary"
	"encoding/json"
	"slices"
)

// Journal records and snapshots are both runs of entries. An entry is its
// part, its length, an op and that op's fields. This is the stored format:
// change it only with a new format version and a migration.

// rulesPart holds the meters' definitions; the other parts are the shards.
const rulesPart = shardCount

type op byte

const (
	opRules    op = 1 + iota // JSON of storedRules
	opPut                    // meter, key, epoch, the key's whole usage
	opAdd                    // meter, key, epoch, a charge to a list-like usage
	opGiveBack               // the same, taken out again
	opReset                  // meter, match
	opReceipt                // id, sealed receipt or "" to forget it
	opStack                  // limit name, match, layers
	opNote                   // key, whether it exists, value
	opTable                  // meter, count, then as many of: key, epoch, usage
)

// beginEntry leaves one byte for the length, which endEntry fills in.
func beginEntry(buf []byte, part int, o op) (_ []byte, start int) {
	buf = appendInt(buf, int64(part))
	return append(buf, 0, byte(o)), len(buf) + 1
}

func endEntry(buf []byte, start int) []byte {
	size := len(buf) - start
	if size < 0x80 {
		buf[start-1] = byte(size)
		return buf
	}
	return slices.Replace(buf, start-1, start, binary.AppendUvarint(nil, uint64(size))...)
}

type storedRules struct {
	LastID int64         `json:"last_id"`
	Meters []storedMeter `json:"meters"`
}

type storedMeter struct {
	ID      int64 `json:"id"`
	Limit   Limit `json:"limit"`
	Retired bool  `json:"retired,omitempty"`
	Past    []era `json:"past,omitempty"`
}

func appendRules(buf []byte, r *rules) []byte {
	stored := storedRules{LastID: r.lastID}
	for _, m := range r.meters {
		stored.Meters = append(stored.Meters, storedMeter{m.id, m.limit, m.retired, m.past})
	}
	text, _ := json.Marshal(stored) // holds nothing that can fail to marshal
	buf, start := beginEntry(buf, rulesPart, opRules)
	return endEntry(append(buf, text...), start)
}

func appendCell(buf []byte, key string, h *head) []byte {
	return appendInt(appendString(buf, key), int64(h.epoch))
}

// recordUsage records that c.charge was added to, or given back from, a key.
func (c *call) recordUsage(p *probe, o op) {
	if c.e.journal == nil {
		return
	}
	if !p.m.spec.listLike {
		c.record = appendUsage(c.record, p)
		return
	}
	buf, start := beginEntry(c.record, p.at.shard(), o)
	buf = appendCell(appendInt(buf, p.m.id), p.key, p.head)
	buf = appendInt(appendTime(buf, c.charge.at), c.charge.units)
	if o == opGiveBack {
		buf = appendInt(buf, c.charge.mark)
	}
	if p.m.spec.leases {
		buf = appendInts(appendString(appendString(buf, c.charge.id), c.charge.note), int64(c.charge.since), int64(c.charge.shorten))
	}
	c.record = endEntry(buf, start)
}

func (c *charge) decode(r *reader, o op, spec *kindSpec) {
	*c = charge{at: r.time(), units: r.int()}
	if o == opGiveBack {
		c.mark = r.bits()
	}
	if spec.leases {
		c.id, c.note, c.since, c.shorten = r.string(), r.string(), Time(r.int()), Duration(r.int())
	}
}

func appendUsage(buf []byte, p *probe) []byte {
	buf, start := beginEntry(buf, p.at.shard(), opPut)
	return endEntry(p.usage.encode(appendCell(appendInt(buf, p.m.id), p.key, p.head)), start)
}

func appendReset(buf []byte, shard int, m *meter, match Attrs) []byte {
	buf, start := beginEntry(buf, shard, opReset)
	return endEntry(appendAttrs(appendInt(buf, m.id), match), start)
}

func appendReceipt(buf []byte, shard int, id string, sealed sealedReceipt) []byte {
	buf, start := beginEntry(buf, shard, opReceipt)
	return endEntry(append(appendString(buf, id), sealed...), start)
}

func appendNote(buf []byte, shard int, key string, value []byte) []byte {
	buf, start := beginEntry(buf, shard, opNote)
	return endEntry(append(appendBool(appendString(buf, key), value != nil), value...), start)
}

func appendStack(buf []byte, shard int, limit string, ref stackRef, stack []layer) []byte {
	buf, start := beginEntry(buf, shard, opStack)
	buf = appendInt(appendAttrs(appendString(buf, limit), ref.match()), int64(len(stack)))
	for i := range stack {
		l := &stack[i]
		for _, f := range l.Fields() {
			buf = appendInt(buf, *f.Value)
		}
		buf = appendInts(buf, int64(l.from.At), l.from.Seq, int64(l.until.At), l.until.Seq, int64(l.origin))
		buf = appendString(appendString(appendBool(appendBool(buf, l.block), l.exempt), l.reason), l.by)
	}
	return endEntry(buf, start)
}

func decodeStack(r *reader) (limit string, match Attrs, stack []layer) {
	limit, match, stack = r.string(), r.attrs(nil), make([]layer, r.count())
	for i := range stack {
		l := &stack[i]
		for _, f := range l.Fields() {
			*f.Value = r.int()
		}
		l.from, l.until = moment{Time(r.int()), r.int()}, moment{Time(r.int()), r.int()}
		l.origin, l.block, l.exempt, l.reason, l.by = origin(r.int()), r.bool(), r.bool(), r.ownString(), r.ownString()
	}
	return limit, match, stack
}

// Snapshot appends one part of the state to buf. It holds up only the calls
// that need that part, and leaves out what has run out.
func (e *Engine) Snapshot(part int, buf []byte) (s Snapshot) {
	e.Sweep(part)
	e.locked(part%shardCount, func() {
		if e.journal != nil {
			s.At = e.journal.Append(nil)
		}
		if part == rulesPart {
			s.Data = appendRules(buf, e.rules.Load())
		} else {
			s.Data = e.appendAdmin(e.appendUsages(buf, part), part)
		}
	})
	return s
}

func (e *Engine) appendUsages(buf []byte, shard int) []byte {
	for _, m := range e.rules.Load().meters {
		t := m.tables[shard]
		if t == nil {
			continue
		}
		var start int
		buf, start = beginEntry(buf, shard, opTable)
		buf = appendInts(buf, m.id, int64(t.size()))
		t.filter(func(key string, h *head, u usage) bool {
			buf = u.encode(appendCell(buf, key, h))
			return true
		})
		buf = endEntry(buf, start)
	}
	if receipts := e.shards[shard].receipts; receipts != nil {
		receipts.retain(func(id string, c *cell[sealedReceipt]) bool {
			buf = appendReceipt(buf, shard, id, c.state)
			return true
		})
	}
	return buf
}

// appendAdmin appends a shard's overrides and notes.
func (e *Engine) appendAdmin(buf []byte, shard int) []byte {
	for name, b := range e.books {
		for _, s := range b.shapes {
			for key, stack := range s.stacks[shard] {
				buf = appendStack(buf, shard, name, stackRef{s, key}, stack)
			}
		}
	}
	for key, value := range e.shards[shard].notes {
		buf = appendNote(buf, shard, key, value)
	}
	return buf
}
