package engine

import "github.com/sluice/sluice/engine/stats"

// Trace tells what a decision leaves unsaid, to whoever keeps count of traffic.
// Decisions share them, so one must not be changed.
type Trace struct {
	Applied stats.Applied
	// Bans are those that the call started.
	Bans []StartedBan
	// Evidence is empty unless the call was denied, and the engine keeps that.
	Evidence Evidence
	// WaitedFor is the limit that the request last waited for, if it did wait.
	WaitedFor string
}

// StartedBan is the start of a key's ban.
type StartedBan struct {
	Limit string   `json:"limit"`
	Key   Attrs    `json:"key"`
	For   Duration `json:"for_ms"`
	// Shadow is set if the limit only reports the ban.
	Shadow bool `json:"shadow,omitempty"`
}

// trace is for a call that has been decided, and still holds its locks.
func (c *call) trace(pol *policy) *Trace {
	applied := stats.Applied{Names: pol.plainTrace.Applied.Names, Bits: uint64(c.applying)}
	var waitedFor string
	if c.waiter != nil {
		waitedFor = c.waiter.waitedFor
	}
	switch {
	case c.struck || c.evidence.Terms != "" || waitedFor != "":
		t := c.newTrace()
		t.Applied, t.Evidence, t.WaitedFor = applied, c.evidence, waitedFor
		if c.struck {
			t.Bans = c.startedBans()
		}
		c.evidence = Evidence{}
		return t
	case c.applying == pol.all:
		return pol.plainTrace
	case c.lastTrace == nil || c.lastTrace.Applied != applied:
		c.lastTrace = &Trace{Applied: applied}
	}
	return c.lastTrace
}

func (c *call) newTrace() *Trace {
	const tracesAtOnce = 16
	if len(c.spareTraces) == 0 {
		c.spareTraces = make([]Trace, tracesAtOnce)
	}
	t := &c.spareTraces[0]
	c.spareTraces = c.spareTraces[1:]
	return t
}

func (c *call) startedBans() (bans []StartedBan) {
	for i := range c.plan {
		if s := &c.plan[i]; s.strike != nil && s.strike == s.meter.ban {
			bans = append(bans, StartedBan{s.meter.name, s.attrs(), s.meter.limit.Ban.For, s.meter.limit.Shadow})
		}
	}
	return bans
}
