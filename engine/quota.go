package engine

import (
	"cmp"
	"math"

	"github.com/sluice/sluice/internal/codec"
)

var quotaKind = kindSpec{
	kind: Quota, fields: append([]string{"period", "zone", "counts"}, cappedFields...), countsCost: true, keepsPlace: true,
	measure: func(n *Numbers) measures {
		return measures{size: n.Cap, off: n.Cap == 0, expiry: expiry{length: n.Period.longest(), rate: 1}}
	},
	// A wall clock that is set back can make a period last twice as long.
	lifetime:     func(x extremes) Duration { return 2 * x.longest },
	lasting:      func(n *Numbers) Numbers { return Numbers{Period: n.Period, Zone: n.Zone} },
	fillDefaults: func(n *Numbers) { n.Zone = cmp.Or(n.Zone, "UTC") },
	newTable:     newUsageTable[quota],
}

// quota counts until the end of the period of its last charge.
//
// That end is fixed on the engine's clock, so a wall clock that jumps ahead
// gives nobody a new period early. One that is set back within the period draws
// it out, so that its last stretch does not pass for another.
type quota struct {
	count int64
	// first is the first charge, and checked the time by which it was last seen to go on.
	first, checked Time
	last           wallTime
	// wallAhead is how far the wall clock was ahead of the engine's.
	wallAhead int64
	// The key's pace is that since the older of two readings.
	older, newer reading
}

// reading is what a quota's count was at some time.
type reading struct {
	at    Time
	count int64
}

// paceNeeds is the least time over which a pace is told.
func paceNeeds(period Duration) Duration { return min(period/100, Minute) }

// takeReading keeps the older reading a sixteenth to an eighth of the use behind, so
// that a surge soon shows, and one odd call does not.
func (q *quota) takeReading(c *charge) {
	if c.at.Sub(q.newer.at) >= paceNeeds(c.calendar.period.longest()) && q.count-q.newer.count >= q.count/16 {
		q.older = q.newer
		q.newer = reading{c.at, q.count}
	}
}

// currentWallAhead is the one that the period's end goes by.
func (q *quota) currentWallAhead(c *calendar) int64 {
	period, now := c.around(q.last), c.engine.wallAhead.Load()
	if setBack := q.wallAhead - now; setBack > 0 && setBack <= int64(period.end-period.start) {
		return now
	}
	return q.wallAhead
}

func (q *quota) expire(x expiry, now Time) bool {
	if q.first != 0 && now >= q.fallsTo(0, x) {
		*q = quota{}
	}
	if q.first != 0 {
		q.checked = max(q.checked, now)
	}
	return q.first != 0
}

func (q *quota) oldest() Time { return q.checked }
func (q *quota) used() int64  { return q.count }

func (q *quota) fallsTo(_ int64, x expiry) Time {
	if x.calendar == nil {
		return q.checked.Add(x.length)
	}
	return Time(addSat(int64(x.calendar.around(q.last).end), -q.currentWallAhead(x.calendar)))
}

func (q *quota) add(c *charge) int64 {
	if q.first == 0 {
		q.first = c.at
		q.wallAhead = c.calendar.engine.wallAhead.Load()
		q.last = math.MinInt64
		q.older.at = c.at
		q.newer.at = c.at
	} else {
		q.wallAhead = q.currentWallAhead(c.calendar)
	}
	if c.units > 0 { // and not just a new tier
		q.last = max(q.last, wallTime(addSat(int64(c.at), q.wallAhead)))
	}
	q.checked = max(q.checked, c.at)
	q.takeReading(c)
	q.count += c.units
	return 0
}

func (q *quota) giveBack(c *charge) { q.count = max(q.count-c.returned(), 0) }

func (q *quota) describe(row *Usage, x expiry, now Time) {
	lasted, spent := now.Sub(q.older.at), q.count-q.older.count
	if spent <= 0 || q.count >= row.Size || lasted < paceNeeds(x.length) {
		return
	}
	if left := Duration(mulDiv(row.Size-q.count, int64(lasted), spent)); left < row.ResetsIn {
		row.RunsOutIn = max(left, Millisecond)
	}
}

func (q *quota) encode(buf []byte) []byte {
	buf = codec.Int(buf, 8, q.count)
	buf = codec.Fixed64(buf, 9, q.first)
	buf = codec.Int(buf, 10, q.checked.Sub(q.first))
	buf = codec.Fixed64(buf, 11, q.last)
	buf = codec.Int(buf, 12, q.wallAhead)
	buf = codec.Int(codec.Int(buf, 13, q.older.at.Sub(q.first)), 14, q.older.count)
	return codec.Int(codec.Int(buf, 15, q.newer.at.Sub(q.first)), 16, q.newer.count)
}

func (q *quota) decode(r *codec.Reader) {
	*q = quota{count: r.Int(8), first: Time(r.Int(9))}
	q.checked = q.first.Add(Duration(r.Int(10)))
	q.last = wallTime(r.Bits(11))
	q.wallAhead = int64(r.Bits(12))
	q.older = reading{q.first.Add(Duration(r.Int(13))), r.Int(14)}
	q.newer = reading{q.first.Add(Duration(r.Int(15))), r.Int(16)}
}
