// Package descriptor gives Envoy's domains, keys and values their names in a
// policy. The service and the importer must agree on them. No two get the same.
package descriptor

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/codec"
)

// The attributes that are not entries, besides [engine.SentCap] and [engine.SentPer].
const (
	// Keys holds a descriptor's keys, joined by commas.
	Keys = "descriptor"
	// Entries holds the whole of a descriptor that brings its own limit.
	Entries = "entries"
)

var reserved = []string{Keys, Entries, engine.SentCap, engine.SentPer}

// Empty stands for an empty value, which in a policy would be an absent one.
const Empty = "∅"

const (
	// maxNameBytes leaves room for a limit's name, or the number of a repeated key.
	maxNameBytes = 96
	digestBytes  = 12
)

// Policy returns the name of a domain's policy. Dots become colons.
func Policy(domain string) string { return strings.ReplaceAll(name(domain, "_/@-."), ".", ":") }

// Names returns the attribute of each key, and the value of [Keys].
func Names(keys []string) (names []string, joined string) { return namesIn(nil, keys) }

// namesIn writes over room.
func namesIn(room, keys []string) (names []string, joined string) {
	names = room[:0]
	for _, key := range keys {
		names = append(names, name(key, "_/:-."))
	}
	joined = Value(strings.Join(names, ","))
	for i := len(names) - 1; i >= 0; i-- {
		if earlier := count(names[:i], names[i]) + count(reserved, names[i]); earlier > 0 {
			names[i] += "@" + strconv.Itoa(earlier+1)
		}
	}
	return names, joined
}

func count(names []string, name string) (n int) {
	for _, other := range names {
		if other == name {
			n++
		}
	}
	return n
}

// name keeps letters, digits and some marks, and writes any other byte as + and two hex digits.
func name(text, marks string) string {
	isOdd := func(r rune) bool { return !isLetterOrDigit(r) && !strings.ContainsRune(marks, r) }
	escaped := codec.Escape(text, "+%02x", isOdd)
	// Underscores that are there already are skipped, so that ":a" and "_:a" stay apart.
	if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(escaped, "_")); !isLetterOrDigit(first) {
		escaped = "_" + escaped
	}
	if len(escaped) > maxNameBytes {
		const mark = "++"
		escaped = strings.ToValidUTF8(escaped[:maxNameBytes-len(mark)-2*digestBytes], "") + mark + digest(text)
	}
	return escaped
}

func isLetterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:digestBytes])
}

// KeptBytes is how much of each end of a long value is kept.
const KeptBytes = 480

// LongestValue is the length up to which a value is kept whole. A shortened one
// is longer than that, so no value can pass for one.
const LongestValue = 2 * KeptBytes

// Value returns the attribute's value for an entry's. A long one is shortened,
// since an error would let its request through. Patterns still see both its ends.
func Value(value string) string {
	if strings.TrimLeft(value, Empty) == "" {
		value += Empty
	}
	if len(value) <= LongestValue {
		return value
	}
	head, tail := value[:KeptBytes], value[len(value)-KeptBytes:]
	return strings.ToValidUTF8(head, "") + "…" + digest(value) + "…" + strings.ToValidUTF8(tail, "")
}

// Attrs returns the attributes of a descriptor's entries.
func Attrs(keys, values []string) engine.Attrs {
	var room [8]string
	names, joined := namesIn(room[:], keys)
	attrs := make(engine.Attrs, 0, len(names)+1)
	attrs = append(attrs, engine.Attr{Name: Keys, Value: joined})
	for i, name := range names {
		attrs = append(attrs, engine.Attr{Name: name, Value: Value(values[i])})
	}
	return attrs
}

// WithoutLimit undoes [WithLimit], whose attributes are the last.
func WithoutLimit(attrs engine.Attrs) engine.Attrs {
	return attrs[:slices.IndexFunc(attrs, func(a engine.Attr) bool { return a.Name == engine.SentCap })]
}

// WithLimit adds to a descriptor's attributes the limit that it brings.
func WithLimit(attrs engine.Attrs, cap uint32, per string) engine.Attrs {
	return slices.Concat(attrs, engine.Attrs{
		{Name: engine.SentCap, Value: strconv.FormatUint(uint64(cap), 10)},
		{Name: engine.SentPer, Value: per},
		{Name: Entries, Value: Value(attrs[1:].String())},
	})
}
