package traffic

import (
	"context"
	"time"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// Replayed returns what a replay would read of a policy, if other things happened between its start and its reading.
func (r *Record) Replayed(ctx context.Context, policy string, since time.Time, meanwhile func()) (events []admin.Event, gaps []admin.Gap, err error) {
	c, err := r.recorded(ctx, []string{policy}, span{since.UnixMilli(), r.nowMillis()})
	if err != nil {
		return nil, nil, err
	}
	defer c.view.Close()
	meanwhile()
	err = c.each(ctx, func(e *event) bool {
		events = append(events, e.export(c.began.Add(time.Duration(e.elapsed))))
		return true
	})
	if err == nil {
		gaps, err = r.gaps(ctx, c.view, gapQuery{span: c.span, kinds: []archive.Kind{archive.Calls}})
	}
	return events, gaps, err
}
