package tui

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/tui/internal/draw"
)

// A binding is what a key does here and now.
type binding struct {
	*key
	run func(press string)
	// caption replaces the key's short text.
	caption string
	// disabled says why the key does nothing at the moment.
	disabled string
}

func (k *key) does(run func()) binding { return k.takes(func(string) { run() }) }

func (k *key) takes(run func(press string)) binding { return binding{key: k, run: run} }

func (b binding) called(caption string) binding {
	b.caption = caption
	return b
}

func (b binding) unless(condition bool, why string) binding {
	if condition {
		b.disabled = why
	}
	return b
}

// direction is -1 for the presses that go up, left or back, and otherwise 1.
func direction(press string) int {
	if slices.Contains([]string{"up", "k", "K", "pgup", "g", "home", "left", "h", "shift+tab", "[", "T", ",", "<"}, press) {
		return -1
	}
	return 1
}

// cycle returns the index next to i among n, in the direction of the press.
func cycle(i, n int, press string) int { return (i + n + direction(press)) % n }

// toTheEnd is more rows than any list has.
const toTheEnd = 1 << 30

// moves binds the keys that move through rows, of which page are in view.
func moves(page int, move func(rows int)) []binding {
	return []binding{
		keyMove.takes(func(press string) { move(direction(press)) }),
		keyPage.takes(func(press string) {
			rows := toTheEnd
			if press == "pgup" || press == "pgdown" {
				rows = max(page, 1)
			}
			move(direction(press) * rows)
		}),
	}
}

// inOrder sorts bindings, and keeps the first of each key.
func inOrder(bindings []binding) []binding {
	slices.SortStableFunc(bindings, func(a, b binding) int { return slices.Index(allKeys, a.key) - slices.Index(allKeys, b.key) })
	return slices.CompactFunc(bindings, func(a, b binding) bool { return a.key == b.key })
}

// footer shows as many of the keys that work as fit. The ways out always do.
func footer(bindings []binding, width int) draw.Line {
	var hints, exits []draw.Line
	for _, b := range bindings {
		caption := cmp.Or(b.caption, b.short)
		if caption == "" || b.disabled != "" {
			continue
		}
		text := hint(b.label, caption)
		if slices.Contains([]*key{keyBack, keyHelp, keyQuit, keyCancel}, b.key) {
			exits = append(exits, text)
		} else {
			hints = append(hints, text)
		}
	}
	gap := draw.Space(2)
	right := draw.Join(gap, exits...)
	var left draw.Line
	for _, text := range hints {
		if longer := draw.Join(gap, left, text); longer.Width()+right.Width()+4 <= width {
			left = longer
		}
	}
	return draw.Cat(draw.Space(1), left.Fit(width-2-right.Width()), right)
}
