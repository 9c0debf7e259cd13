package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show/spell"
)

// FieldNames lists the fields that a limit of this kind can have, in the order
// in which they are written. With no kind it lists those of all kinds.
func FieldNames(kind engine.Kind) []string {
	return fieldNames(kind, func(engine.Field) bool { return true })
}

func numberNames(kind engine.Kind) []string { return fieldNames(kind, engine.Field.IsNumber) }

func fieldNames(kind engine.Kind, wanted func(engine.Field) bool) (names []string) {
	for _, f := range fields {
		if wanted(f) && (f.UsedBy(kind) || !slices.Contains(engine.Kinds(), kind)) {
			names = append(names, f.Name)
		}
	}
	return names
}

var fields = engine.Fields()

func findField(name string) (engine.Field, bool) {
	if i := slices.IndexFunc(fields, func(f engine.Field) bool { return f.Name == name }); i >= 0 {
		return fields[i], true
	}
	return engine.Field{}, false
}

// SetFields is [SetField] for several fields, in any order.
func SetFields(l *engine.Limit, typed engine.Attrs) error {
	// The kind decides which other fields there are, and a table is cleared before it gets members.
	turn := func(f engine.Attr) int {
		switch {
		case f.Name == "kind":
			return 0
		case strings.Contains(f.Name, "."):
			return 2
		}
		return 1
	}
	unshareTables(l)
	for _, f := range slices.SortedStableFunc(slices.Values(typed), func(a, b engine.Attr) int { return turn(a) - turn(b) }) {
		if err := setField(l, f.Name, f.Value); err != nil {
			return err
		}
	}
	return nil
}

// SetField sets one field from text as it is typed: cap=5, window=90s,
// per=invoice,payer, caps.pro=60. An empty text clears an optional field, and a new kind
// clears the numbers that it does not use. Whether the fields fit together is
// for [engine.Limit.Validate] to say.
func SetField(l *engine.Limit, name, text string) error {
	return SetFields(l, engine.Attrs{{Name: name, Value: text}})
}

func setField(l *engine.Limit, name, text string) error {
	fieldName, member, isMember := strings.Cut(name, ".")
	f, known := findField(fieldName)
	if !known {
		return unknownField(fieldName, FieldNames(l.Kind))
	}
	blank := strings.TrimSpace(text) == ""
	if blank && f.Rate && f.GivenIn(l) {
		// An unset shell variable must not turn a limit off.
		return fieldError(name, "%s cannot be empty; %s=0 turns the limit off", name, name)
	}
	if !blank && l.Kind != "" && !f.UsedBy(l.Kind) {
		return fieldError(f.Name, "%v%s", f.CheckUsedBy(l.Kind), otherNameHint(f.Name, l.Kind))
	}
	if !utf8.ValidString(name) || !utf8.ValidString(text) {
		return errNotUTF8(f)
	}
	if isMember {
		return setMember(f, l, member, text)
	}
	return parseField(f, l, text)
}

func errNotUTF8(f engine.Field) error { return fieldError(f.Name, "%s is not valid UTF-8", f.Name) }

func parseField(f engine.Field, l *engine.Limit, text string) (err error) {
	switch value := f.In(l).(type) {
	case *engine.Kind:
		err = setKind(l, text)
	case *[]string:
		*value = splitNames(text)
	case *string:
		*value = text
		if value != &l.Message { // the others are names
			*value = strings.TrimSpace(text)
		}
	case *engine.Period:
		*value, err = parsePeriod(f, text)
	case *engine.Percent:
		*value, err = parsePercent(f.Name, text)
	case *bool:
		*value, err = parseBool(f.Name, text)
	case *int64:
		*value, err = parseNumber(f.Name, text, parseCount)
	case *engine.Duration:
		*value, err = parseNumber(f.Name, text, parseDuration)
	default:
		err = setTable(f, l, text)
	}
	return err
}

// splitNames reads a,b and also ["a", "b"], as copied from the file.
func splitNames(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,[]"'`, r) })
}

func setKind(l *engine.Limit, text string) error {
	kind := engine.Kind(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(engine.Kinds(), kind) {
		return fieldError("kind", "unknown kind %.40q%s", text, spell.Choices(text, kindNames()))
	}
	l.Kind = kind
	for _, f := range fields {
		if !f.UsedBy(kind) {
			reflect.ValueOf(f.In(l)).Elem().SetZero()
		}
	}
	return nil
}

func kindNames() (names []string) {
	for _, kind := range engine.Kinds() {
		names = append(names, string(kind))
	}
	return names
}

// SetNumber sets one number of an override from text as it is typed. An empty
// text clears it, and zero is an error.
func SetNumber(n *engine.Numbers, name, text string) error {
	f, known := findField(name)
	if !known || !f.IsNumber() {
		return unknownField(name, numberNames(""))
	}
	if !utf8.ValidString(text) {
		return errNotUTF8(f)
	}
	l := &engine.Limit{Numbers: *n}
	if err := parseField(f, l, text); err != nil {
		return err
	}
	if strings.TrimSpace(text) != "" && !f.GivenIn(l) {
		return fieldError(name, "%s cannot be 0 in an override: use --block to deny these keys or --exempt to let them pass "+
			"(in the file, block = true or exempt = true)", name)
	}
	*n = l.Numbers
	return nil
}

func parsePeriod(f engine.Field, text string) (engine.Period, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if name != "" && !slices.Contains(f.Choices, name) {
		return "", fieldError(f.Name, "unknown period %.40q%s", text, spell.Choices(name, f.Choices))
	}
	return engine.Period(name), nil
}

func parseBool(name, text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0", "":
		return false, nil
	}
	return false, fieldError(name, "%s must be true or false, not %.40q", name, text)
}

// otherNames are what other limiters call these fields.
var otherNames = map[string]string{
	"limit": "cap", "max": "cap", "capacity": "cap", "rate": "cap",
	"period": "window", "interval": "window", "duration": "window",
	"type": "kind", "key": "per", "by": "per", "ttl": "lease",
	"timezone": "zone", "time_zone": "zone", "tz": "zone", "tiers": "caps", "plans": "caps", "unit": "counts",
	"if": "when", "except": "unless",
}

func otherNameHint(name string, kind engine.Kind) string {
	if ours := otherNames[name]; slices.Contains(FieldNames(kind), ours) {
		return "; did you mean " + ours + "?"
	}
	return ""
}

func unknownField(name string, known []string) error {
	typed := name
	if ours := otherNames[strings.ToLower(name)]; slices.Contains(known, ours) {
		typed = ours
	}
	return fieldError(name, "unknown field %.40q%s", name, spell.Choices(typed, known))
}

func fieldError(field, format string, args ...any) error {
	return &engine.Error{Fault: engine.ErrInvalid, Field: field, Message: fmt.Sprintf(format, args...)}
}
