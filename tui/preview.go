package tui

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/nudge"
	"github.com/sluice/sluice/tui/internal/draw"
)

const (
	// typingPause is how long the typing must rest before the engine is run again.
	typingPause = 150 * time.Millisecond
	// quickCalls is how many calls a first answer rests on.
	quickCalls = 50_000
)

// A replay is a question that runs recorded calls through the engine. That can take
// seconds, so it is asked of the newest calls first, and then of all.
type replay[A any] struct {
	// answer stays, as isStale, until the next question has one.
	answer  *A
	isStale bool
	err     error
	// cancel is set while an answer is on its way.
	cancel context.CancelFunc
}

type replayQuestion[A any] func(ctx context.Context, service admin.Service, mostCalls int64) (answer A, isShortened bool, err error)

func (r *replay[A]) ask(f frame, pause time.Duration, mostCalls int64, question replayQuestion[A]) {
	r.cancel = f.start(func(ctx context.Context, service admin.Service) func() {
		if !nudge.Sleep(ctx.Done(), pause) {
			return nil
		}
		answer, isShortened, err := question(ctx, service, mostCalls)
		return func() {
			*r = replay[A]{answer: &answer, err: err}
			if err != nil {
				r.answer = nil
			} else if isShortened && mostCalls != 0 {
				r.ask(f, pause, 0, question)
			}
		}
	})
}

func (r *replay[A]) stop() {
	if r.cancel != nil {
		r.cancel()
	}
	*r = replay[A]{answer: r.answer, isStale: true}
}

// A preview shows what the edit in a form would have done to recorded traffic
// or, while there is none, what cap the limit would have needed.
type preview struct {
	edit       *admin.Edit
	effect     replay[admin.Preview]
	suggestion replay[admin.Suggestion]
}

func (p *preview) suggest(f frame, limit string) {
	p.suggestion.ask(f, 0, quickCalls, func(ctx context.Context, service admin.Service, mostCalls int64) (admin.Suggestion, bool, error) {
		s, err := service.Suggest(ctx, admin.SuggestQuery{Limit: limit, MostCalls: mostCalls})
		return s, s.Shortened, err
	})
}

// show previews another edit, or none.
func (p *preview) show(f frame, edit *admin.Edit) {
	if edit != nil && p.edit != nil && edit.Limit == p.edit.Limit && edit.For == p.edit.For && slices.Equal(edit.Fields, p.edit.Fields) {
		return
	}
	p.edit = edit
	p.effect.stop()
	if edit == nil {
		p.effect.answer = nil
		return
	}
	if p.suggestion.answer != nil {
		p.suggestion.stop() // the edit's replay needs the processor more
	}
	p.effect.ask(f, typingPause, quickCalls, func(ctx context.Context, service admin.Service, mostCalls int64) (admin.Preview, bool, error) {
		asked := *edit
		asked.PreviewCalls = mostCalls
		result, err := service.Preview(ctx, asked)
		return result, result.Shortened, err
	})
}

func (p *preview) close() {
	p.effect.stop()
	p.suggestion.stop()
}

func (p *preview) draw(f frame, width, height int) []draw.Line {
	title := draw.Accent.Text(f.ofThisNode("Preview"))
	switch r := p.effect.answer; {
	case p.edit == nil:
		return p.drawSuggestion(title, width, height)
	case p.effect.err != nil:
		return append([]draw.Line{title}, draw.Bad.Wrap(p.effect.err.Error(), width)...)
	case r == nil || p.effect.isStale:
		// What was there stays faintly, so that nothing jumps at each key.
		last := p.drawSuggestion(title, width, height)
		if r != nil {
			last = drawPreview(title, *r, false, width, height)
		}
		return append([]draw.Line{draw.Words(title, draw.Muted.Text("replaying…"))}, draw.Fade(last[1:], draw.Faint)...)
	default:
		return drawPreview(title, *r, p.effect.cancel != nil, width, height)
	}
}

func (p *preview) drawSuggestion(title draw.Line, width, height int) []draw.Line {
	s := p.suggestion.answer
	if s == nil || len(s.Tiers) == 0 {
		return append([]draw.Line{title}, draw.Muted.Wrap("Type a new value to see what it would have done to the last day's traffic, and to whom.", width)...)
	}
	head := append(basisLines(draw.Accent.Text("Demand"), s.Basis, p.suggestion.cancel != nil, width), draw.Muted.Text("Type a new value to preview it."))
	// The chart is the point here, so the last warnings give way to it.
	notes := warningLines(s.Warnings, width)
	for kept := len(s.Warnings) - 1; kept >= 0 && len(head)+leastSpread+len(notes) > height; kept-- {
		notes = append(warningLines(s.Warnings[:kept], width), draw.Warn.Textf("! %d more in 'sluice suggest'", len(s.Warnings)-kept))
	}
	return stackPreview(head, &s.Demand, notes, width, height, func(rows int) []draw.Line { return peakKeys(s.Tiers[0], width, rows) })
}
