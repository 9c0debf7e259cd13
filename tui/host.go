package tui

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/sluice/sluice/tui/internal/draw"
)

// host is what screens and dialogs can ask of the root. Each call takes effect
// at once, so keys that are typed ahead go where the user means them to.
type host interface {
	// open drills down to a screen, and Esc comes back.
	open(s screen)
	prompt(d dialog)
	// dismiss closes d if it is still open, and reports whether it was.
	dismiss(d dialog) bool
	// refresh loads the screen again, even while paused.
	refresh()
	// start runs a job. Once it is cancelled, it does not finish.
	start(j job) context.CancelFunc
	say(tone draw.Tone, text string)
	copy(text string)
}

func (m *model) open(s screen) { m.show(m.tab, append(m.drilled, s)) }

func (m *model) prompt(d dialog) { m.dialog = d }

func (m *model) dismiss(d dialog) bool {
	if m.dialog != d {
		return false
	}
	m.dialog = nil
	return true
}

func (m *model) start(j job) context.CancelFunc {
	ctx, cancel := context.WithCancel(m.ctx)
	m.commands = append(m.commands, func() tea.Msg {
		finish := j(ctx, m.service)
		return finished(func() {
			defer cancel()
			if ctx.Err() == nil {
				finish()
			}
		})
	})
	return cancel
}

func (m *model) say(tone draw.Tone, text string) {
	t := &toast{tone, text}
	m.toast = t
	if tone == draw.Bad {
		return // a failure stays until the next key
	}
	m.commands = append(m.commands, tea.Tick(4*time.Second, func(time.Time) tea.Msg {
		return finished(func() {
			if m.toast == t {
				m.toast = nil
			}
		})
	}))
}

func (m *model) copy(text string) {
	m.commands = append(m.commands, tea.SetClipboard(text))
	m.say(draw.Plain, "Copied "+draw.Plain.Text(text).Clip(m.width-12).String())
}

// A toast is a message that goes away by itself.
type toast struct {
	tone draw.Tone
	text string
}
