package wire

import (
	"context"

	"github.com/sluice/sluice/engine"
)

// EndWaitWith returns a context for a take. If the request is in line when stop ends,
// it ends too, with [engine.ErrWaitStopped] as its cause. Call done after the take.
func EndWaitWith(ctx, stop context.Context, req *engine.Request) (_ context.Context, done func()) {
	if !req.MayWait() {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	tell := req.OnWait
	req.OnWait = func(w engine.Waiting) {
		forget := context.AfterFunc(stop, func() { cancel(engine.ErrWaitStopped) })
		context.AfterFunc(ctx, func() { forget() })
		if tell != nil {
			tell(w)
		}
	}
	return ctx, func() { cancel(nil) }
}
