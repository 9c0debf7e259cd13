package engine

import "github.com/sluice/sluice/internal/codec"

var windowKind = kindSpec{
	kind: Window, fields: append([]string{"window", "counts"}, cappedFields...), countsCost: true,
	measure: byWindow, lifetime: longestWindow, lasting: windowOnly, newTable: newUsageTable[window],
}

// window rolls over as a whole.
type window struct {
	start Time
	count int64
}

func (w *window) expire(x expiry, now Time) bool {
	if now.Sub(w.start) >= x.length {
		*w = window{}
	}
	return w.start != 0
}

func (w *window) oldest() Time { return w.start }
func (w *window) used() int64  { return w.count }

func (w *window) fallsTo(_ int64, x expiry) Time { return w.start.Add(x.length) }

func (w *window) add(c *charge) int64 {
	if w.start == 0 {
		w.start = c.at
	}
	w.count += c.units
	return 0
}

// giveBack leaves the window open even at a count of zero: closing it would
// let the next call move its start.
func (w *window) giveBack(c *charge) { w.count = max(w.count-c.returned(), 0) }

func (w *window) encode(buf []byte) []byte {
	return codec.Int(codec.Fixed64(buf, 8, w.start), 9, w.count)
}

func (w *window) decode(r *codec.Reader) { *w = window{Time(r.Int(8)), r.Int(9)} }
