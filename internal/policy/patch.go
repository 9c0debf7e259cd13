package policy

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"github.com/sluice/sluice/internal/show/bom"
)

// patch collects changes to a document's text. They follow the style of their
// neighbours, and no comment is deleted unless it lies inside a deleted value.
type patch struct {
	*document
	splices []splice
}

type splice struct {
	span
	with string
}

func (p *patch) replace(s span, with string) { p.splices = append(p.splices, splice{s, with}) }

func (p *patch) insert(at int, text string) { p.replace(span{at, at}, text) }

func (p *patch) result() []byte {
	slices.SortStableFunc(p.splices, func(a, b splice) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end))
	})
	var out []byte
	done := 0
	for _, s := range p.splices {
		// Two deletions may both claim the blanks between them.
		out = append(append(out, p.text[done:max(done, s.start)]...), s.with...)
		done = max(done, s.end)
	}
	return append(out, p.text[done:]...)
}

func (p *patch) newline() string {
	if bytes.HasSuffix(p.text[:p.lineEnd(0)], []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// addFields puts pairs after the last field of table that is staying. There
// must be one, as a limit has in its kind.
func (p *patch) addFields(table *value, pairs []pair, leaving []*value) {
	var last statement
	for _, s := range p.statements {
		if s.target.parent == table && s.target.origin != header && !isOverrides(s.target) && !slices.Contains(leaving, s.target) {
			last = s
		}
	}
	for _, pair := range pairs {
		if last.inline != nil {
			p.insert(last.end, ", "+string(p.text[last.start:last.lastKey])+pair.String())
			continue
		}
		indentAndDots := string(p.text[p.lineStart(last.start):last.lastKey])
		endOfLine := len(bytes.TrimRight(p.text[:p.lineEnd(last.end)], "\r\n"))
		p.insert(endOfLine, p.newline()+indentAndDots+pair.String())
	}
}

// setMembers changes only the members of a table in the file that differ, in
// whichever way it is written. There is at least one before, and after.
func (p *patch) setMembers(table *value, before, after []pair) {
	var added []pair
	var removed []*value
	for _, v := range table.items {
		if !slices.ContainsFunc(after, func(m pair) bool { return m.key == v.key }) {
			removed = append(removed, v)
		}
	}
	for _, m := range after {
		if old := table.get(m.key); old == nil {
			added = append(added, m)
		} else if !slices.Contains(before, m) {
			p.replace(old.span, m.value)
		}
	}
	if len(removed) == len(table.items) {
		// A new member takes the place of the last, so that the table stays where it is.
		last := p.statementOf(removed[len(removed)-1])
		p.replace(span{last.lastKey, last.end}, added[0].String())
		removed = removed[:len(removed)-1]
		added = added[1:]
	}
	p.addFields(table, added, removed)
	p.remove(removed...)
}

// isOverrides tells a limit's list from a tier or an attribute of that name.
func isOverrides(v *value) bool { return v.key == "overrides" && v.parent.depth == limitDepth }

// addTable appends a table to the file or, since an inline table cannot be
// extended from outside, to the innermost one on its path.
func (p *patch) addTable(path []string, pairs []pair) {
	var inline *value
	for v, i := p.root, 0; v != nil; v, i = v.get(path[i]), i+1 {
		if v.origin == literal {
			inline = v
		}
	}
	if inline == nil {
		if !bytes.HasSuffix(p.text, []byte("\n")) {
			p.insert(len(p.text), p.newline())
		}
		p.insert(len(p.text), p.newline()+section(path, pairs, p.newline()))
		return
	}
	member := dottedKey(path[inline.depth:]) + " = " + inlineTable(pairs)
	at := inline.start + len("{")
	before := " "
	for _, s := range p.statements {
		if s.inline == inline {
			at = s.end
			before = ", "
		}
	}
	p.insert(at, before+member)
}

// remove deletes the statements that make up the given values.
func (p *patch) remove(values ...*value) {
	leaving := func(v *value) bool { return slices.ContainsFunc(values, v.within) }
	lastKept := map[*value]statement{} // of each inline table
	for _, s := range p.statements {
		if leaving(s.inline) {
			continue // it goes with the table around it
		}
		switch {
		case !leaving(s.target):
			lastKept[s.inline] = s
		case s.inline == nil:
			p.removeSpan(s.span, s.target.origin == header)
		default:
			p.removeMember(s, lastKept[s.inline])
		}
	}
}

// upToComma matches what may stand between a member of an inline table and its comma.
var upToComma = regexp.MustCompile(`^(\s|#[^\n]*\n)*,`)

func (p *patch) commaAfter(s statement) (span, bool) {
	end := s.end + len(upToComma.Find(p.text[s.end:]))
	return span{end - 1, end}, end > s.end
}

// removeMember deletes a member of an inline table with its comma or, if it is
// the last, with that of the member that becomes the last.
func (p *patch) removeMember(s, lastKept statement) {
	comma, ok := p.commaAfter(s)
	if !ok && lastKept.target != nil {
		comma, ok = p.commaAfter(lastKept)
	}
	if ok && comma.start == s.end {
		s.end = comma.end
	} else if ok {
		p.replace(comma, "")
	}
	p.removeSpan(s.span, false)
}

// removeSpan deletes s with the blanks beside it, and its line if that leaves
// nothing there. A header takes the empty line above it along.
func (p *patch) removeSpan(s span, isHeader bool) {
	start := len(bytes.TrimRight(p.text[:s.start], " \t"))
	end := len(p.text) - len(bytes.TrimLeft(p.text[s.end:], " \t"))
	startsLine := start == 0 || p.text[start-1] == '\n' || string(p.text[:start]) == bom.Mark
	endsLine := end == len(p.text) || p.text[end] == '\r' || p.text[end] == '\n'
	switch {
	case !startsLine:
		end = s.end
	case !endsLine:
		start = s.start
	default:
		end = p.lineEnd(end)
		if isHeader && start > len(bom.Mark) {
			if above := p.lineStart(start - 1); len(bytes.TrimSpace(p.text[above:start])) == 0 {
				start = above
			}
		}
	}
	p.replace(span{start, end}, "")
}
