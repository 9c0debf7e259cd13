package engine

var windowKind = kindSpec{
	kind: Window, needsCap: true, needsWindow: true, countsCost: true,
	newTable: newUsageTable[window],
}

// window opens at the first admitted call and rolls over as a whole.
type window struct {
	start Time
	count int64
}

func (w *window) settle(p pace, now Time) bool {
	if now.Sub(w.start) >= p.length {
		*w = window{}
	}
	return w.start != 0
}

func (w *window) oldest() Time { return w.start }
func (w *window) used() int64  { return w.count }

func (w *window) fallsTo(_ int64, p pace) Time { return w.start.Add(p.length) }

func (w *window) add(c *charge) int64 {
	if w.start == 0 {
		w.start = c.at
	}
	w.count += c.units
	return 0
}

// giveBack leaves the window open even at a count of zero: closing it would
// let the next call move its start.
func (w *window) giveBack(c *charge) { w.count = max(w.count-c.units, 0) }

func (w *window) encode(buf []byte) []byte { return appendInt(appendTime(buf, w.start), w.count) }
func (w *window) decode(r *reader)         { *w = window{r.time(), r.int()} }
