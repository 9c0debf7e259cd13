package engine

import (
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/codec"
)

// Journal records and snapshots are both runs of entries. An entry is its part,
// its length, an op and then tagged fields. This is the stored format: a new
// field takes a new tag, and no tag or op ever changes its meaning.

// rulesPart holds the definitions of the limits; the other parts are the shards.
const rulesPart = shardCount

type op byte

// The ops below 16 are those of format 1.
const (
	opRules    op = 16 + iota // see appendRules
	opPut                     // meter, key, epoch, and the key's whole usage
	opAdd                     // meter, key, epoch, and a charge to a list-like usage
	opGiveBack                // the same, taken out again
	opReset                   // meter, match
	opReceipt                 // key, which is the id, and the receipt unless it is forgotten
	opStack                   // see appendStack
	opNote                    // key, and the value unless it is deleted
	opTable                   // meter, count, and cells, each with key, epoch and usage
)

// The tags that several ops share. Those from 8 up are a usage's or a charge's.
const (
	tagMeter = 1
	tagKey   = 2
	tagEpoch = 3
	tagCount = 4
	tagValue = 5
	tagTier  = 6
)

func beginEntry(buf []byte, part int, o op) (_ []byte, start int) {
	buf, start = codec.BeginBare(codec.BareInt(buf, part))
	return append(buf, byte(o)), start
}

// entry is one that has been read.
type entry struct {
	op     op
	fields string
}

// eachEntry tells visit where in data each entry starts and ends.
func eachEntry(data []byte, visit func(part int, e entry, start, end int)) error {
	for r := codec.NewReader(codec.View(data)); r.Left() > 0; {
		start := len(data) - r.Left()
		part, body := r.BareInt(), r.BareString()
		if r.Bad() || part >= persist.Parts || body == "" {
			return errMalformed
		}
		visit(int(part), entry{op(body[0]), body[1:]}, start, len(data)-r.Left())
	}
	return nil
}

func (m *meter) appendCell(buf []byte, key string, h *head) []byte {
	buf = codec.Fixed32(codec.String(buf, tagKey, key), tagEpoch, h.epoch)
	return codec.String(buf, tagTier, m.tierNames.name(h.tier()))
}

func beginCellEntry(buf []byte, o op, k *keyState) (_ []byte, start int) {
	buf, start = beginEntry(buf, k.place.shard(), o)
	return k.meter.appendCell(codec.Int(buf, tagMeter, k.meter.id), k.key, k.head), start
}

func appendUsage(buf []byte, k *keyState) []byte {
	buf, start := beginCellEntry(buf, opPut, k)
	return codec.End(k.usage.encode(buf), start)
}

// recordUsage records that c.charge was added to, or given back from, a key.
func (c *call) recordUsage(k *keyState, o op) {
	if c.e.journal == nil {
		return
	}
	if !k.meter.spec.listLike {
		c.record = appendUsage(c.record, k)
		return
	}
	buf, start := beginCellEntry(c.record, o, k)
	c.record = codec.End(c.charge.encode(buf), start)
}

func (c *charge) encode(buf []byte) []byte {
	buf = codec.Fixed64(buf, 8, c.at)
	buf = codec.Int(buf, 9, c.units)
	buf = codec.Int(buf, 10, c.mark)
	buf = codec.String(buf, 11, c.id)
	buf = codec.String(buf, 12, c.note)
	buf = codec.Fixed64(buf, 13, c.since)
	buf = codec.Int(buf, 14, c.shorten)
	return codec.Int(buf, 15, c.stays)
}

func (c *charge) decode(r *codec.Reader) {
	*c = charge{
		at: Time(r.Int(8)), units: r.Int(9), mark: int64(r.Bits(10)),
		id: r.String(11), note: r.String(12), since: Time(r.Int(13)), shorten: Duration(r.Int(14)), stays: r.Int(15),
	}
}

func appendReset(buf []byte, shard int, m *meter, match Attrs) []byte {
	buf, start := beginEntry(buf, shard, opReset)
	return codec.End(appendAttrs(codec.Int(buf, tagMeter, m.id), tagValue, match), start)
}

func appendReceipt(buf []byte, shard int, id string, sealed sealedReceipt) []byte {
	buf, start := beginEntry(buf, shard, opReceipt)
	return codec.End(codec.String(codec.String(buf, tagKey, id), tagValue, sealed), start)
}

func appendNote(buf []byte, shard int, key string, value []byte) []byte {
	buf, start := beginEntry(buf, shard, opNote)
	buf = codec.String(buf, tagKey, key)
	if value != nil {
		buf = codec.Strings(buf, tagValue, []string{codec.View(value)})
	}
	return codec.End(buf, start)
}

func appendAttrs(buf []byte, tag codec.Tag, attrs Attrs) []byte {
	for i := range attrs {
		var start int
		buf, start = codec.Begin(buf, tag)
		buf = codec.End(codec.String(codec.String(buf, 1, attrs[i].Name), 2, attrs[i].Value), start)
	}
	return buf
}

func readAttrs(r *codec.Reader, tag codec.Tag, into Attrs) Attrs {
	for range r.Each(tag) {
		into = append(into, Attr{r.String(1), r.String(2)})
	}
	return into
}
