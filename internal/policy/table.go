package policy

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
)

// Some fields are tables: when, unless, caps, prefix and ban. One member is
// typed after a dot, as in caps.pro=60 or when.method=POST,PUT. A whole table
// is typed as its members with spaces between them, or as the file has it. A
// backslash keeps a comma or a space from being a separator.

func isTable(f engine.Field) bool {
	_, is := show.Members(f, new(engine.Limit))
	return is
}

var banMembers = []string{"ban.after", "ban.within", "ban.for"}

// MemberNames lists what is likely to be typed with a dot for a field of l, such as caps.pro or ban.for.
func MemberNames(f engine.Field, l engine.Limit) (names []string) {
	var members []string
	switch table := f.In(&l).(type) {
	case *engine.Ban:
		return slices.Clone(banMembers)
	case *engine.Patterns:
		members = l.Attributes()
	case *map[string]engine.PrefixLengths:
		members = l.Per
	case *map[string]int64:
		members = slices.Sorted(maps.Keys(*table))
	}
	for _, member := range members {
		names = append(names, f.Name+"."+member)
	}
	return names
}

func setTable(f engine.Field, l *engine.Limit, text string) error {
	members, err := splitMembers(f, strings.TrimSpace(text))
	if err != nil {
		return err
	}
	reflect.ValueOf(f.In(l)).Elem().SetZero()
	for i, m := range members {
		if slices.ContainsFunc(members[:i], func(earlier engine.Attr) bool { return earlier.Name == m.Name }) {
			return fieldError(f.Name, "%s.%.80s is given twice", f.Name, m.Name)
		}
		if err := setMember(f, l, m.Name, m.Value); err != nil {
			return err
		}
	}
	return nil
}

func splitMembers(f engine.Field, text string) (members engine.Attrs, err error) {
	if v := asInFile(f.Name, text); v != nil && v.kind == unstable.Table {
		return typedMembers(v)
	}
	for _, word := range splitUnescaped(text, ' ') {
		parts := splitUnescaped(word, '=')
		switch {
		case word == "":
			continue
		case len(parts) < 2 || parts[1] == "":
			return nil, fieldError(f.Name, "%s has %.80q where it needs NAME=VALUE. %s", f.Name, word, f.About)
		}
		members = append(members, engine.Attr{Name: unescape(parts[0], "= "), Value: strings.Join(parts[1:], "=")})
	}
	return members, nil
}

// asInFile returns nil unless the text is a TOML table or list.
func asInFile(key, text string) *value {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return nil
	}
	d, err := parseDocument(key, []byte(key+" = "+text))
	if err != nil {
		return nil
	}
	return d.root.get(key)
}

// setMember sets one member from text as it is typed. An empty text removes it.
func setMember(f engine.Field, l *engine.Limit, member, text string) (err error) {
	name := f.Name + "." + member
	if list := asInFile(f.Name, strings.TrimSpace(text)); list != nil && list.kind == unstable.Array {
		list.key = member
		text, err = typedMember(f.Name, list)
		if err != nil {
			return err
		}
	}
	switch table := f.In(l).(type) {
	case *engine.Patterns:
		return putMember(table, member, text, func() ([]string, error) { return splitPatterns(text), nil })
	case *map[string]int64:
		return putMember(table, member, text, func() (int64, error) { return parseNumber(name, text, parseCount) })
	case *map[string]engine.PrefixLengths:
		return putMember(table, member, text, func() (engine.PrefixLengths, error) { return parsePrefix(name, text) })
	case *engine.Ban:
		return setBanMember(table, member, text)
	}
	return fieldError(f.Name, "%s is not a table, so it has no %.80q: write %[1]s=VALUE", f.Name, member)
}

// unshareTables lets members be set in place, though other limits may have had the same tables.
func unshareTables(l *engine.Limit) {
	l.When, l.Unless = maps.Clone(l.When), maps.Clone(l.Unless)
	l.Caps, l.Prefix = maps.Clone(l.Caps), maps.Clone(l.Prefix)
}

func putMember[M ~map[string]V, V any](table *M, member, text string, parse func() (V, error)) (err error) {
	changed := *table
	if changed == nil {
		changed = M{}
	}
	delete(changed, member)
	if strings.TrimSpace(text) != "" {
		changed[member], err = parse()
	}
	if len(changed) == 0 {
		changed = nil
	}
	*table = changed
	return err
}

func setBanMember(b *engine.Ban, member, text string) (err error) {
	name := "ban." + member
	switch member {
	case "after":
		b.After, err = parseNumber(name, text, parseCount)
		if err == nil && b.After == 0 && strings.TrimSpace(text) != "" {
			// Elsewhere 0 is off. Here it would be the default, which is the harshest.
			err = fieldError(name, "%s cannot be 0: 1 bans at the first strike, and to ban nobody, remove ban", name)
		}
	case "within":
		b.Within, err = parseNumber(name, text, parseDuration)
	case "for":
		b.For, err = parseNumber(name, text, parseDuration)
	default:
		err = unknownField(name, banMembers)
	}
	return err
}

func parsePrefix(name, text string) (lengths engine.PrefixLengths, err error) {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", /", r) })
	for i := 0; i < len(lengths) && len(words) == len(lengths) && err == nil; i++ {
		lengths[i], err = strconv.Atoi(words[i])
	}
	if err != nil || len(words) != len(lengths) {
		return lengths, fieldError(name, "%.160s needs two lengths, for IPv4 and for IPv6, such as [24, 56], not %.40q", name, text)
	}
	return lengths, nil
}

// splitPatterns allows for a space after each comma.
func splitPatterns(text string) (patterns []string) {
	for _, pattern := range splitUnescaped(text, ',') {
		patterns = append(patterns, unescape(strings.TrimLeft(pattern, " "), ", "))
	}
	return patterns
}

func splitUnescaped(text string, separator byte) (parts []string) {
	start := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case separator:
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	return append(parts, text[start:])
}

// unescape undoes [show.Escape], and leaves any other backslash to the pattern.
func unescape(text, separators string) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) {
			if strings.IndexByte(separators, text[i+1]) < 0 {
				out = append(out, '\\')
			}
			i++
		}
		out = append(out, text[i])
	}
	return string(out)
}
