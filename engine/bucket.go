package engine

import (
	"cmp"

	"github.com/sluice/sluice/internal/codec"
)

var bucketKind = kindSpec{
	kind: Bucket, fields: append([]string{"window", "burst", "counts"}, cappedFields...), countsCost: true, gradual: true, keepsPlace: true,
	measure: func(n *Numbers) measures {
		return measures{size: cmp.Or(n.Burst, n.Cap), off: n.Cap == 0 || n.Window == 0, expiry: expiry{length: n.Window, rate: n.Cap}}
	},
	lifetime: func(x extremes) Duration {
		if x.smallestCap == 0 {
			return x.longest
		}
		return Duration(addSat(mulDiv(x.largest, int64(x.longest), x.smallestCap), 1))
	},
	// What was taken under a larger burst takes longer to refill.
	lasting:      func(n *Numbers) Numbers { return Numbers{Cap: n.Cap, Window: n.Window, Burst: n.Burst} },
	fillDefaults: func(n *Numbers) { n.Burst = cmp.Or(n.Burst, n.Cap) },
	newTable:     newUsageTable[bucket],
}

// bucket counts the tokens that are missing, so that a new burst meets the
// stored count and a full bucket needs no state. It uses no floating point:
// a token is back at the very nanosecond that the rate says.
type bucket struct {
	at      Time
	missing int64
	// progress/outOf of the next token has been refilled.
	progress, outOf int64
	// refilled counts whole tokens, and is free to wrap around.
	refilled uint64
}

// progressIn returns the progress as a fraction of length, rounded down.
func (b *bucket) progressIn(length Duration) int64 {
	if b.progress == 0 || b.outOf == int64(length) {
		return b.progress
	}
	return mulDiv(b.progress, int64(length), b.outOf)
}

func (b *bucket) expire(x expiry, now Time) bool {
	if now > b.at {
		tokens, progress := mulAddDiv(int64(now-b.at), x.rate, b.progressIn(x.length), int64(x.length))
		tokens = min(tokens, b.missing)
		*b = bucket{now, b.missing - tokens, progress, int64(x.length), b.refilled + uint64(tokens)}
	}
	if b.missing == 0 {
		*b = bucket{}
	}
	return b.missing != 0
}

func (b *bucket) oldest() Time { return b.at }
func (b *bucket) used() int64  { return b.missing }

func (b *bucket) fallsTo(target int64, x expiry) Time {
	wait := mulAddDivUp(b.missing-target-1, int64(x.length), int64(x.length)-b.progressIn(x.length), x.rate)
	return b.at.Add(Duration(wait))
}

func (b *bucket) add(c *charge) int64 {
	b.at = max(b.at, c.at)
	b.missing += c.units
	return int64(b.refilled)
}

// giveBack counts all refill since the charge as having gone to it, part
// tokens included. Any other split could return more than the bucket would
// hold had the request never come.
func (b *bucket) giveBack(c *charge) {
	since := b.refilled - uint64(c.mark)
	if since >= uint64(c.units) {
		return
	}
	occupied := c.units - int64(since)
	b.missing = max(b.missing-min(occupied, c.returned()), 0)
	if b.at > c.at && c.returned() >= occupied {
		b.progress = 0
	}
}

func (b *bucket) encode(buf []byte) []byte {
	buf = codec.Fixed64(buf, 8, b.at)
	buf = codec.Int(buf, 9, b.missing)
	buf = codec.Int(buf, 10, b.progress)
	buf = codec.Int(buf, 11, b.outOf)
	return codec.Int(buf, 12, b.refilled)
}

func (b *bucket) decode(r *codec.Reader) {
	*b = bucket{Time(r.Int(8)), r.Int(9), r.Int(10), r.Int(11), r.Bits(12)}
	r.Require(b.progress == 0 || b.progress < b.outOf)
}
