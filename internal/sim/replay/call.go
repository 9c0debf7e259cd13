package replay

import (
	"encoding/binary"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// A call is what a row asks of the limiter.
type call struct {
	place
	action admin.Action
	engine.Request
	// costGiven tells a Cost of 0 from none.
	costGiven bool
	wasDenied bool
	// part is zero unless the line is a descriptor from Envoy.
	part admin.Part
	// wouldNotWait is set if the recording says that the call did not go by its limits' wait.
	wouldNotWait bool
	// hold is how long the call runs. Any slots are then released, unless that is left to the file.
	hold        engine.Duration
	released    bool
	holdAssumed bool // hold does not come from the file
}

// reset empties the call, and keeps its memory.
func (c *call) reset() {
	clear(c.Costs)
	*c = call{Request: engine.Request{Attrs: c.Attrs[:0], Costs: c.Costs}}
}

func (c *call) setCost(unit string, n int64) {
	if c.Costs == nil {
		c.Costs = engine.Costs{}
	}
	c.Costs[unit] = n
}

func (c *call) flags() [9]*bool {
	return [...]*bool{&c.costGiven, &c.wasDenied, &c.wouldNotWait, &c.released, &c.holdAssumed, &c.LimitsWait, &c.SlotsOnly, &c.part.Spent, &c.part.Returns}
}

// appendTo packs all of the call but its place, for the time until its turn comes.
func (c *call) appendTo(packed []byte) []byte {
	var flags int64
	for i, flag := range c.flags() {
		if *flag {
			flags |= 1 << i
		}
	}
	for _, n := range [...]int64{flags, c.Cost, int64(c.hold), int64(c.Lease), int64(c.Wait), int64(c.part.Number), int64(c.part.Of), int64(len(c.Attrs))} {
		packed = binary.AppendUvarint(packed, uint64(n))
	}
	packed = appendText(appendText(appendText(packed, string(c.action)), c.Policy), c.ID)
	for _, attr := range c.Attrs {
		packed = appendText(appendText(packed, attr.Name), attr.Value)
	}
	for unit, n := range c.Costs {
		packed = binary.AppendUvarint(appendText(packed, unit), uint64(n))
	}
	return packed
}

func appendText(packed []byte, text string) []byte {
	return append(binary.AppendUvarint(packed, uint64(len(text))), text...)
}

// unpack overwrites the call with one that appendTo has packed.
func (c *call) unpack(p place, packed []byte) {
	c.reset()
	c.place = p
	u := unpacker{packed, string(packed)}
	flags := u.number()
	for i, flag := range c.flags() {
		*flag = flags&(1<<i) != 0
	}
	c.Cost = u.number()
	c.hold, c.Lease, c.Wait = engine.Duration(u.number()), engine.Duration(u.number()), engine.Duration(u.number())
	c.part.Number, c.part.Of = int(u.number()), int(u.number())
	attrs := u.number()
	c.action, c.Policy, c.ID = admin.Action(u.text()), u.text(), u.text()
	for range attrs {
		c.Attrs = append(c.Attrs, engine.Attr{Name: u.text(), Value: u.text()})
	}
	for len(u.rest) > 0 {
		c.setCost(u.text(), u.number())
	}
}

type unpacker struct {
	rest []byte
	// whole is one copy for all of a call's texts.
	whole string
}

func (u *unpacker) number() int64 {
	n, size := binary.Uvarint(u.rest)
	u.rest = u.rest[size:]
	return int64(n)
}

func (u *unpacker) text() string {
	size := u.number()
	text := u.whole[len(u.whole)-len(u.rest):][:size]
	u.rest = u.rest[size:]
	return text
}
