package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/engine"
)

// The build host starts more clones than it has slots. They wait in line, as behind the git proxy.
const mostBuildsWaiting = 12

var jobs = []string{"tests", "lint", "release", "e2e", "docs", "coverage"}

// buildHost has the builds that are yet to be answered.
type buildHost struct {
	chances
	builds  []build
	started int
}

// A build is a call that may wait, and so needs a goroutine.
type build struct {
	lasts    time.Duration
	answered chan engine.Result
}

// builders starts builds, and sets those to work that have got their slots.
func (c *Callers) builders(ctx context.Context) (errs []error) {
	for range c.opening(9) + c.buildHost.calls(0.3*c.wave(3*time.Minute, 0.6)) {
		if len(c.buildHost.builds) < mostBuildsWaiting {
			c.startBuild(ctx)
		}
	}
	waiting := c.buildHost.builds[:0]
	for _, b := range c.buildHost.builds {
		select {
		case result := <-b.answered:
			errs = append(errs, result.Err)
			if result.Decision.Lease > 0 {
				c.running = append(c.running, work{id: result.Decision.ID, until: c.now + b.lasts})
			}
		default:
			waiting = append(waiting, b)
		}
	}
	c.buildHost.builds = waiting
	return errs
}

// startBuild returns once the build has its answer, or its place in line.
func (c *Callers) startBuild(ctx context.Context) {
	c.buildHost.started++
	req := request("clone", 1, "client", BuildHost)
	req.Note = fmt.Sprintf("%s #%d", c.buildHost.pick(jobs), 4800+c.buildHost.started)
	req.LimitsWait = true
	placed, done := context.WithCancel(ctx)
	req.OnWait = func(engine.Waiting) { done() }
	b := build{c.buildHost.between(4*time.Second, 10*time.Second), make(chan engine.Result, 1)}
	go func() {
		defer done()
		d, err := c.limiter.Take(ctx, req)
		b.answered <- engine.Result{Decision: d, Err: err}
	}()
	<-placed.Done()
	c.buildHost.builds = append(c.buildHost.builds, b)
}
