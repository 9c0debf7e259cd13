package attach

import (
	"context"
	"io"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/stats"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/wire"
)

// through makes a call that a pause has to wait for.
func through[In, Out any](ctx context.Context, g *gate, call func(servedLimiter, context.Context, In) (Out, error), in In) (none Out, err error) {
	t, err := g.enter(ctx)
	if err != nil {
		return none, err
	}
	defer t.leave()
	return call(t.servedLimiter, ctx, in)
}

// read makes a call that changes nothing, and may take long. A pause cuts it short, and it is made again.
func (g *gate) read(ctx context.Context, call func(context.Context, *target) error) error {
	for {
		t, err := g.enter(ctx)
		if err != nil {
			return err
		}
		untilPause, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(t.paused, cancel)
		err = call(untilPause, t)
		wasCut := !stop()
		cancel()
		t.leave()
		if err == nil || !wasCut || ctx.Err() != nil {
			return err
		}
	}
}

func (g *gate) forward(ctx context.Context, call *wire.Call) error {
	if call.Needs == access.Read {
		return g.read(ctx, func(ctx context.Context, t *target) error { return call.Run(ctx, t) })
	}
	run := func(to servedLimiter, ctx context.Context, call *wire.Call) (any, error) {
		return nil, call.Run(ctx, to)
	}
	_, err := through(ctx, g, run, call)
	return err
}

// The frequent calls go past the forwarder, which would allocate for each.

func (g *gate) Batch(ctx context.Context, reqs []engine.Request) ([]engine.Result, error) {
	return through(ctx, g, servedLimiter.Batch, reqs)
}

func (g *gate) TakeJoint(ctx context.Context, j engine.Joint) ([]engine.Decision, error) {
	return through(ctx, g, servedLimiter.TakeJoint, j)
}

func (g *gate) Plan(ctx context.Context, req engine.Request) ([]engine.Step, error) {
	return through(ctx, g, servedLimiter.Plan, req)
}

func (g *gate) Settle(ctx context.Context, s engine.Settlement) (engine.Recorded, error) {
	return through(ctx, g, servedLimiter.Settle, s)
}

// Backup holds up a pause only until its first bytes, since by then it has made its copy.
func (g *gate) Backup(ctx context.Context, w io.Writer) error {
	t, err := g.enter(ctx)
	if err != nil {
		return err
	}
	leave := sync.OnceFunc(t.leave)
	defer leave()
	return t.Backup(ctx, watchedWriter{w, leave})
}

type watchedWriter struct {
	io.Writer
	onWrite func()
}

func (w watchedWriter) Write(p []byte) (int, error) {
	w.onWrite()
	return w.Writer.Write(p)
}

// StopWaiting answers the requests that wait for room.
func (g *gate) StopWaiting() {
	t, _ := g.enter(context.Background()) // which never ends
	defer t.leave()
	t.StopWaiting()
}

// Reload reads the policies file at once, unless that is now another process's job.
func (g *gate) Reload(ctx context.Context) error {
	t, err := g.enter(ctx)
	if err != nil {
		return err
	}
	defer t.leave()
	if t.node == nil {
		return nil
	}
	return t.node.Reload(ctx)
}

// Fullness is as [node.Node.Fullness], and empty once another process has the keys.
func (g *gate) Fullness(ctx context.Context) (counts []stats.Fullness, err error) {
	err = g.read(ctx, func(ctx context.Context, t *target) (err error) {
		if t.node != nil {
			counts, err = t.node.Fullness(ctx)
		}
		return err
	})
	return counts, err
}

// Condition is as [node.Node.Condition]. It never waits, and has no news while this process has no node.
func (g *gate) Condition(afterChange int64) node.Condition {
	t := g.current.Load()
	if t.node == nil || !t.calls.TryRLock() {
		return node.Condition{LastChange: afterChange}
	}
	defer t.leave()
	return t.node.Condition(afterChange)
}
