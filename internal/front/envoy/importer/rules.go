package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front/envoy/descriptor"
)

// At each level a value goes to its exact entry, or to the first wildcard that it
// matches, or to the entry without a value, and never turns back. So a rule
// applies if each value matches its own entry, and none that goes before that.

// rule is an entry, with those that lead to it.
type rule struct {
	*entry
	path []level
	// hiddenBy is set if no descriptor can get here.
	hiddenBy *entry
}

type level struct {
	*entry
	// unless has the patterns of the entries that go first.
	unless []string
}

// A sibling is an entry, made ready to be compared with each other of its key.
type sibling struct {
	*entry
	text    string
	matches func(value string) bool
}

// appendRules appends the rules below a parent, in the order in which they are written.
func appendRules(rules []rule, parent rule, entries []*entry) []rule {
	byKey := map[string][]sibling{}
	for _, e := range entries {
		byKey[e.key] = append(byKey[e.key], sibling{e, e.pattern(), e.matcher()})
	}
	for _, e := range entries {
		r := rule{entry: e, hiddenBy: parent.hiddenBy}
		var unless []string
		if r.hiddenBy == nil && !e.isExact() {
			unless, r.hiddenBy = e.goesAfter(byKey[e.key])
		}
		r.path = append(slices.Clip(parent.path), level{e, unless})
		rules = appendRules(append(rules, r), r, e.children)
	}
	return rules
}

// goesAfter returns the patterns of the siblings that take some values from an
// entry that is not exact, or else one that takes them all.
func (e *entry) goesAfter(siblings []sibling) (patterns []string, takesAll *entry) {
	matchesOwn := e.matcher()
	isBefore := true
	for _, other := range siblings {
		isBefore = isBefore && other.entry != e
		switch {
		case other.isExact():
			if matchesOwn(other.value) {
				patterns = append(patterns, other.text)
			}
		case other.value == "" || !isBefore && e.value != "" || !mayOverlap(e.wildcard(), other.value):
			continue
		case other.matches(e.wildcard()):
			return nil, other.entry
		default:
			patterns = append(patterns, other.text)
		}
	}
	return patterns, nil
}

func (e *entry) wildcard() string {
	if e.value == "" {
		return "*"
	}
	return e.value
}

// matcher matches nothing if the pattern is too long, which its limit then reports.
func (e *entry) matcher() func(value string) bool {
	matches, err := engine.Attrs{{Value: e.pattern()}}.Matcher()
	return func(value string) bool { return err == nil && matches(engine.Attrs{{Value: value}}) }
}

// mayOverlap reports whether some value matches two wildcards, for which their ends must agree.
func mayOverlap(a, b string) bool {
	aStart, bStart := a[:strings.Index(a, "*")], b[:strings.Index(b, "*")]
	aEnd, bEnd := a[strings.LastIndex(a, "*")+1:], b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(aStart, bStart) || strings.HasPrefix(bStart, aStart)) &&
		(strings.HasSuffix(aEnd, bEnd) || strings.HasSuffix(bEnd, aEnd))
}

func (e *entry) pattern() string {
	if e.isExact() {
		return asText(descriptor.Value(e.value))
	}
	return asText(e.wildcard())
}

var startsAsNetwork = regexp.MustCompile(`^\s*[[:xdigit:]]*[.:][[:xdigit:].:]*/`)

// asText returns a pattern in which only stars have a meaning.
func asText(text string) string {
	text = strings.ReplaceAll(text, `\`, `\\`)
	if startsAsNetwork.MatchString(text) {
		return strings.Replace(text, "/", `\/`, 1)
	}
	return text
}

// attributes returns the name of each level's, and the pattern of their keys.
func (r rule) attributes() (names []string, keys string) {
	for _, l := range r.path {
		names = append(names, l.key)
	}
	names, keys = descriptor.Names(names)
	return names, asText(keys)
}

// limit has no name yet, and replaces nothing.
func (r rule) limit() engine.Limit {
	names, keys := r.attributes()
	l := engine.Limit{Kind: engine.Quota, When: engine.Patterns{descriptor.Keys: {keys}}, Unless: engine.Patterns{}, Shadow: r.shadow}
	for i, level := range r.path {
		if level.value != "" {
			l.When[names[i]] = []string{level.pattern()}
		}
		if len(level.unless) > 0 {
			l.Unless[names[i]] = level.unless
		}
		if !level.isExact() && !level.shared {
			l.Per = append(l.Per, names[i])
		}
	}
	l.Cap, l.Period = r.rate.requests, r.rate.unit
	if l.Period == "" {
		l.Period = "second" // it is off, but a quota needs one
	}
	if r.blocks() {
		l.Overrides = []engine.Override{{Match: engine.Attrs{}, Block: true}}
	}
	return l
}

// blocks is false in shadow mode, since a block holds there too.
func (r rule) blocks() bool { return r.rate.unit != "" && r.rate.requests == 0 && !r.shadow }

func (r rule) String() string {
	words := make([]string, len(r.path))
	for i, l := range r.path {
		words[i] = l.String()
		if l.shared {
			words[i] += " together"
		} else if l.isWildcard() {
			words[i] = "each " + words[i]
		}
	}
	return strings.Join(words, ", ")
}
