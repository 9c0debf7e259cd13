package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"

	"github.com/go-json-experiment/json/jsontext"
)

func tablePath(limit string) []string {
	return append([]string{"limits"}, strings.SplitN(limit, ".", 2)...)
}

// Table writes a limit, without its overrides, as a policies file could have it.
func Table(l engine.Limit) []byte {
	var pairs []pair
	for _, f := range fields {
		if f.GivenIn(&l) || f.Rate && f.UsedBy(l.Kind) {
			pairs = append(pairs, pair{f.Name, render(f, &l, nil)})
		}
	}
	return []byte(section(tablePath(l.Name), pairs, "\n"))
}

// section writes a table under its own header.
func section(path []string, pairs []pair, newline string) string {
	text := "[" + dottedKey(path) + "]" + newline
	for _, pair := range pairs {
		text += pair.String() + newline
	}
	return text
}

var plainDuration = regexp.MustCompile(`^([0-9]+(ms|[smhd]))+$`)

// renderDuration keeps the units in which it was typed, so that 90s does not become 1m30s.
func renderDuration(d engine.Duration, typed string) string {
	if d == 0 {
		return "0"
	}
	if same, _ := engine.ParseDuration(typed); same == d && plainDuration.MatchString(typed) {
		return quote(typed)
	}
	return quote(d.String())
}

// render writes one of l's fields as TOML.
func render(f engine.Field, l *engine.Limit, typed engine.Attrs) string {
	if isTable(f) {
		return inlineTable(renderMembers(f, l, typed))
	}
	switch value := f.In(l).(type) {
	case *[]string:
		return quoteList(*value)
	case *int64, *bool:
		return cmp.Or(show.Field(f, l), "0")
	case *engine.Duration:
		return renderDuration(*value, typed.Get(f.Name))
	}
	return quote(show.Field(f, l))
}

func inlineTable(pairs []pair) string {
	members := make([]string, len(pairs))
	for i, pair := range pairs {
		members[i] = pair.String()
	}
	return "{ " + strings.Join(members, ", ") + " }"
}

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// quote writes a string in double quotes, where go-toml would choose single ones.
// A JSON string is a TOML string once DEL is escaped too.
func quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // bytes that are not UTF-8 become U+FFFD
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

// renderMembers writes the members of a table as TOML.
func renderMembers(f engine.Field, l *engine.Limit, typed engine.Attrs) (pairs []pair) {
	members, _ := show.Members(f, l)
	for _, m := range members {
		text := m.Value
		switch table := f.In(l).(type) {
		case *engine.Patterns:
			text = quoteList((*table)[m.Name])
			if len((*table)[m.Name]) == 1 {
				text = quote((*table)[m.Name][0])
			}
		case *map[string]engine.PrefixLengths:
			text = "[" + strings.Replace(text, ",", ", ", 1) + "]"
		case *engine.Ban:
			if d, isDuration := map[string]engine.Duration{"within": table.Within, "for": table.For}[m.Name]; isDuration {
				text = renderDuration(d, typed.Get("ban."+m.Name))
			}
		}
		pairs = append(pairs, pair{m.Name, text})
	}
	return pairs
}

// InlineOverride writes an override's keys, numbers and block as one item of a limit's overrides.
func InlineOverride(o engine.Override) string {
	var pairs []pair
	if len(o.Match) > 0 || len(o.Like) == 0 {
		pairs = append(pairs, pair{"match", inlineAttrs(o.Match)})
	}
	if len(o.Like) > 0 {
		pairs = append(pairs, pair{"like", inlineAttrs(o.Like)})
	}
	numbers := &engine.Limit{Numbers: o.Numbers}
	for _, f := range fields {
		if f.IsNumber() && f.GivenIn(numbers) {
			pairs = append(pairs, pair{f.Name, render(f, numbers, nil)})
		}
	}
	if o.Block {
		pairs = append(pairs, pair{"block", "true"})
	}
	return inlineTable(pairs)
}

func inlineAttrs(attrs engine.Attrs) string {
	if len(attrs) == 0 {
		return "{}"
	}
	pairs := make([]pair, len(attrs))
	for i, attr := range attrs {
		pairs[i] = pair{attr.Name, quote(attr.Value)}
	}
	return inlineTable(pairs)
}

// pair is a key, and its value as TOML.
type pair struct{ key, value string }

func (p pair) String() string { return dottedKey([]string{p.key}) + " = " + p.value }

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func dottedKey(path []string) string {
	keys := slices.Clone(path)
	for i, key := range keys {
		if !bareKey.MatchString(key) {
			keys[i] = quote(key)
		}
	}
	return strings.Join(keys, ".")
}
