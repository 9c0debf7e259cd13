package db

import (
	"math"
	"time"

	"github.com/sluice/sluice/engine"
)

// clocks pairs the engine's time with the wall clock's at the same moment.
type clocks struct {
	Engine engine.Time
	Wall   int64
}

const (
	// latestStart leaves a clock 70 years to run, whatever the wall clock says.
	latestStart = math.MaxInt64 / 4 * 3
	// A wall clock that strays this far from the engine's has been set.
	jumpSize = time.Second
)

func readClocks(e engine.Host, opts Options) clocks {
	return clocks{e.Now(), wallNanos(opts.Wall())}
}

// wallNanos saturates, which UnixNano does not.
func wallNanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

func (c clocks) wallTime() time.Time { return time.Unix(0, c.Wall) }

// resume returns the time at which a new run starts.
func (c clocks) resume(wall time.Time) engine.Time {
	passed := engine.Duration(wall.Sub(c.wallTime()))
	return max(c.Engine, min(c.Engine.Add(max(passed, 0)), latestStart))
}

// misleads reports whether a later run would tell the time wrongly from c,
// because the wall clock has been set since.
func (c clocks) misleads(now clocks) bool {
	expected := c.wallTime().Add(time.Duration(now.Engine.Sub(c.Engine)))
	return now.Wall < c.Wall || now.wallTime().Sub(expected).Abs() >= jumpSize
}
