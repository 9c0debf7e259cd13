package engine

import "github.com/sluice/sluice/internal/codec"

var cooldownKind = kindSpec{
	kind: Cooldown, fields: []string{"window"}, uncapped: true,
	measure:  func(n *Numbers) measures { return byWindow(&Numbers{Cap: 1, Window: n.Window}) },
	lifetime: longestWindow, lasting: windowOnly, newTable: newUsageTable[cooldown],
}

// cooldown remembers the last admitted call.
type cooldown struct{ last Time }

func (c *cooldown) expire(x expiry, now Time) bool {
	if now.Sub(c.last) >= x.length {
		c.last = 0
	}
	return c.last != 0
}

func (c *cooldown) oldest() Time { return c.last }
func (c *cooldown) used() int64  { return min(int64(c.last), 1) }

func (c *cooldown) fallsTo(_ int64, x expiry) Time { return c.last.Add(x.length) }

func (c *cooldown) add(call *charge) int64 {
	c.last = call.at
	return 0
}

func (c *cooldown) giveBack(*charge) { c.last = 0 }

func (c *cooldown) encode(buf []byte) []byte { return codec.Fixed64(buf, 8, c.last) }
func (c *cooldown) decode(r *codec.Reader)   { c.last = Time(r.Int(8)) }
