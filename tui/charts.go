package tui

import (
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A measure is what one chart shows of the traffic.
type measure struct {
	title string
	tone  draw.Tone
	count func(admin.Tally) int64
}

var (
	allowedCalls = measure{"allowed", draw.Good, func(t admin.Tally) int64 { return t.Allowed }}
	deniedCalls  = measure{"denied", draw.Bad, func(t admin.Tally) int64 { return t.Denied }}
	shadowCalls  = measure{"would deny", draw.Special, func(t admin.Tally) int64 { return t.Denied + t.Shadow }}
)

// chartColumns is the room for bars in each of the two charts.
func chartColumns(width int) int { return max(width/2-4, 1) }

// drawCharts draws the allowed and the denied rate side by side. Each has its
// own scale, or a trickle of denials would vanish beside a torrent.
func (b *lookBack) drawCharts(f frame, height int) []draw.Line {
	if height == 0 {
		return nil
	}
	refused := deniedCalls
	if l, _ := f.limit(b.series.answered.Limit); l.Shadow {
		refused = shadowCalls
	}
	bars := b.bars(f)
	return draw.Beside(b.drawChart(f, allowedCalls, bars, draw.Share(f.width, 2, 0), height), b.drawChart(f, refused, bars, draw.Share(f.width, 2, 1), height))
}

// A bar is a point of the series, and what is drawn with it.
type bar struct {
	admin.Point
	stretch
	// passed is how much of its time is not still to come.
	passed           time.Duration
	gap, underCursor bool
	mark             *markKind
}

func (b *lookBack) bars(f frame) []bar {
	if b.series.err != nil && !b.series.has() && f.outage == "" {
		return nil // those of another range would mislead
	}
	s := b.series.answer
	bars := make([]bar, len(s.Points))
	for i, point := range s.Points {
		at := b.bar(i)
		passed := min(at.length(), s.Now.Sub(at.since))
		// The moment that a restart takes has its mark, and is not worth a gap.
		gap := point.Missing != "" && time.Duration(point.Recorded) < passed*49/50
		unserved := slices.ContainsFunc(f.outages, func(o stretch) bool { return o.since.Before(at.until) && at.since.Before(o.until) })
		bars[i] = bar{Point: point, stretch: at, passed: passed, gap: gap || unserved, underCursor: at.holds(b.cursor)}
		if marks := b.marksIn(at); marks != nil {
			bars[i].mark = &marks[0].markKind
		}
	}
	return bars
}

func (br bar) rate(m measure) float64 {
	// From memory, the last bar has whole seconds, which can be more than have passed in it.
	return float64(m.count(br.Tally)) / max(br.passed, time.Duration(br.Recorded), time.Second).Seconds()
}

// barAt spreads the bars over the columns.
func barAt(column, columns int, bars []bar) bar { return bars[column*len(bars)/columns] }

func (b *lookBack) drawChart(f frame, m measure, bars []bar, width, height int) []draw.Line {
	box := draw.Box{Title: b.chartTitle(f, m, bars)}
	if len(bars) == 0 {
		why := "Loading…"
		if b.series.err != nil {
			why = b.series.err.Error()
		}
		return emptyBox(box, width, height, "", why)
	}
	columns := make([]draw.PlotColumn, max(width-4, 1))
	for i := range columns {
		br := barAt(i, len(columns), bars)
		columns[i] = draw.PlotColumn{Value: br.rate(m), Gap: br.gap, Cursor: br.underCursor}
		if br.mark != nil && startsBar(i, len(columns), bars) {
			columns[i].Rule = br.mark.tone
		}
	}
	peak, top := scaleOf(m, bars)
	if peak > 0 {
		box.Aside = draw.Muted.Text("peak " + rateText(peak))
	}
	if limit := b.series.answered.Limit; limit != "" {
		name := draw.Accent.Text(limit).Clip(width - box.Title.Width() - 5)
		box.Title = draw.Words(name, box.Title)
	}
	lines := box.Around(draw.Indent(draw.Plot(columns, top, height-2, m.tone), 1), width, height)
	return draw.Over(lines, []draw.Line{timeAxis(bars, len(columns), b.series.answer.Now)}, 2, height-1)
}

// scaleOf returns the highest rate, and the one at the top of the chart. In a long range, a
// bar that is not finished may rest on a few seconds, which must not flatten all the others.
func scaleOf(m measure, bars []bar) (peak, top float64) {
	var finished float64
	for _, br := range bars {
		peak = max(peak, br.rate(m))
		if br.passed == br.length() || br.length() < time.Minute {
			finished = max(finished, br.rate(m))
		}
	}
	if finished == 0 {
		return peak, peak
	}
	return peak, min(peak, 2*finished)
}

func startsBar(column, columns int, bars []bar) bool {
	return column == 0 || barAt(column-1, columns, bars).stretch != barAt(column, columns, bars).stretch
}

// chartTitle has the count under the cursor, that of a long range, or else the present rate.
func (b *lookBack) chartTitle(f frame, m measure, bars []bar) draw.Line {
	title := draw.Strong.Text(f.ofThisNode(m.title))
	shown := b.series.answered
	picked, hasCursor := find(bars, func(br bar) bool { return br.underCursor })
	l, isOneLimit := f.limit(shown.Limit)
	switch {
	case hasCursor && picked.gap && picked.Recorded == 0:
		return draw.Words(title, draw.Muted.Text("no record"))
	case hasCursor:
		return draw.Words(title, m.tone.Text(show.Count(m.count(picked.Tally))), draw.Muted.Text("in "+show.Wait(engine.Duration(picked.passed))))
	case time.Duration(shown.Span) > spans[0] || shown.Limit != "" && !isOneLimit:
		var total int64
		for _, br := range bars {
			total += m.count(br.Tally)
		}
		return draw.Words(title, m.tone.Text(show.Count(total)), draw.Muted.Text("in "+shown.Span.String()))
	case f.outage != "":
		return draw.Words(title, draw.Bad.Text(f.outage))
	case isOneLimit:
		return draw.Words(title, m.tone.Text(recentRate(f, m.count(l.Recent))))
	}
	return draw.Words(title, m.tone.Text(show.Count(m.count(lastSecond(f.status)))+"/s"))
}
