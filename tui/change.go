package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A change is one call that changes the limiter.
type change func(ctx context.Context, service admin.Service) (admin.Change, error)

func changeBy[In any](call func(admin.Service, context.Context, In) (admin.Change, error), in In) change {
	return func(ctx context.Context, s admin.Service) (admin.Change, error) { return call(s, ctx, in) }
}

// send makes the change, announces it if it worked, and hands the outcome to done.
func (c change) send(f frame, done func(error)) {
	f.start(func(ctx context.Context, service admin.Service) func() {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		made, err := c(ctx, service)
		return func() {
			done(err)
			if err == nil {
				announce(f, made)
			}
			f.refresh()
		}
	})
}

func announce(f frame, made admin.Change) {
	text := made.Summary
	if made.ID != 0 && slices.Contains([]admin.ChangeKind{admin.ChangeEdit, admin.ChangeOverride, admin.ChangeTrial}, made.Kind) {
		text += " · u undoes it"
	}
	switch {
	case made.ID == 0:
		f.say(draw.Warn, strings.TrimSpace("Nothing was changed. "+text))
	case len(made.Warnings) > 0:
		f.say(draw.Warn, "✓ "+text+"\n"+strings.Join(made.Warnings, "\n"))
	default:
		f.say(draw.Good, "✓ "+text)
	}
}

func failureText(err error) string {
	if admin.MayHaveApplied(err) {
		return err.Error() + "\nThe change may still have been made: see " + numbered(historyTab) + "."
	}
	return "Not applied: " + err.Error()
}

// ask makes a change once the user has said yes to the question.
func (c change) ask(f frame, q question) {
	q.yes = func() {
		c.send(f, func(err error) {
			if err != nil {
				f.say(draw.Bad, failureText(err))
			}
		})
	}
	f.prompt(&q)
}

func (f frame) author(reason string) admin.Author { return admin.Author{By: f.By, Reason: reason} }
