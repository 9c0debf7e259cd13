package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/sluice/sluice/tui/internal/draw"
)

// An inputBar is a dialog of one field, over the last line of the screen.
type inputBar struct {
	field *field
	// keys returns the keys that close it.
	keys func(f frame) []binding
	// onEdit, if set, gets the text after each key.
	onEdit func(text string)
}

func (b *inputBar) bindings(f frame) []binding { return b.keys(f) }

func (b *inputBar) typed(_ frame, msg tea.Msg) {
	b.field.typed(msg)
	if b.onEdit != nil {
		b.onEdit(b.field.value)
	}
}

func (b *inputBar) drawOver(f frame, under []draw.Line) []draw.Line {
	width := max(f.width/2, min(f.width, 30)) // the count of matches stays in view
	label := draw.Accent.Text(b.field.label)
	bar := draw.Marked(true, draw.Words(label, b.field.draw(width-label.Width()-3, true)), width)
	return draw.Over(under, []draw.Line{bar}, 0, f.height-1)
}

const howToClearFilter = "Esc clears the filter."

// filterBindings edit a screen's filter, which applies as it is typed.
func filterBindings(f frame, search *string) []binding {
	set := func(text string) {
		*search = text
		f.refresh()
	}
	bindings := []binding{keyFilter.does(func() {
		bar := &inputBar{field: textField("filter /", *search, "", ""), onEdit: set}
		bar.keys = func(f frame) []binding {
			return []binding{
				keySubmit.does(func() { f.dismiss(bar) }).called("keep filter"),
				keyCancel.does(func() { f.dismiss(bar); set("") }).called("clear filter"),
			}
		}
		f.prompt(bar)
	})}
	if *search != "" {
		bindings = append(bindings, keyBack.does(func() { set("") }).called("clear filter"))
	}
	return bindings
}

func filterMark(search string) draw.Line {
	if search == "" {
		return nil
	}
	return draw.Warn.Text("/" + search)
}

func passesFilter(text, search string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(search))
}
