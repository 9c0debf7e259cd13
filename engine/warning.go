package engine

import (
	"math"
	"strconv"
)

// Percent is a share of a cap, from 0 to 100.
type Percent float64

func (p Percent) String() string { return strconv.FormatFloat(float64(p), 'f', -1, 64) + "%" }

// hundredths is how a Percent is stored and reckoned with.
func (p Percent) hundredths() int64 { return int64(math.Round(float64(p) * 100)) }

// Warning tells that a key has used the share of a limit that its warn_at names.
type Warning struct {
	Limit string `json:"limit"`
	Used  int64  `json:"used"`
	Size  int64  `json:"size"`
	// Crossed marks the call that reached the share, at most once in a window or period.
	Crossed bool `json:"crossed,omitempty"`
}

// warnedWindow is that of the companion that remembers a crossing. Keys have
// windows of their own, so each crossing is dated to end when the key's does.
const warnedWindow = Millisecond

func (k *keyState) isWarned() bool {
	share := k.meter.limit.WarnAt
	return share != 0 && k.hasUsed(share)
}

func (k *keyState) hasUsed(share Percent) bool {
	return k.counted() && k.used > 0 && k.used >= mulAddDivUp(k.size, share.hundredths(), 0, 100*100)
}

// warn appends the key's warning, if it has one. Only a call that is recorded can be the crossing.
func (c *call) warn(k *keyState, recorded bool, warnings []Warning) []Warning {
	if !k.isWarned() {
		return warnings
	}
	w := Warning{Limit: k.meter.name, Used: k.used, Size: k.size}
	if recorded {
		k.lookBeside(k.meter.warned, &c.beside, c.now)
		w.Crossed = !c.beside.live && (c.beside.usage != nil || !k.meter.warned.memory.full())
	}
	if w.Crossed {
		c.charge = charge{at: k.quietUntil(c.now).Add(-warnedWindow), units: 1}
		c.add(&c.beside)
	}
	return append(warnings, w)
}

// quietUntil is when the key's window or period ends. Where use runs out bit by
// bit, one is taken to start now.
func (k *keyState) quietUntil(now Time) Time {
	if k.meter.spec.listLike || k.meter.spec.gradual {
		return now.Add(k.runsOut.length)
	}
	return k.usage.fallsTo(0, k.runsOut)
}
