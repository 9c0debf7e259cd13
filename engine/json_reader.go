package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"
)

// parser reads JSON from its own copy of the input, which never changes, so
// strings can point into it and cost no allocation. It reads on past a value
// that is wrong, so that one bad item does not spoil a batch.
type parser struct {
	input  []byte
	json   jx.Decoder
	attrs  Attrs // shared by the requests of a batch
	wrong  error // the first value that is JSON, but not what was wanted
	broken error // the input is not JSON
}

func newParser(data []byte) (p parser) {
	// Windows tools put a byte order mark in front of UTF-8.
	p.input = bytes.Clone(bytes.TrimPrefix(data, []byte("\ufeff")))
	p.json.ResetBytes(p.input)
	return p
}

func (p *parser) finish() error {
	if p.broken == nil && p.json.Skip() == io.EOF { //nolint:errorlint // a wrapped EOF is a second value that was cut short
		return p.wrong
	}
	// encoding/json says more plainly what is wrong.
	return Errorf(ErrInvalid, "not valid JSON: %.200v", cmp.Or(json.Unmarshal(p.input, new(json.RawMessage)), p.broken))
}

func (p *parser) reject(format string, args ...any) {
	if p.wrong == nil {
		p.wrong = Errorf(ErrInvalid, format, args...)
	}
}

func (p *parser) check(err error) bool {
	if p.broken == nil {
		p.broken = err
	}
	return p.broken == nil
}

// raw returns the next value as it is written.
func (p *parser) raw() string {
	p.json.Next() // passes over white space
	raw, err := p.json.Raw()
	p.check(err)
	return unsafe.String(unsafe.SliceData(raw), len(raw))
}

func (p *parser) object(what string, member func(name string)) {
	if p.json.Next() != jx.Object {
		p.reject("%s must be a JSON object, not %.40s", what, p.raw())
		return
	}
	members, err := p.json.ObjIter()
	for p.check(err) && members.Next() {
		name := members.Key()
		member(unsafe.String(unsafe.SliceData(name), len(name)))
	}
	p.check(members.Err())
}

func (p *parser) array(what string, item func()) {
	if p.json.Next() != jx.Array {
		p.reject("%s must be a JSON array, not %.40s", what, p.raw())
		return
	}
	items, err := p.json.ArrIter()
	for p.check(err) && items.Next() {
		item()
	}
	p.check(items.Err())
}

func (p *parser) text(what string) string {
	raw := p.raw()
	switch {
	case raw == "" || raw == "null":
		return ""
	case raw[0] != '"':
		p.reject("%.40q must be a string, not %.40s", what, raw)
		return ""
	case strings.IndexByte(raw, '\\') < 0 && utf8.ValidString(raw):
		return raw[1 : len(raw)-1]
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	if err != nil {
		p.reject("%.40q is not valid UTF-8, or holds half of a surrogate pair", what)
	}
	return string(text)
}

func (p *parser) integer(what string, ifNull int64) int64 {
	raw := p.raw()
	if raw == "null" {
		return ifNull
	}
	// Many languages write a computed whole number as 2.0.
	n, err := strconv.ParseInt(strings.TrimSuffix(raw, ".0"), 10, 64)
	if err != nil {
		p.reject("%s must be a whole number that fits 64 bits, not %.40s", what, raw)
	}
	return n
}

func (p *parser) millis(what string) Duration {
	ms := p.integer(what, 0)
	if ms < 0 {
		p.reject("%s cannot be negative", what)
		return 0
	}
	return Duration(mulDiv(ms, int64(Millisecond), 1))
}

func (p *parser) isTrue() bool { return p.raw() == "true" }
