package traffic

import (
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// explainer has, by shape, the merged denials that single ones were merged into, oldest first.
type explainer map[string][]mergedDenial

type mergedDenial struct {
	row
	// why is made when it is first needed, and then shared.
	why *admin.Why
}

// findFor takes rows in the order of their times, all of which the filter keeps.
func (x explainer) findFor(ctx context.Context, view *archive.View, rows []row, f *filter) error {
	times := map[string][]int64{}
	for i := range rows {
		if r := &rows[i]; isDenialShape(r.shape) && !r.isMerged {
			times[r.shape] = append(times[r.shape], r.at)
		}
	}
	if len(times) == 0 {
		return nil
	}
	s := scan{view: view, span: span{rows[0].at, rows[len(rows)-1].at}, mayMatch: f.mayMatch}
	s.wants = func(_ archive.Kind, shape string) bool { return times[shape] != nil }
	s.start(archive.Surplus, archive.Denials)
	return s.each(ctx, func(r *row) bool {
		own := times[r.shape]
		if i, _ := slices.BinarySearch(own, r.at); i < len(own) && own[i] <= r.last {
			x[r.shape] = append(x[r.shape], mergedDenial{row: r.clone()})
		}
		return true
	})
}

// explain is nil for a row that is no denial, or whose evidence has given way.
func (x explainer) explain(r *row, attrs engine.Attrs) *admin.Why {
	if r.isMerged {
		return r.why(attrs)
	}
	merged := x[r.shape]
	for i := range slices.Backward(merged) {
		if m := &merged[i]; m.at <= r.at && r.at <= m.last && m.hadRoom() == r.hadRoom() {
			if m.why == nil {
				m.why = m.row.why(attrs)
			}
			return m.why
		}
	}
	return nil
}

func (r *row) why(attrs engine.Attrs) *admin.Why {
	verdicts := r.evidence.Verdicts(attrs)
	revisions := unpackRevisions(r.revisions, verdicts)
	revisions.Explain(verdicts, timeAt(r.at))
	return &admin.Why{Time: timeAt(r.at), Revision: revisions.Number, Limits: verdicts}
}
