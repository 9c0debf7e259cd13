package engine

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/engine/stats"
)

// usualNearCap is the share at which a key is near its cap, if its limit has no warn_at.
const usualNearCap Percent = 80

// Fullness counts the keys that are near their own cap, for each limit that has
// caps. Decisions keep no such count: it visits every key, one shard at a time.
func (e Host) Fullness(ctx context.Context) ([]stats.Fullness, error) {
	var all []stats.Fullness
	for _, l := range e.Limits() {
		m, err := e.meter(l.Name)
		if err != nil || m.spec.uncapped {
			continue
		}
		f, near := stats.Fullness{Limit: l.Name}, cmp.Or(l.WarnAt, usualNearCap)
		m.scan(func(k *keyState) { k.countIn(&f, near) })
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

func (k *keyState) countIn(f *stats.Fullness, near Percent) {
	f.Keys++
	if !k.hasUsed(near) {
		return
	}
	f.Near++
	if k.used >= k.size {
		f.Full++
	}
}
