package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/show/bom"
)

// limitDepth is that of the table limits.POLICY.LIMIT.
const limitDepth = 3

// maxDepth is twice what the deepest value, an override's attribute, needs.
const maxDepth = 14

// document is a TOML file as a tree of values that know where they stand in the
// text. go-toml checks the syntax of each statement, but its decoder keeps no
// positions, so the rules that join statements into tables are applied here.
type document struct {
	name string
	text []byte
	root *value
	// statements are in the order in which they end.
	statements []statement
}

// A statement is a [header] or a key = value, at the top or in an inline table.
type statement struct {
	span
	target *value
	// lastKey is where the last part of a dotted key starts.
	lastKey int
	// inline is the inline table that holds the statement, if one does.
	inline *value
}

func parseDocument(name string, text []byte) (*document, error) {
	d := &document{name: name, text: text, root: &value{kind: unstable.Table, origin: header}}
	if len(text) > MaxFileBytes {
		return nil, errTooLarge(name)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, d.errorAt(0, "this is not UTF-8 text; if it is UTF-16, save it again as UTF-8")
	}
	if countMarks(text) > maxMarks {
		return nil, engine.Errorf(engine.ErrInvalid, "%s has more than %s commas, dots, equals signs and opening brackets, the most for a policies file: %s",
			name, show.Count(maxMarks), keepListsElsewhere)
	}
	source := text
	if rest, ok := bytes.CutPrefix(text, []byte(bom.Mark)); ok {
		source = append([]byte("   "), rest...) // blanks of the same length keep the positions
	}
	var parser unstable.Parser
	parser.Reset(source)
	section := d.root
	for parser.NextExpression() {
		var err error
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			err = d.addPair(section, node, nil)
		} else {
			section, err = d.addHeader(node)
		}
		if err != nil {
			return nil, err
		}
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		return nil, d.syntaxError(int(parser.Range(syntax.Highlight).Offset), syntax.Message)
	}
	return d, parser.Error()
}

// countMarks bounds the keys and values in a text, since each follows a mark.
// The parser builds a whole statement before any of it can be refused.
func countMarks(text []byte) (n int) {
	for _, mark := range []byte(",.=[") {
		n += bytes.Count(text, []byte{mark})
	}
	return n
}

// descend follows all but the last part of a statement's key, making tables on
// the way, and returns where that last part belongs.
func (d *document) descend(table *value, statement *unstable.Node, as origin) (*value, *unstable.Node, error) {
	for keys := statement.Key(); keys.Next(); {
		key := keys.Node()
		if table.depth >= maxDepth {
			return nil, nil, d.tooDeep(int(key.Raw.Offset))
		}
		if keys.IsLast() {
			return table, key, nil
		}
		next := table.get(string(key.Data))
		switch {
		case next == nil:
			next = table.add(string(key.Data), unstable.Table, as, int(key.Raw.Offset))
		case next.origin == literal, as == dotted && next.origin != dotted:
			return nil, nil, d.definedTwice(key, next)
		case next.kind == unstable.Array:
			next = next.items[len(next.items)-1]
		}
		table = next
	}
	panic("policy: the TOML parser gave a statement without a key")
}

func (d *document) addHeader(node *unstable.Node) (*value, error) {
	parent, key, err := d.descend(d.root, node, implied)
	if err != nil {
		return nil, err
	}
	at := int(key.Raw.Offset)
	table := parent.get(string(key.Data))
	closing := "]"
	switch {
	case node.Kind == unstable.ArrayTable:
		if table == nil {
			table = parent.add(string(key.Data), unstable.Array, header, at)
		} else if table.kind != unstable.Array || table.origin != header {
			return nil, d.definedTwice(key, table)
		}
		table = table.add("", unstable.Table, header, at)
		closing = "]]"
	case table == nil:
		table = parent.add(string(key.Data), unstable.Table, header, at)
	case table.origin == implied:
		table.origin = header
		table.start = at
	default:
		return nil, d.definedTwice(key, table)
	}
	keyEnd := at + int(key.Raw.Length)
	start := d.lineStart(at)
	start += bytes.IndexByte(d.text[start:], '[')
	end := keyEnd + bytes.IndexByte(d.text[keyEnd:], ']') + len(closing)
	d.statements = append(d.statements, statement{span: span{start, end}, target: table})
	return table, nil
}

func (d *document) addPair(table *value, node *unstable.Node, inline *value) error {
	parent, key, err := d.descend(table, node, dotted)
	if err != nil {
		return err
	}
	if earlier := parent.get(string(key.Data)); earlier != nil {
		return d.definedTwice(key, earlier)
	}
	whole := span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
	afterKey := d.text[key.Raw.Offset+key.Raw.Length : whole.end]
	v := parent.add(string(key.Data), node.Value().Kind, literal, whole.end-len(bytes.TrimLeft(afterKey, " \t=")))
	v.end = whole.end
	if err := d.fill(v, node.Value()); err != nil {
		return err
	}
	d.statements = append(d.statements, statement{whole, v, int(key.Raw.Offset), inline})
	return nil
}

// fill gives a literal its content.
func (d *document) fill(v *value, node *unstable.Node) error {
	v.scalar = string(node.Data)
	if v.depth > maxDepth {
		return d.tooDeep(v.start)
	}
	if node.Kind == unstable.InlineTable {
		v.kind = unstable.Table
	}
	for children := node.Children(); children.Next(); {
		var err error
		if child := children.Node(); child.Kind == unstable.KeyValue {
			err = d.addPair(v, child, v)
		} else {
			// The parser gives no position for an array.
			err = d.fill(v.add("", child.Kind, literal, max(v.start, int(child.Raw.Offset))), child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *document) statementOf(v *value) statement {
	return d.statements[slices.IndexFunc(d.statements, func(s statement) bool { return s.target == v })]
}

func (d *document) lineStart(at int) int {
	if start := bytes.LastIndexByte(d.text[:at], '\n') + 1; start > 0 || !bytes.HasPrefix(d.text, []byte(bom.Mark)) {
		return start
	}
	return len(bom.Mark)
}

// lineEnd returns where the next line starts.
func (d *document) lineEnd(at int) int {
	if i := bytes.IndexByte(d.text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(d.text)
}

func (d *document) lineNumber(at int) int { return 1 + bytes.Count(d.text[:at], []byte("\n")) }

func (d *document) errorAt(at int, format string, args ...any) error {
	return engine.Errorf(engine.ErrInvalid, "%s:%d: %s", d.name, d.lineNumber(at), show.Text(fmt.Sprintf(format, args...)))
}

func (d *document) tooDeep(at int) error {
	return d.errorAt(at, "values are nested more than %d deep: a limit is a table named [limits.POLICY.LIMIT]", maxDepth)
}

func (d *document) definedTwice(key *unstable.Node, earlier *value) error {
	return d.errorAt(int(key.Raw.Offset), "%.80q is already defined on line %d: keep one, or merge the two", key.Data, d.lineNumber(earlier.start))
}
