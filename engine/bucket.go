package engine

var bucketKind = kindSpec{
	kind: Bucket, needsCap: true, needsWindow: true, extraFields: []string{"burst"},
	countsCost: true, refills: true,
	newTable: newUsageTable[bucket],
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

func (b *bucket) settle(p pace, now Time) bool {
	if now > b.at {
		tokens, progress := mulAddDiv(int64(now-b.at), p.rate, b.progressIn(p.length), int64(p.length))
		tokens = min(tokens, b.missing)
		*b = bucket{now, b.missing - tokens, progress, int64(p.length), b.refilled + uint64(tokens)}
	}
	if b.missing == 0 {
		*b = bucket{}
	}
	return b.missing != 0
}

func (b *bucket) oldest() Time { return b.at }
func (b *bucket) used() int64  { return b.missing }

func (b *bucket) fallsTo(target int64, p pace) Time {
	wait, rest := mulAddDiv(b.missing-target-1, int64(p.length), int64(p.length)-b.progressIn(p.length), p.rate)
	return b.at.Add(Duration(addSat(wait, min(rest, 1))))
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
	b.missing = max(b.missing-(c.units-int64(since)), 0)
	if b.at > c.at {
		b.progress = 0
	}
}

func (b *bucket) encode(buf []byte) []byte {
	return appendInts(appendTime(buf, b.at), b.missing, b.progress, b.outOf, int64(b.refilled))
}

func (b *bucket) decode(r *reader) {
	*b = bucket{r.time(), r.int(), r.int(), r.int(), uint64(r.bits())}
	r.require(b.progress == 0 || b.progress < b.outOf)
}
