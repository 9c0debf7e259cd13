package tui

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/show/when"
	"github.com/sluice/sluice/tui/internal/draw"
)

// bindings are the keys that move through time. The limit is the selected one, if any.
func (b *lookBack) bindings(f frame, limit string) []binding {
	bindings := []binding{
		keyCursor.takes(func(press string) { b.move(f, direction(press), 1) }),
		keyLeap.takes(func(press string) { b.move(f, direction(press), max(int(b.span/b.step(f))/6, 1)) }),
		keyGoTo.does(func() { b.askForTime(f) }),
		keySpan.takes(func(press string) {
			b.span = spans[cycle(slices.Index(spans, b.span), len(spans), press)]
			b.until = time.Time{}
			f.refresh()
		}),
	}
	chart := func(limit string) func() {
		return func() {
			b.limit = limit
			f.refresh()
		}
	}
	switch {
	case limit != "" && limit != b.limit:
		bindings = append(bindings, keyOneLimit.does(chart(limit)))
	case b.limit != "":
		bindings = append(bindings, keyOneLimit.does(chart("")).called("all limits"))
	}
	switch {
	case b.hasCursor():
		bindings = append(bindings, keyBack.does(func() { b.moveTo(f, time.Time{}) }).called("now"))
	case b.limit != "":
		bindings = append(bindings, keyBack.does(chart("")).called("all limits"))
	}
	return bindings
}

// move takes the cursor some bars back or on. It stops at a mark, and past the newest bar is the present.
func (b *lookBack) move(f frame, direction, bars int) {
	now := b.now(f)
	for range bars {
		switch at := b.atCursor(f); {
		case !b.hasCursor() && direction < 0:
			b.cursor = now
		case !b.hasCursor() || direction > 0 && at.until.After(now):
			b.cursor = time.Time{}
		default:
			// From the middle of a bar, a shorter range shows all of it.
			middle := at.since.Add(at.length()/2 + time.Duration(direction)*at.length())
			b.cursor = slices.MinFunc([]time.Time{middle, now}, time.Time.Compare)
		}
		if !b.hasCursor() || len(b.marksIn(b.atCursor(f))) > 0 {
			break
		}
	}
	f.refresh()
}

func (b *lookBack) moveTo(f frame, t time.Time) {
	b.cursor = t
	f.refresh()
}

// askForTime takes the cursor to a time that is typed in.
func (b *lookBack) askForTime(f frame) {
	bar := &inputBar{field: textField("go to", "", "14:03, yesterday 9:30, 2h", "")}
	bar.keys = func(f frame) []binding {
		return []binding{
			keySubmit.does(func() { b.goToTyped(f, bar) }).called("go there"),
			keyCancel.does(func() { f.dismiss(bar) }),
		}
	}
	f.prompt(bar)
}

func (b *lookBack) goToTyped(f frame, bar *inputBar) {
	now := b.now(f)
	t, err := when.Moment(cmp.Or(bar.field.value, "now"), now.Local())
	switch {
	case err != nil:
		f.say(draw.Bad, err.Error())
	case t.After(now):
		f.say(draw.Bad, moment(t, now)+" is yet to come.")
	case t.Before(time.Unix(0, 0)):
		f.say(draw.Bad, "The record does not reach back to "+moment(t, now)+".")
	default:
		f.dismiss(bar)
		b.moveTo(f, t)
	}
}
