package replay

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/internal/codec"
)

const maxDepth = 100

// A jsonScanner splits an object into fields in one pass that copies nothing. The library's
// decoder takes longer for a proxy's line than the whole of its replay may.
type jsonScanner struct {
	text   string
	at     int
	fields fields
	// noEscapes saves looking for a backslash in each string.
	noEscapes bool
}

// scanObject puts the fields of the object that text starts with in fs, and returns its length.
func scanObject(text string, fs *fields) (length int, ok bool) {
	s := jsonScanner{text: text, fields: (*fs)[:0]}
	const usualLine = 4096 // more may be a buffer full of other objects
	s.noEscapes = len(text) <= usualLine && !strings.Contains(text, `\`)
	ok = s.take('{') && s.contents('}', 0)
	*fs = s.fields
	return s.at, ok
}

// peek skips space, and returns the next byte or, at the end, 0.
func (s *jsonScanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' {
			return c
		}
	}
	return 0
}

func (s *jsonScanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// contents reads up to the end of an object or an array. It leaves out nulls.
func (s *jsonScanner) contents(closing byte, depth int) bool {
	if s.take(closing) {
		return true
	}
	for depth < maxDepth {
		var name string
		ok := true
		if closing == '}' {
			name, ok = s.quoted()
			ok = ok && s.take(':')
		}
		if !ok || !s.value(name, depth) {
			return false
		}
		if !s.take(',') {
			return s.take(closing)
		}
	}
	return false
}

func (s *jsonScanner) value(name string, depth int) bool {
	switch s.peek() {
	case '"':
		text, ok := s.quoted()
		s.fields = append(s.fields, field{name: name, value: text})
		return ok
	case '{':
		return s.nested(field{name: name, kind: object}, '}', depth)
	case '[':
		return s.nested(field{name: name, kind: array}, ']', depth)
	}
	rest := s.text[s.at:]
	n := 0
	for n < len(rest) && isLiteral[rest[n]] {
		n++
	}
	s.at += n
	literal := rest[:n]
	if literal != "null" {
		s.fields = append(s.fields, field{name: name, value: literal})
	}
	return n > 0 && (literal[0] <= '9' || literal == "true" || literal == "false" || literal == "null")
}

var isLiteral = func() (is [256]bool) {
	for _, c := range "0123456789+-.Etruefalsn" {
		is[c] = true
	}
	return is
}()

func (s *jsonScanner) nested(f field, closing byte, depth int) bool {
	s.at++
	s.fields = append(s.fields, f)
	before := len(s.fields)
	ok := s.contents(closing, depth+1)
	s.fields[before-1].inside = int32(len(s.fields) - before)
	return ok
}

// quoted repairs no bytes that are not UTF-8, which could make two keys one.
func (s *jsonScanner) quoted() (text string, ok bool) {
	if s.peek() != '"' {
		return "", false
	}
	rest := s.text[s.at+1:]
	n := strings.IndexByte(rest, '"')
	if n >= 0 && (s.noEscapes || strings.IndexByte(rest[:n], '\\') < 0) {
		s.at += n + 2
		return rest[:n], true
	}
	n = closingQuote(rest)
	if n < 0 {
		return "", false
	}
	raw := s.text[s.at : s.at+n+2]
	s.at += len(raw)
	if !utf8.ValidString(raw) {
		return rest[:n], true
	}
	unquoted, _ := jsontext.AppendUnquote(nil, raw) // half of a surrogate pair becomes U+FFFD
	return string(unquoted), len(unquoted) > 0
}

func splitJSONLine(line string, fs *fields) error {
	if n, ok := scanObject(line, fs); !ok || n < len(line) {
		return fmt.Errorf("%.60q is not one whole JSON object", line)
	}
	return nil
}

// byObject reads objects that span lines, or that stand in an array. It cannot go on after a broken one.
func byObject(text *bufio.Reader) rowReader {
	line := 1
	skip := func(read []byte) {
		line += bytes.Count(read, []byte("\n"))
		_, _ = text.Discard(len(read)) // it is in the buffer
	}
	return func(r *row) error {
		for size := text.Buffered(); ; size = maxLine {
			buffered, err := text.Peek(size)
			rest := strings.TrimLeft(codec.View(buffered), "[], \t\r\n\ufeff")
			gap := len(buffered) - len(rest)
			skip(buffered[:gap])
			r.line = line
			if n, ok := scanObject(rest, &r.fields); ok {
				object := r.keep(buffered[gap : gap+n])
				skip(buffered[gap : gap+n])
				return splitJSONLine(object, &r.fields) // again, so that the fields lie in the copy
			}
			switch {
			case err != nil && (rest == "" || err != io.EOF):
				return err
			case size == maxLine && gap == 0:
				return fmt.Errorf("line %d: %.60q does not start a whole JSON object of up to 1 MiB", line, rest)
			}
		}
	}
}
