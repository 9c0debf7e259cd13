package engine

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Attr is one attribute of a request, such as agent=acme.
type Attr struct{ Name, Value string }

// Attrs is a list of attributes, and in JSON an object. It is a list rather
// than a map so that a decision needs no allocation, and a key keeps the order
// of its limit's Per.
type Attrs []Attr

// The attributes that mean something to every policy.
const (
	// Preflight marks a browser's CORS preflight, which cannot have the headers of
	// the request that it announces. Limits for which it has no key are left out.
	// It is an attribute so that previews and replays of recorded calls see it too.
	Preflight = "cors_preflight"
	// With SentCap and SentPer, a part of a [Joint] brings its own limit: a whole number, of which 0 blocks,
	// and a [Period] or a duration. That cap stands in for the one of each limit that applies and counts
	// over that time. If any that apply have SentPer in their Per, the others are left out.
	SentCap = "sent_cap"
	SentPer = "sent_per"
)

// ParseAttrs reads arguments of the form name=value.
func ParseAttrs(args ...string) (Attrs, error) {
	attrs := make(Attrs, 0, len(args))
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok || name == "" {
			return nil, Errorf(ErrInvalid, "%.80q is not of the form name=value", arg)
		}
		if _, twice := attrs.lookup(name); twice {
			return nil, Errorf(ErrInvalid, "%.80q is given twice", name)
		}
		attrs = append(attrs, Attr{name, value})
	}
	return attrs, nil
}

// Get returns the first value with that name, or "".
func (a Attrs) Get(name string) string {
	value, _ := a.lookup(name)
	return value
}

func (a Attrs) lookup(name string) (string, bool) {
	for i := range a {
		if a[i].Name == name {
			return a[i].Value, true
		}
	}
	return "", false
}

// Validate checks the bounds, and that no name is given twice. It refuses text
// that is not UTF-8, which JSON cannot carry, so that a limiter answers alike
// whether it is embedded or served. The error's Field is the attribute's name.
func (a Attrs) Validate() error {
	if len(a) > maxAttrs {
		return Errorf(ErrInvalid, "%d attributes are more than the limit of %d", len(a), maxAttrs)
	}
	for i := range a {
		if !isShortASCII(a[i].Name, a[i].Value) && (!isSound(a[i].Name) || !isSound(a[i].Value)) {
			return attrError(a[i].Name, "attribute %.80q: its name or value "+cmp.Or(textFlaw(a[i].Name), textFlaw(a[i].Value)))
		}
		if _, twice := a[:i].lookup(a[i].Name); twice {
			return attrError(a[i].Name, "attribute %.80q is given twice")
		}
	}
	return nil
}

// attrError copies the name. Were it kept, the compiler would move every
// caller's Attrs to the heap.
func attrError(name, format string) error {
	own := strings.Clone(name)
	return fieldError(own, format, own)
}

func isSound(text string) bool { return len(text) <= MaxValueBytes && utf8.ValidString(text) }

// isShortASCII vouches for most attributes in a few instructions. Checking each
// as UTF-8 would be a tenth of a decision's work.
func isShortASCII(name, value string) bool {
	if len(name) > 32 || len(value) > 64 {
		return false
	}
	return (allBits(name)|allBits(value))&0x8080808080808080 == 0
}

// allBits ORs a text together, eight bytes at a time.
func allBits(text string) (bits uint64) {
	for ; len(text) >= 8; text = text[8:] {
		bits |= binary.LittleEndian.Uint64([]byte(text[:8]))
	}
	for i := range len(text) {
		bits |= uint64(text[i])
	}
	return bits
}

func textFlaw(text string) string {
	if len(text) > MaxValueBytes {
		return "is longer than 1024 bytes"
	}
	if !isSound(text) {
		return "is not valid UTF-8"
	}
	return ""
}

// Has reports whether a holds every attribute of subset.
func (a Attrs) Has(subset Attrs) bool {
	for _, want := range subset {
		if a.Get(want.Name) != want.Value {
			return false
		}
	}
	return true
}

// Pick returns the named attributes in the order of names: with a limit's Per,
// the request's key.
func (a Attrs) Pick(names []string) Attrs {
	picked := make(Attrs, len(names))
	for i, name := range names {
		picked[i] = Attr{name, a.Get(name)}
	}
	return picked
}

// String writes name=value pairs that are safe to print and tell any two
// lists apart: whatever is not a plain word is quoted and escaped.
func (a Attrs) String() string {
	pairs := make([]string, len(a))
	for i, attr := range a {
		pairs[i] = quoteUnlessPlain(attr.Name) + "=" + quoteUnlessPlain(attr.Value)
	}
	return strings.Join(pairs, " ")
}

func quoteUnlessPlain(s string) string {
	odd := func(r rune) bool { return r == ' ' || r == '"' || r == utf8.RuneError || !strconv.IsPrint(r) }
	if s == "" || strings.ContainsFunc(s, odd) {
		return strconv.Quote(s)
	}
	return s
}

func sortedByName(attrs Attrs) Attrs {
	return slices.SortedFunc(slices.Values(attrs), func(a, b Attr) int { return cmp.Compare(a.Name, b.Name) })
}
