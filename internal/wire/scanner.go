package wire

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/engine"
)

// scanner reads the JSON that the fast path expects. Its strings point into
// text, so they cost no allocation. Once it has given up, its values mean nothing.
type scanner struct {
	text   string
	at     int
	gaveUp bool
	attrs  engine.Attrs // shared by the requests of a batch
}

func (s *scanner) require(ok bool) { s.gaveUp = s.gaveUp || !ok }

func (s *scanner) finished() bool {
	s.skipSpace()
	return !s.gaveUp && s.at == len(s.text)
}

func (s *scanner) skipSpace() {
	for s.at < len(s.text) {
		// The first test settles most bytes.
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return
		}
		s.at++
	}
}

// accept moves past c if that comes next.
func (s *scanner) accept(c byte) bool {
	s.skipSpace()
	if s.at == len(s.text) || s.text[s.at] != c {
		return false
	}
	s.at++
	return true
}

// open enters an object or an array, and reports whether it has an item.
func (s *scanner) open(opening, closing byte) bool {
	s.require(s.accept(opening))
	return !s.gaveUp && !s.accept(closing)
}

// next follows an item, and reports whether there is another.
func (s *scanner) next(closing byte) bool {
	more := s.accept(',')
	s.require(more || s.accept(closing))
	return more && !s.gaveUp
}

func (s *scanner) name() string {
	name := s.string()
	s.require(s.accept(':'))
	return name
}

func (s *scanner) string() string {
	s.require(s.accept('"'))
	rest := s.text[s.at:]
	plain := true
	for i := 0; i < len(rest) && !s.gaveUp; i++ {
		switch c := rest[i]; {
		case c == '"' && plain:
			s.at += i + 1
			return rest[:i]
		case c == '"':
			return s.unquote(s.text[s.at-1 : s.at+i+1])
		case c == '\\':
			plain = false
			i++
		case c < ' ':
			s.gaveUp = true
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRuneInString(rest[i:])
			s.require(size > 1)
			i += size - 1
		}
	}
	s.gaveUp = true
	return ""
}

func (s *scanner) unquote(quoted string) string {
	text, err := jsontext.AppendUnquote(nil, quoted)
	s.require(err == nil)
	s.at += len(quoted) - 1
	return string(text)
}

// word reads a run of digits and small letters.
func (s *scanner) word() string {
	s.skipSpace()
	start := s.at
	// A byte below the range wraps around, and so fails too.
	for s.at < len(s.text) && (s.text[s.at]-'0' < 10 || s.text[s.at]-'a' < 26) {
		s.at++
	}
	return s.text[start:s.at]
}

func (s *scanner) bool() bool {
	word := s.word()
	s.require(word == "true" || word == "false")
	return word == "true"
}

func (s *scanner) number() int64 {
	word := s.word()
	n, err := strconv.Atoi(word)
	s.require(err == nil && (word == "0" || !strings.HasPrefix(word, "0")))
	return int64(n)
}

func (s *scanner) count() engine.Count { return engine.Count{N: s.number(), Present: true} }

func (s *scanner) millis() engine.Duration {
	ms := engine.Duration(s.number())
	s.require(ms <= math.MaxInt64/engine.Millisecond)
	return ms * engine.Millisecond
}
