package engine

import (
	"cmp"
	"context"
)

// usualNearCap is the share at which a key is near its cap, if its limit has no warn_at.
const usualNearCap Percent = 80

// Fullness counts a limit's live keys. Near includes Full.
type Fullness struct {
	Limit            string
	Keys, Near, Full int64
}

// Fullness counts the keys that are near their own cap, for each limit that has
// caps. Decisions keep no such count: it visits every key, one shard at a time.
func (e Host) Fullness(ctx context.Context) ([]Fullness, error) {
	var all []Fullness
	for _, l := range e.Limits() {
		m, err := e.meter(l.Name)
		if err != nil || m.spec.uncapped {
			continue
		}
		f, near := Fullness{Limit: l.Name}, cmp.Or(l.WarnAt, usualNearCap)
		m.scan(func(k *keyState) { f.count(k, near) })
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

func (f *Fullness) count(k *keyState, near Percent) {
	f.Keys++
	if !k.hasUsed(near) {
		return
	}
	f.Near++
	if k.used >= k.size {
		f.Full++
	}
}
