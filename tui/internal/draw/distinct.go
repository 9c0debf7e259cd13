package draw

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// ClipAmong shortens l to width columns, and keeps the parts that tell it from
// its peers. Without any peer it keeps both ends.
func (l Line) ClipAmong(width int, peers []Line) Line {
	const narrowest = 3 // a character between two ellipses
	const roomy, endCharacters = 20, 3
	if l.Width() <= width || width < narrowest {
		return l.Clip(width)
	}
	e := newExcerpt(l, width)
	differences := e.differences(peers)
	for _, i := range differences {
		e.keep(i)
	}
	for _, i := range differences {
		e.keepWordBefore(i)
	}
	// Keys that are not among the peers mostly differ at the end, as in a number.
	for back := 1; width >= roomy && back <= endCharacters; back++ {
		e.keep(len(e.characters) - back)
	}
	// What all have in common gets the same small part in each row.
	for range (width - 1) / 4 {
		e.grow(0)
	}
	for grew := true; grew; {
		grew = false
		for _, from := range differences {
			grew = e.grow(from) || grew
		}
	}
	return e.line()
}

// An excerpt is some characters of a line, with an ellipsis for each run of the others.
type excerpt struct {
	whole      Line
	characters []character
	// spare is the number of columns that are still free.
	spare int
}

type character struct {
	text string
	// offset is in bytes.
	offset, column, width int
	kept                  bool
}

func newExcerpt(l Line, width int) *excerpt {
	e := &excerpt{whole: l, spare: width - 1}
	var next character
	for _, s := range l {
		for text := s.text; text != ""; text = text[len(next.text):] {
			next = character{offset: next.offset + len(next.text), column: next.column + next.width}
			next.text, next.width = ansi.FirstGraphemeCluster(text, method())
			e.characters = append(e.characters, next)
		}
	}
	return e
}

// differences returns the characters at which a peer first differs, the last one first.
func (e *excerpt) differences(peers []Line) (differences []int) {
	text := e.whole.String()
	for _, peer := range peers {
		other := peer.String()
		if other == text {
			continue
		}
		shared := 0
		for shared < min(len(text), len(other)) && text[shared] == other[shared] {
			shared++
		}
		after, _ := slices.BinarySearchFunc(e.characters, shared+1, func(c character, offset int) int { return c.offset - offset })
		differences = append(differences, after-1)
	}
	if differences == nil {
		return []int{len(e.characters) - 1}
	}
	slices.Sort(differences)
	slices.Reverse(differences)
	return slices.Compact(differences)
}

func (e *excerpt) isLeftOut(i int) bool {
	return i >= 0 && i < len(e.characters) && !e.characters[i].kept
}

// keep adds a character if there is room, and reports whether it did.
func (e *excerpt) keep(i int) bool {
	if !e.isLeftOut(i) {
		return false
	}
	cost := e.characters[i].width - 1
	for _, neighbour := range []int{i - 1, i + 1} {
		if e.isLeftOut(neighbour) {
			cost++
		}
	}
	if cost > e.spare {
		return false
	}
	e.spare -= cost
	e.characters[i].kept = true
	return true
}

// keepWordBefore adds the start of the word that holds character i, if that is near.
func (e *excerpt) keepWordBefore(i int) {
	const near = 4
	start := i
	for start > 0 && !strings.Contains(" -_./:=@", e.characters[start-1].text) {
		start--
	}
	if i-start > near {
		return
	}
	for before := i - 1; before >= start; before-- {
		e.keep(before)
	}
}

// grow lengthens the run around character i: to the right, and at the end of the line to the left.
func (e *excerpt) grow(i int) bool {
	next := i
	for next < len(e.characters) && e.characters[next].kept {
		next++
	}
	if next == len(e.characters) {
		next = i
		for next >= 0 && e.characters[next].kept {
			next--
		}
	}
	return e.keep(next)
}

func (e *excerpt) line() (line Line) {
	for from := 0; from < len(e.characters); {
		first := e.characters[from]
		for from < len(e.characters) && e.characters[from].kept == first.kept {
			from++
		}
		last := e.characters[from-1]
		if first.kept {
			line = append(line, e.whole.Cut(first.column, last.column+last.width)...)
		} else {
			line = append(line, Muted.Repeat('…', 1)...)
		}
	}
	return line
}
