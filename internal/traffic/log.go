package traffic

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

const (
	// pageWork ends a page after about half a second of searching, and
	// pageBytes one of large events.
	pageWork  = 128 << 20
	pageBytes = 4 << 20
	// These are about what an event, and its explanation, take as JSON.
	eventBytes = 150
	whyBytes   = 600
)

// cursor is where a page ends: after some of the rows of one millisecond.
type cursor struct{ at, rows int64 }

func (c cursor) String() string { return fmt.Sprintf("%d.%d", c.at, c.rows) }

func parseCursor(text string) (c cursor, err error) {
	if _, err := fmt.Sscanf(text, "%d.%d", &c.at, &c.rows); err != nil || c.String() != text || c.at < 0 || c.rows < 0 {
		return c, engine.Errorf(engine.ErrInvalid, "after is %.40q, which is not the next of any page", text)
	}
	return c, nil
}

// Log returns one page of past calls. The limits tell which networks are keys.
func (r *Record) Log(ctx context.Context, q admin.LogQuery, limits []engine.Limit) (page admin.LogPage, err error) {
	l, err := r.newLogReader(q, limits)
	if err != nil {
		return page, err
	}
	view, done, err := r.ask(ctx, archive.Calls, archive.Surplus, archive.Denials, archive.Minutes)
	if err != nil {
		return page, err
	}
	defer done()
	l.start(view)
	page.Until = timeAt(l.asked.last + 1)
	page.Next, err = l.readPage(ctx)
	if err == nil {
		page.Events, err = l.events(ctx)
	}
	if err == nil {
		page.Gaps, err = r.gaps(ctx, view, gapQuery{span: l.covered(page.Next), kinds: l.kinds(), hasOwnStart: !q.Since.IsZero()})
	}
	return page, err
}

// logReader finds the rows of one page.
type logReader struct {
	admin.LogQuery
	filter *filter
	// asked is the query's range, and from where the page starts in that.
	asked span
	from  cursor
	scan  scan
	// singles are the blocks that have each call, in the order of their starts. Each has the latest end so far.
	singles []archive.Key
	decoded event

	rows []row
	// places has those of the merged denials in rows.
	places map[uint64]int
	bytes  int
	end    cursor
}

func (r *Record) newLogReader(q admin.LogQuery, limits []engine.Limit) (l *logReader, err error) {
	l = &logReader{LogQuery: q, places: map[uint64]int{}}
	l.Count, err = engine.PageSize(0, q.Count)
	if err == nil {
		l.filter, err = newFilter(admin.EventQuery{Policy: q.Policy, Match: q.Match, Like: q.Like, Denied: q.Denied, Alerts: q.Alerts}, limits)
	}
	if err == nil {
		l.asked, err = r.spanOf(q.Since, q.Until)
	}
	if q.Newest {
		l.from.at = l.asked.last
	}
	if err == nil && q.After != "" {
		l.from, err = parseCursor(q.After)
	}
	return l, err
}

func (l *logReader) kinds() []archive.Kind {
	if l.Denied && !l.Alerts && !l.Each {
		return []archive.Kind{archive.Surplus, archive.Denials}
	}
	return []archive.Kind{archive.Calls, archive.Surplus, archive.Denials}
}

func (l *logReader) start(view *archive.View) {
	l.scan = scan{view: view, span: l.asked, backwards: l.Newest, mayMatch: l.mayMatch, wants: l.wants}
	if l.Newest {
		l.scan.last = min(l.asked.last, l.from.at)
	} else {
		l.scan.first = max(l.asked.first, l.from.at)
	}
	l.scan.start(l.kinds()...)
	if l.Each {
		l.singles = view.Keys(0, l.asked.last, archive.Calls)
		for i := 1; i < len(l.singles); i++ {
			l.singles[i].Last = max(l.singles[i].Last, l.singles[i-1].Last)
		}
	}
}

