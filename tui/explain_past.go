package tui

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// pastCalls lists a key's calls from the record on disk, and explains the selected denial as of its time.
type pastCalls struct {
	// open gives it the screen. Otherwise its calls only follow the recent ones.
	open       bool
	onlyDenied bool
	// wanted is how many calls to read. It grows as the selection nears the end.
	wanted int
	record fetch[callsQuery, recordedCalls]
	calls  list[burst]
}

type callsQuery struct {
	until      time.Time
	onlyDenied bool
	count      int
}

// mostPastCalls bounds the list. The cursor reaches those before it.
const mostPastCalls = 5000

func newPastCalls(open bool) pastCalls {
	return pastCalls{open: open, onlyDenied: open, wanted: feedLength, calls: list[burst]{id: burstID}}
}

func (p *pastCalls) load(f frame, s subject) {
	if f.status.Record == nil {
		return
	}
	q := callsQuery{count: feedLength}
	if p.open {
		if p.record.has() && p.record.answer.more && p.calls.at+f.height >= p.calls.total {
			p.wanted = min(2*p.wanted, mostPastCalls)
		}
		q = callsQuery{onlyDenied: p.onlyDenied, count: p.wanted}
		f.past.load(f)
	}
	if p.open && f.past.hasCursor() {
		q.until = f.past.atCursor(f).until
	}
	if q.until != p.record.asked.until || q.onlyDenied != p.record.asked.onlyDenied {
		p.wanted = feedLength
		q.count = feedLength
		p.calls.rewind()
	}
	p.record.want(f, q, forever, func(service admin.Service, ctx context.Context, q callsQuery) (recordedCalls, error) {
		return readRecord(ctx, service, admin.LogQuery{Until: q.until, Policy: s.Policy, Match: s.Attrs, Like: s.like, Denied: q.onlyDenied, Count: q.count})
	}, func() {
		bursts := p.record.answer.bursts
		if s.inPast && p.calls.seeking != nil { // the operator came for this limit's denials
			p.calls.seeking.at = max(slices.IndexFunc(bursts, func(b burst) bool { return b.limit == s.limit }), 0)
		}
		p.calls.showAll(bursts)
	})
}

// toggle goes between the present and the past, which is read anew for each visit.
func (p *pastCalls) toggle(f frame) {
	p.open = !p.open
	p.record.expire()
	p.calls.rewind()
	f.refresh()
}

func (p *pastCalls) bindings(f frame) []binding {
	only := keyOnlyDenied.does(func() {
		p.onlyDenied = !p.onlyDenied
		f.refresh()
	})
	if p.onlyDenied {
		only = only.called("all calls")
	}
	_, height := p.heights(f)
	// Esc leaves the key, and the cursor stays for the view that it came from.
	moveInTime := slices.DeleteFunc(f.past.bindings(f, ""), func(b binding) bool { return b.key == keyBack || b.key == keyOneLimit })
	return slices.Concat([]binding{only}, moveInTime, p.calls.bindings(f, height-2))
}

// heights returns those of the explanation and the list. The charts have the rest.
func (p *pastCalls) heights(f frame) (why, calls int) {
	room := f.height - len(p.drawTime(f))
	calls = max(room*7/20, min(room, 5))
	return room - calls, calls
}

// drawTime has room for the charts only on a tall screen.
func (p *pastCalls) drawTime(f frame) []draw.Line {
	if f.height < 30 {
		return []draw.Line{draw.Cat(draw.Space(1), f.past.drawSpans(f))}
	}
	return f.past.draw(f)
}

func (e *explain) drawPast(f frame) []draw.Line {
	p := &e.past
	why, height := p.heights(f)
	title := "Past calls of"
	if p.record.answered.onlyDenied {
		title = "Past denials of"
	}
	box := draw.Box{Title: draw.Words(draw.Muted.Text(title), e.name().ClipAmong(f.width-5-len(title), nil)), Foot: p.missingNote(f), Focused: true}
	if len(p.calls.items) == 0 {
		return append(p.drawTime(f), emptyBox(box, f.width, why+height, "", p.whyNone(f))...)
	}
	row := e.callRows(f, p.calls.inView(height-2), f.width-2)
	selected, _ := p.calls.selection()
	return slices.Concat(p.drawTime(f), box.Around(p.calls.rows(height-2, row), f.width, height), drawThen(f, selected, why))
}

func (p *pastCalls) whyNone(f frame) string {
	switch {
	case p.record.err != nil:
		return recordFailure(p.record.err)
	case !p.record.has() && f.status.Record != nil:
		return "Searching the record…"
	case !p.record.answered.until.IsZero():
		return "The record has none before " + moment(p.record.answered.until, f.past.now(f)) + "."
	}
	return "This key has made no call in the recorded traffic."
}

// missingNote tells of the newest stretch of the list from which calls are missing.
func (p *pastCalls) missingNote(f frame) draw.Line {
	if p.record.err != nil {
		return draw.Bad.Text(p.record.err.Error())
	}
	for _, g := range slices.Backward(p.record.answer.gaps) {
		bursts := p.record.answer.bursts
		beyondList := p.record.answer.more && len(bursts) > 0 && g.Until.Before(bursts[len(bursts)-1].Time)
		if g.Cause == admin.GapStopped || beyondList || g.Lacks == admin.LacksCalls && p.onlyDenied {
			continue
		}
		what := "calls"
		if g.Lacks == admin.LacksCalls {
			what = "allowed calls"
		}
		return draw.Warn.Text(what + " are missing up to " + moment(g.Until, f.past.now(f)) + ": " + show.GapCauseInBrief(g.Cause))
	}
	return nil
}

// drawThen explains a denial by the usage and numbers that were kept with it.
func drawThen(f frame, b burst, height int) []draw.Line {
	if b.Why == nil || b.Decision == nil {
		return emptyState(f.width, height, "", "Select a denial to see why it was refused.")
	}
	then := newExplain(subject{Request: b.Request()})
	then.call = &sampleCall{Request: b.Request()}
	then.answer = engine.Explanation{Decision: *b.Decision, Limits: b.Why.Limits}
	verdict := []draw.Line{draw.Special.Text("The shadow limit " + b.limit + " would have denied it.")}
	if !b.Decision.Allowed {
		verdict = append([]draw.Line{deniedBy(*b.Decision)}, draw.Plain.Wrap(then.cause(f), f.width-4)...)
	}
	box := draw.Box{Title: draw.Notice.Text(" " + dayText(b.Time, f.past.now(f)) + " " + clock(b.Time) + " "), Aside: draw.Muted.Textf("as it was then, at revision %d", b.Why.Revision)}
	lines := box.Around(draw.Indent(verdict, 1), f.width, len(verdict)+2)
	// Today's trials and bans have no bearing on it.
	f.asOf = b.Why.Time
	f.status.Trials = nil
	f.status.Limits = slices.Clone(f.status.Limits)
	for i := range f.status.Limits {
		f.status.Limits[i].Banned = 0
		f.status.Limits[i].Full = false
	}
	verdicts := slices.Clone(b.Why.Limits)
	if i := slices.IndexFunc(verdicts, func(v engine.Verdict) bool { return v.Limit == b.limit }); i > 0 {
		verdicts[0], verdicts[i] = verdicts[i], verdicts[0]
	}
	for i, v := range verdicts {
		box := then.drawLimit(f, finding{Verdict: v}, f.width, false)
		if i > 0 && len(lines)+len(box) > height {
			return append(lines, draw.Muted.Text(" and "+show.Plural(int64(len(verdicts)-i), "more limit")))
		}
		lines = append(lines, box...)
	}
	return lines
}
