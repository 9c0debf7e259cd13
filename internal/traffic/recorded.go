package traffic

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// recorded is the calls of some policies in a range of the record on disk. It can be
// read several times, holds a few blocks in memory at once, and holds up no writer.
type recorded struct {
	view     *archive.View
	span     span
	policies []string
	// began is the date at an uptime of zero.
	began time.Time
}

// recorded must be followed by closing the view.
func (r *Record) recorded(ctx context.Context, policies []string, s span) (*recorded, error) {
	view, err := r.view(ctx, archive.Calls, archive.Minutes)
	if err != nil {
		return nil, err
	}
	return &recorded{view, s, policies, r.clock.Wall().Add(-time.Duration(r.Uptime()))}, nil
}

// since is the time of the oldest call that the range may still have singly, or zero if it has none.
func (c *recorded) since() time.Time {
	keys := c.view.Keys(c.span.first, c.span.last, archive.Calls)
	if len(keys) == 0 {
		return time.Time{}
	}
	return timeAt(max(keys[0].First, c.span.first))
}

// keepNewest shortens the range to the newest blocks that hold about so many
// bytes before compression, of any policy. A call takes 8 to 50.
func (c *recorded) keepNewest(bytes int64) {
	for _, key := range slices.Backward(c.view.Keys(c.span.first, c.span.last, archive.Calls)) {
		bytes -= int64(key.Raw)
		if bytes <= 0 {
			c.span.first = max(c.span.first, key.First)
			return
		}
	}
}

// scan has the calls of the wanted policies. That of a renewal, release or refund is "".
func (c *recorded) scan(policies []string, backwards bool) *scan {
	s := &scan{view: c.view, span: c.span, backwards: backwards}
	s.mayMatch = func(terms termFilter) bool {
		return slices.ContainsFunc(policies, func(p string) bool { return terms.mayHave(policyTerm(p)) })
	}
	s.wants = func(_ archive.Kind, shape string) bool {
		policy, _ := policyOf(shape)
		return slices.Contains(policies, policy)
	}
	s.start(archive.Calls)
	return s
}

// each visits every call in order, denied ones singly, with all renewals,
// releases and refunds, until visit returns false. Events are numbered from 1,
// have no applied limits, and have a negative uptime if they precede this process.
// The event is reused, and a string of it that is kept holds on to its block.
func (c *recorded) each(ctx context.Context, visit func(*event) bool) error {
	var e event
	var seq uint64
	began := engine.Duration(c.began.UnixNano())
	return c.scan(append([]string{""}, c.policies...), false).each(ctx, func(r *row) bool {
		seq++
		e.unpack(r)
		e.seq, e.elapsed = seq, millis(r.at)-began
		return visit(&e)
	})
}
