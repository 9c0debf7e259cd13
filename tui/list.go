package tui

import (
	"slices"

	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A list is rows with a selection, all of them or one page. The selection is an
// item and never a position, so new rows cannot move it to another item.
type list[T any] struct {
	id func(T) string
	// pins keeps the selected item in view after it has left the rows.
	pins bool

	// items start at position offset, out of total.
	items         []T
	offset, total int
	loaded        bool
	// top is the position of the first row in view, and at that of the selection.
	top, at  int
	selected *T
	// seeking is set while the selection is on its way to a page not yet loaded.
	seeking *seek
}

// A seek is a page to load, and the position to select in it.
type seek struct{ top, at int }

// wanted returns the offset to ask for, and the seek to hand to showPage.
func (l *list[T]) wanted() (int, *seek) {
	if l.seeking != nil {
		return l.seeking.top, l.seeking
	}
	return l.top, nil
}

// rewind selects the first row of the next page to arrive.
func (l *list[T]) rewind() { l.seeking = &seek{} }

// showAll replaces the rows with all that there are.
func (l *list[T]) showAll(items []T) { l.show(items, 0, len(items), l.seeking) }

// showPage replaces the rows with the page that wanted asked for.
func (l *list[T]) showPage(items []T, offset, total int, sought *seek) {
	l.top = offset
	l.show(items, offset, total, sought)
	if len(items) == 0 && offset > 0 { // the rows have shrunk from under the page
		l.seeking = &seek{top: max(total-1, 0), at: max(total-1, 0)}
	}
}

func (l *list[T]) show(items []T, offset, total int, sought *seek) {
	l.items = items
	l.offset = offset
	l.total = total
	l.loaded = true
	if sought != nil && l.seeking != nil {
		l.selected = nil
		l.at = sought.at
	}
	if sought == l.seeking {
		l.seeking = nil
	}
	if l.selected == nil && len(items) > 0 {
		l.choose(l.at)
	} else if i := l.index(); i >= 0 {
		l.choose(offset + i)
	}
}

func (l *list[T]) choose(position int) {
	i := min(max(position-l.offset, 0), len(l.items)-1)
	l.at = l.offset + i
	l.selected = &l.items[i]
}

// index returns where the selection is among the items, or -1.
func (l *list[T]) index() int {
	if l.selected == nil {
		return -1
	}
	id := l.id(*l.selected)
	if i := l.at - l.offset; i >= 0 && i < len(l.items) && l.id(l.items[i]) == id {
		return i // of two items that are alike, it stays with its own
	}
	return slices.IndexFunc(l.items, func(item T) bool { return l.id(item) == id })
}

// selection returns the item that is marked on the screen.
func (l *list[T]) selection() (item T, ok bool) {
	if l.selected == nil || !l.pins && l.index() < 0 {
		return item, false
	}
	return *l.selected, true
}

// pinned reports whether the selection is shown out of its place.
func (l *list[T]) pinned() bool { return l.pins && l.selected != nil && l.index() < 0 }

// move moves the selection, and reports whether another page must be loaded.
func (l *list[T]) move(rows, height int) bool {
	if l.total == 0 {
		return false
	}
	height = max(height, 1)
	from := seek{l.viewTop(height), l.at}
	if l.seeking != nil {
		from = *l.seeking
	} else if l.index() < 0 && rows > 0 {
		rows-- // the next row has moved into the selection's place
	}
	at := min(max(from.at+rows, 0), l.total-1)
	top := from.top
	if rows > 1 || rows < -1 {
		top = min(max(top+rows, 0), max(l.total-height, 0))
	}
	top = min(max(top, at-height+1), at)
	if l.seeking == nil && top >= l.offset && min(top+height, l.total) <= l.offset+len(l.items) && len(l.items) > 0 {
		l.top = top
		l.choose(at)
		return false
	}
	l.seeking = &seek{top, at}
	return true
}

// bindings are the keys that move the selection.
func (l *list[T]) bindings(f frame, height int) []binding {
	return moves(height, func(rows int) {
		if l.move(rows, height) {
			f.refresh()
		}
	})
}

// viewTop is top, moved as needed to keep the selection and the items in view.
func (l *list[T]) viewTop(height int) int {
	top := min(max(l.top, l.at-height+1), l.at)
	return max(min(top, l.offset+len(l.items)-height), l.offset)
}

func (l *list[T]) inView(height int) []T {
	first := min(l.viewTop(height)-l.offset, len(l.items))
	return l.items[first:min(first+max(height, 0), len(l.items))]
}

// rows draws the items in view.
func (l *list[T]) rows(height int, row func(item T, selected bool) draw.Line) []draw.Line {
	if height < 1 {
		return nil
	}
	first := l.viewTop(height) - l.offset
	selected := l.index()
	var lines []draw.Line
	for i, item := range l.inView(height) {
		lines = append(lines, row(item, first+i == selected))
	}
	if l.pinned() {
		at := min(max(l.at-l.offset-first, 0), len(lines), height-1)
		lines = slices.Insert(lines, at, row(*l.selected, true))
	}
	return lines[:min(len(lines), height)]
}

// headedRows is rows under a table's titles, which take one line of the height.
func (l *list[T]) headedRows(table draw.Table, height int, row func(item T, selected bool) draw.Line) []draw.Line {
	return append([]draw.Line{table.Head()}, l.rows(height-1, row)...)
}

// position says which rows are in view: "21-40 of 1,200 keys".
func (l *list[T]) position(height int, noun string) draw.Line {
	total := show.Plural(int64(l.total), noun)
	switch top := l.viewTop(height); {
	case l.total == 0:
		return nil
	case l.total > height:
		return draw.Muted.Textf("%s-%s of %s", show.Count(int64(top+1)), show.Count(int64(min(top+height, l.total))), total)
	}
	return draw.Muted.Text(total)
}
