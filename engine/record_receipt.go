package engine

import (
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/codec"
)

func (r *receipt) encode(buf []byte) []byte {
	buf = codec.String(buf, 1, r.policy)
	buf = codec.Fixed64(buf, 2, r.at)
	buf = codec.Bool(buf, 3, r.leased)
	buf = appendAttrs(buf, 4, r.attrs)
	buf = codec.Int(buf, 5, r.cost)
	buf = codec.Int(buf, 6, r.remaining.N)
	buf = codec.Bool(buf, 7, r.remaining.Present)
	var start int
	for _, d := range r.shadow {
		buf, start = codec.Begin(buf, 8)
		buf = codec.String(buf, 1, d.Code)
		buf = codec.String(buf, 2, d.Limit)
		buf = codec.String(buf, 3, d.Message)
		buf = codec.End(codec.Int(buf, 4, d.RetryAfter), start)
	}
	for i := range r.holds {
		h := &r.holds[i]
		buf, start = codec.Begin(buf, 9)
		buf = codec.Int(buf, 1, h.Meter)
		buf = codec.String(buf, 2, h.Key)
		buf = codec.Fixed32(buf, 3, h.Epoch)
		buf = codec.Int(buf, 4, h.Mark)
		buf = codec.Int(buf, 5, h.Units)
		buf = codec.End(codec.String(buf, 6, h.Tier), start)
	}
	buf = codec.Int(buf, 10, r.repeats)
	buf = codec.Int(buf, 11, r.at.Sub(r.chargedAt))
	buf = codec.Int(buf, 12, r.stage)
	buf = appendAmounts(buf, 13, r.costs)
	buf = appendAmounts(buf, 14, r.settlement)
	for _, w := range r.warnings {
		buf, start = codec.Begin(buf, 15)
		buf = codec.String(buf, 1, w.Limit)
		buf = codec.End(codec.Int(codec.Int(buf, 2, w.Used), 3, w.Size), start)
	}
	return buf
}

// decodeHeader reads what sweeping and counting need.
func (r *receipt) decodeHeader(in *codec.Reader) {
	r.policy = in.String(1)
	r.at = Time(in.Int(2))
	r.leased = in.Bool(3)
}

func (r *receipt) decode(in *codec.Reader) {
	r.decodeHeader(in)
	r.attrs = readAttrs(in, 4, r.attrs[:0])
	r.cost = in.Int(5)
	r.remaining = Count{in.Int(6), in.Bool(7)}
	r.shadow = nil
	for range in.Each(8) {
		r.shadow = append(r.shadow, Denial{Code(in.String(1)), in.String(2), in.String(3), Duration(in.Int(4))})
	}
	r.holds = r.holds[:0]
	for range in.Each(9) {
		cell := persist.Cell{Meter: in.Int(1), Key: in.String(2)}
		r.holds = append(r.holds, persist.Hold{Cell: cell, Epoch: uint32(in.Bits(3)), Mark: int64(in.Bits(4)), Units: in.Int(5), Tier: in.String(6)})
	}
	r.repeats = in.Int(10)
	r.chargedAt = r.at - Time(in.Bits(11))
	r.stage = stage(in.Int(12))
	r.costs = readAmounts(in, 13, r.costs[:0])
	r.settlement = readAmounts(in, 14, r.settlement[:0])
	r.warnings = nil
	for range in.Each(15) {
		r.warnings = append(r.warnings, Warning{Limit: in.String(1), Used: in.Int(2), Size: in.Int(3)})
	}
}

func appendAmounts(buf []byte, tag codec.Tag, amounts []amount) []byte {
	for _, a := range amounts {
		var start int
		buf, start = codec.Begin(buf, tag)
		buf = codec.End(codec.Int(codec.String(buf, 1, a.name), 2, a.n), start)
	}
	return buf
}

func readAmounts(in *codec.Reader, tag codec.Tag, into []amount) []amount {
	for range in.Each(tag) {
		into = append(into, amount{in.String(1), in.Int(2)})
	}
	return into
}
