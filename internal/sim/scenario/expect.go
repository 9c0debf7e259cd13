package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show/spell"
)

// The verdicts. A command that works and decides nothing, such as set, is ok.
const (
	allow   = "allow"
	deny    = "deny"
	ok      = "ok"
	failure = "error"
)

// absent is the value of a field that a decision does not have.
const absent = "none"

var decisionFields = []string{"code", "limit", "message", "remaining", "retry_after", "shadow", "warnings"}

// verdictFields lists what can be expected of each verdict.
var verdictFields = map[string][]string{allow: decisionFields, deny: decisionFields, failure: {"message"}, ok: {found, "remaining", "warnings"}}

// found tells whether a release or a refund had anything to give back.
const found = "found"

// An expectation is a verdict with some of its fields. What a command really
// did has the same form, with all of them.
type expectation struct {
	verdict string
	fields  engine.Attrs
}

func (e expectation) String() string { return strings.TrimSpace(e.verdict + " " + e.fields.String()) }

func parseExpectation(text string) (*expectation, error) {
	words, rest, err := splitWords(text)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(rest, arrow):
		return nil, fmt.Errorf("the line has two %s", arrow)
	case len(words) == 0:
		return nil, fmt.Errorf("nothing follows %s: expect allow, deny, ok or error", arrow)
	case len(words) > 100:
		return nil, errors.New("the expectation has too many fields")
	}
	e := &expectation{verdict: strings.ToLower(words[0])}
	known, isVerdict := verdictFields[e.verdict]
	if !isVerdict {
		return nil, fmt.Errorf("unknown verdict %.40q%s", words[0], spell.Choices(words[0], []string{allow, deny, ok, failure}))
	}
	e.fields, err = engine.ParseAttrs(words[1:]...)
	if err != nil {
		return nil, fmt.Errorf("%w: put a value that has spaces in quotes", err)
	}
	for i, f := range e.fields {
		if f.Name == "warning" {
			f.Name = "warnings"
		}
		if !slices.Contains(known, f.Name) {
			return nil, fmt.Errorf("%s has no field %.40q%s", e.verdict, f.Name, spell.Choices(f.Name, known))
		}
		e.fields[i].Name = f.Name
		e.fields[i].Value, err = normalize(f)
		if err != nil {
			return nil, fmt.Errorf("%s: %.200w", f.Name, err)
		}
	}
	return e, nil
}

// normalize spells a value as [observe] does, so that 90s equals 1m30s.
func normalize(f engine.Attr) (string, error) {
	switch {
	case f.Value == "":
		return "", fmt.Errorf("the value is empty; %s means absent", absent)
	case f.Value == absent:
		return absent, nil
	case f.Name == "retry_after":
		d, err := engine.ParseDuration(f.Value)
		return d.String(), err
	case f.Name == found:
		value := strings.ToLower(f.Value)
		if value != "true" && value != "false" {
			return "", fmt.Errorf("%.40q is neither true nor false", f.Value)
		}
		return value, nil
	case f.Name == "warnings" || f.Name == "shadow":
		return limitList(strings.Split(f.Value, ",")), nil
	case f.Name == "remaining":
		n, err := strconv.ParseInt(f.Value, 10, 64)
		if err != nil || n < 0 {
			return "", fmt.Errorf("%.40q is neither a count nor %s", f.Value, absent)
		}
		return strconv.FormatInt(n, 10), nil
	}
	return f.Value, nil
}

func limitList(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}

// observe describes what a command did, leaving out the fields that are absent.
func observe(result any, err error) expectation {
	if err != nil {
		return expectation{failure, engine.Attrs{{Name: "message", Value: err.Error()}}}
	}
	switch r := result.(type) {
	case engine.Explanation:
		return observe(r.Decision, nil)
	case engine.Recorded:
		return expectation{ok, fieldsOf(engine.Decision{Remaining: r.Remaining, Warnings: r.Warnings})}
	case GivenBack:
		return expectation{ok, engine.Attrs{{Name: found, Value: strconv.FormatBool(r.Found)}}}
	case engine.Decision:
		if r.Allowed {
			return expectation{allow, fieldsOf(r)}
		}
		return expectation{deny, fieldsOf(r)}
	}
	return expectation{verdict: ok}
}

func fieldsOf(d engine.Decision) (fields engine.Attrs) {
	add := func(name, value string, present bool) {
		if present {
			fields = append(fields, engine.Attr{Name: name, Value: value})
		}
	}
	var warned, shadowed []string
	for _, denial := range d.Shadow {
		shadowed = append(shadowed, denial.Limit)
	}
	for _, w := range d.Warnings {
		warned = append(warned, w.Limit)
	}
	add("code", string(d.Code), d.Code != "")
	add("limit", d.Limit, d.Limit != "")
	add("message", d.Message, d.Message != "")
	add("remaining", strconv.FormatInt(d.Remaining.N, 10), d.Remaining.Present)
	add("retry_after", d.RetryAfter.String(), d.RetryAfter > 0)
	add("shadow", limitList(shadowed), shadowed != nil)
	add("warnings", limitList(warned), warned != nil)
	return fields
}

func (e expectation) metBy(got expectation) bool {
	if got.fields.Get(found) == "false" && e.fields.Get(found) == "" {
		return false // to have done nothing is ok only if the line says so
	}
	return e.verdict == got.verdict && !slices.ContainsFunc(e.fields, func(want engine.Attr) bool {
		value := got.fields.Get(want.Name)
		if e.verdict == failure {
			return !strings.Contains(value, want.Value)
		}
		return cmp.Or(value, absent) != want.Value
	})
}
