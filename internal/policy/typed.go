package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
)

// A value in the file is turned into the text that would be typed on the command
// line, so that one parser reads both.

var tableExamples = map[string]string{
	"prefix": `{ client = [24, 56] }`,
	"when":   `{ path = "/api/*" }`,
	"unless": `{ client = "10.0.0.0/8" }`,
	"caps":   `{ pro = 60 }`,
	"ban":    `{ after = 100, within = "1m", for = "15m" }`,
}

// typedFields is asTyped with a field for each member of a table.
func typedFields(v *value) (engine.Attrs, error) {
	if f, _ := findField(v.key); !isTable(f) {
		text, err := asTyped(v)
		return engine.Attrs{{Name: v.key, Value: text}}, err
	}
	if v.kind != unstable.Table {
		return nil, fieldError(v.key, "%s is %s: write it as a table, such as %[1]s = %[3]s", v.key, describe(v), tableExamples[v.key])
	}
	if len(v.items) > maxMembers {
		return nil, fieldError(v.key, "%s has more than %d members", v.key, maxMembers)
	}
	members, err := typedMembers(v)
	for i := range members {
		members[i].Name = v.key + "." + members[i].Name
	}
	return members, err
}

// asTyped is for a field that is not a table.
func asTyped(v *value) (string, error) {
	isList := false
	isText := v.key == "reason"
	f, known := findField(v.key)
	if known {
		_, isList = f.In(new(engine.Limit)).(*[]string)
		_, isText = f.In(new(engine.Limit)).(*string)
	}
	switch {
	case isList && v.kind == unstable.Array:
		return joinNames(v)
	case v.kind == unstable.Array || v.kind == unstable.Table:
		return "", fieldError(v.key, "%s is %s: give it a single value", v.key, describe(v))
	case v.kind != unstable.String && (isList || isText):
		return "", fieldError(v.key, "%s is %s: put it in quotes", v.key, describe(v))
	case f.IsNumber() && strings.TrimSpace(v.scalar) == "":
		return "", fieldError(v.key, "%s is empty: give it a value, or remove it", v.key)
	}
	return plainScalar(v), nil
}

// plainScalar writes a whole number in plain digits, however TOML let it be written.
func plainScalar(v *value) string {
	if n, err := strconv.ParseInt(v.scalar, 0, 64); err == nil && v.kind == unstable.Integer {
		return strconv.FormatInt(n, 10)
	}
	return v.scalar
}

func joinNames(list *value) (string, error) {
	names := make([]string, len(list.items))
	for i, item := range list.items {
		names[i] = item.scalar
		if item.kind != unstable.String || !slices.Equal(splitNames(item.scalar), names[i:i+1]) {
			return "", fieldError(list.key, `%s must list names, each in its own quotes: %[1]s = ["invoice", "payer"]`, list.key)
		}
	}
	return strings.Join(names, ","), nil
}

// typedMembers gives the members of a table in the file as they would be typed.
func typedMembers(table *value) (members engine.Attrs, err error) {
	for _, v := range table.items {
		text, err := typedMember(table.key, v)
		if err != nil {
			return nil, err
		}
		members = append(members, engine.Attr{Name: v.key, Value: text})
	}
	return members, nil
}

func typedMember(field string, v *value) (string, error) {
	name := field + "." + v.key
	f, _ := findField(field)
	_, holdsPatterns := f.In(new(engine.Limit)).(*engine.Patterns)
	if holdsPatterns {
		patterns, err := readPatterns(field, v)
		return show.PatternList(patterns), err
	}
	if v.kind == unstable.Table {
		return "", errDottedName(name, v.key)
	}
	var words []string
	for _, item := range itemsOf(v) {
		if item.kind == unstable.Table || item.kind == unstable.Array || strings.TrimSpace(item.scalar) == "" {
			return "", fieldError(name, "%.160s is %s without a usable value. %s", name, describe(item), f.About)
		}
		words = append(words, plainScalar(item))
	}
	if len(words) == 0 {
		return "", fieldError(name, "%.160s is an empty list", name)
	}
	return strings.Join(words, ", "), nil
}

// readPatterns reads a pattern, or a list of them.
func readPatterns(field string, v *value) (patterns []string, err error) {
	for _, item := range itemsOf(v) {
		if err := checkPattern(field, v.key, item); err != nil {
			return nil, valueError{err, item}
		}
		patterns = append(patterns, item.scalar)
	}
	if len(patterns) == 0 {
		return nil, valueError{fieldError(field, "%.80q is an empty list, which matches nothing", v.key), v}
	}
	return patterns, nil
}

func checkPattern(field, attr string, v *value) error {
	if err := checkText(field, attr, v); err != nil {
		return err
	}
	if _, err := (engine.Attrs{{Name: attr, Value: v.scalar}}).Matcher(); err != nil {
		return fieldError(field, "%s.%v", field, err)
	}
	return nil
}

// checkText is for a value that is compared as text. A number counts only if it has one spelling.
func checkText(field, attr string, v *value) error {
	_, notDigits := strconv.ParseUint(v.scalar, 10, 64)
	switch {
	case v.kind == unstable.Table:
		return errDottedName(field, attr)
	case v.kind != unstable.String && notDigits != nil:
		return fieldError(field, "put the value of %.80q in quotes, since it is compared as text", attr)
	}
	return nil
}

func errDottedName(field, name string) error {
	return fieldError(field, "%.80q is a table: put a name that has dots in quotes", name)
}
