package engine

var cooldownKind = kindSpec{kind: Cooldown, needsWindow: true, newTable: newUsageTable[cooldown]}

// cooldown remembers the last admitted call.
type cooldown struct{ last Time }

func (c *cooldown) settle(p pace, now Time) bool {
	if now.Sub(c.last) >= p.length {
		c.last = 0
	}
	return c.last != 0
}

func (c *cooldown) oldest() Time { return c.last }
func (c *cooldown) used() int64  { return min(int64(c.last), 1) }

func (c *cooldown) fallsTo(_ int64, p pace) Time { return c.last.Add(p.length) }

func (c *cooldown) add(call *charge) int64 {
	c.last = call.at
	return 0
}

func (c *cooldown) giveBack(*charge) { c.last = 0 }

func (c *cooldown) encode(buf []byte) []byte { return appendTime(buf, c.last) }
func (c *cooldown) decode(r *reader)         { c.last = r.time() }
