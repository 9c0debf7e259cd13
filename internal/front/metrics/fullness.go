package metrics

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/sluice/sluice/engine/stats"
)

// A count of a million keys is kept for 30 seconds, so that counting takes the
// same small share of the time however many keys and scrapes there are.
const keepPerKey = 30 * time.Microsecond

type fullnessCache struct {
	count func(context.Context) ([]stats.Fullness, error)
	now   func() time.Time

	mu     sync.Mutex
	limits []stats.Fullness
	until  time.Time
}

func (c *fullnessCache) get(ctx context.Context) []stats.Fullness {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.now().Before(c.until) {
		return c.limits
	}
	limits, err := c.count(ctx)
	if err != nil {
		return c.limits // the collection was cancelled
	}
	c.limits = limits
	c.until = c.now()
	for _, l := range limits {
		c.until = c.until.Add(time.Duration(l.Keys) * keepPerKey)
	}
	return limits
}

// ObserveFullness starts reporting how many keys are near their cap.
func (m *Metrics) ObserveFullness(count func(context.Context) ([]stats.Fullness, error)) error {
	in := instruments{meter: m.meter}
	near := in.gauge("sluice.keys.near_cap", "{key}", "Keys that have used their limit's warn_at, or 80% of their cap if it has none.")
	full := in.gauge("sluice.keys.at_cap", "{key}", "Keys that have used all of their cap.")
	cache := &fullnessCache{count: count, now: m.now}
	return in.reportBy(func(ctx context.Context, o metric.Observer) {
		for _, l := range cache.get(ctx) {
			limit := metric.WithAttributes(attribute.String("limit", l.Limit))
			o.ObserveInt64(near, l.Near, limit)
			o.ObserveInt64(full, l.Full, limit)
		}
	})
}
