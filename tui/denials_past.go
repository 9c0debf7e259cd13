package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A pastQuery asks for the denials under the cursor, of one limit's policy or of all.
type pastQuery struct {
	stretch
	limit string
}

type pastDenials struct {
	ranking admin.DenialRanking
	recordedCalls
}

func readPastDenials(service admin.Service, ctx context.Context, q pastQuery) (pastDenials, error) { //nolint:revive // the order of a method expression
	ranking, err := service.Denials(ctx, admin.DenialQuery{Since: q.since, Until: q.until, Count: engine.DefaultPage})
	if err != nil {
		return pastDenials{}, err
	}
	policy, _, _ := strings.Cut(q.limit, ".")
	calls, err := readRecord(ctx, service, admin.LogQuery{Since: q.since, Until: q.until, Policy: policy, Denied: true, Alerts: true, Count: feedLength})
	return pastDenials{ranking, calls}, err
}

func (d *denials) loadPast(f frame) query {
	q := pastQuery{f.past.atCursor(f), f.past.limit}
	d.past.want(f, q, f.past.freshness(f, q.until), readPastDenials, func() {
		if f.past.hasCursor() {
			d.showPast(f)
		}
	})
	if d.past.has() {
		d.showPast(f) // the filter may have changed
	}
	return all()
}

func (d *denials) showPast(f frame) {
	d.banned = nil
	d.show(f, d.past.answered.stretch, d.past.answer.ranking, d.past.answer.bursts)
}

func (d *denials) isPast() bool { return d.shown != stretch{} }

// titlePast dates the boxes, and says what they leave out.
func (d *denials) titlePast(f frame, ranking, feed *draw.Box) {
	counted := d.shown
	if whole := min(counted.length(), f.past.now(f).Sub(counted.since)); time.Duration(d.ranking.Covers) < whole-5*time.Second {
		ranking.Aside = draw.Warn.Text("only its last " + countdown(d.ranking.Covers))
	}
	ranking.Title = draw.Words(draw.Strong.Text("Who was denied"), draw.Warn.Text(stretchText(counted, f.past.now(f))))
	if loss := d.loss(); loss != "" && len(d.ranks.items) > 0 {
		ranking.Foot = draw.Facts(ranking.Foot, draw.Warn.Text("some are missing: "+loss))
	}
	feed.Title = draw.Strong.Text("As they came")
	feed.Aside = nil
	if d.past.answer.more {
		feed.Aside = draw.Facts(draw.Muted.Text("the newest only"), hint("T", "narrows the time"))
	}
}

// loss says why some denials of the time shown are not on record, if that is so.
func (d *denials) loss() string {
	gap, _ := find(slices.Concat(d.ranking.Gaps, d.past.answer.gaps), func(g admin.Gap) bool { return g.Lacks != admin.LacksCalls })
	return show.GapCauseInBrief(gap.Cause)
}
