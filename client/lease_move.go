package client

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/engine"
)

// Abandon is Close for slots that another process will [Adopt]: it stops renewing them, and releases nothing.
func (l *Lease) Abandon() { l.closing.Do(l.stopRenewing) }

// Adopt is [Hold] for slots that req has been given already, under its decision's id.
func Adopt(ctx context.Context, limiter engine.Limiter, req engine.Request, id string, options HoldOptions) *Lease {
	req.Lease = cmp.Or(req.Lease, ShortLease)
	return keepAlive(ctx, limiter, req, &engine.Decision{ID: id, Lease: req.Lease}, options)
}