// hasSingly reports whether a merged denial's calls are also there one by one.
func (l *logReader) hasSingly(r *row) bool {
	if !r.isMerged {
		return false
	}
	after := sort.Search(len(l.singles), func(i int) bool { return l.singles[i].First > r.last })
	return after > 0 && l.singles[after-1].Last >= r.at
}

func (l *logReader) wantsFollowUps() bool { return l.Each && !l.Denied && !l.Alerts }

func (l *logReader) mayMatch(terms termFilter) bool {
	return l.filter.mayMatch(terms) || l.wantsFollowUps() && terms.mayHave(policyTerm(""))
}

func (l *logReader) wants(kind archive.Kind, shape string) bool {
	if kind == archive.Calls && isDenialShape(shape) && !l.Each {
		return false
	}
	l.decoded.readShape(shape)
	return l.filter.keeps(&l.decoded) || l.decoded.isFollowUp() && l.wantsFollowUps()
}

// readPage returns the page's Next.
func (l *logReader) readPage(ctx context.Context) (next string, err error) {
	l.end = l.from
	seen := cursor{at: -1}
	for {
		r, at, ok, err := l.scan.next(ctx)
		if !ok || err != nil {
			return "", err
		}
		isFurther := l.scan.compare(at, l.end.at) > 0
		if r == nil && isFurther && l.scan.work > pageWork {
			l.end = cursor{at: at}
			return l.end.String(), nil
		}
		if r == nil || l.Each && l.hasSingly(r) {
			continue
		}
		if at != seen.at {
			seen = cursor{at: at}
		}
		seen.rows++
		if l.scan.compare(at, l.from.at) < 0 || at == l.from.at && seen.rows <= l.from.rows {
			continue
		}
		if !l.keep(r) {
			return l.end.String(), nil
		}
		l.end = seen
	}
}

// keep is false if the page is full. Like denials that lie in different blocks have yet to be merged.
func (l *logReader) keep(r *row) bool {
	if place, known := l.places[r.likeness()]; known && r.isMerged {
		like := &l.rows[place]
		if l.Newest {
			later := *like
			*like = r.clone()
			r = &later
		}
		like.absorb(r)
		return true
	}
	if len(l.rows) == l.Count || l.bytes > pageBytes {
		return false
	}
	own := r.clone()
	if own.isMerged {
		l.places[own.likeness()] = len(l.rows)
	}
	l.rows = append(l.rows, own)
	l.bytes += eventBytes + len(r.shape) + len(r.id) + len(r.rest)
	if isDenialShape(r.shape) {
		l.bytes += max(4*len(r.evidence.Terms), whyBytes) + len(r.shape)
	}
	return true
}

// covered is the part of the range that the page stands for.
func (l *logReader) covered(next string) span {
	s := l.scan.span
	if next != "" && l.Newest {
		s.first = max(s.first, l.end.at)
	} else if next != "" {
		s.last = min(s.last, l.end.at)
	}
	return s
}

// compare leaves single calls in the order of the scan, which keeps each node's together.
func (l *logReader) compare(a, b row) int {
	if l.Each || a.at != b.at {
		return byTime(a, b)
	}
	return cmp.Compare(a.nth, b.nth)
}

func (l *logReader) events(ctx context.Context) ([]admin.Event, error) {
	if l.Newest {
		slices.Reverse(l.rows)
		slices.SortStableFunc(l.rows, l.compare) // a merged denial has moved to the place of its first call
	}
	whys := explainer{}
	if l.Each {
		if err := whys.findFor(ctx, l.scan.view, l.rows, l.filter); err != nil {
			return nil, err
		}
	}
	events := []admin.Event{}
	for i := range l.rows {
		r := &l.rows[i]
		l.decoded.unpack(r)
		e := l.decoded.export(timeAt(r.at))
		if r.repeats > 0 {
			e.Repeats, e.Last = r.repeats, timeAt(r.last)
		}
		e.Why = whys.explain(r, e.Attrs)
		events = append(events, e)
	}
	return events, nil
}
