// Package policy reads the policies file, and edits it in place.
package policy

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/show/spell"
)

// Bounds on a policies file.
const (
	MaxFileBytes = 16 << 20
	maxLimits    = 1000
	maxMembers   = 64
	maxMarks     = 2_000_000
)

// Parse returns the limits of a policies file in file order. Errors are
// [engine.ErrInvalid], and start with name and the line.
func Parse(name string, text []byte) ([]engine.Limit, error) { return parseKnowing(name, text, nil) }

func parseKnowing(name string, text []byte, known []engine.Limit) ([]engine.Limit, error) {
	d, err := parseDocument(name, text)
	if err != nil {
		return nil, err
	}
	return d.limits(known)
}

// limits may take the overrides from those that are known to have the same in their text.
func (d *document) limits(known []engine.Limit) ([]engine.Limit, error) {
	tables, err := d.limitTables()
	if err != nil {
		return nil, err
	}
	limits := make([]engine.Limit, len(tables))
	policies := map[*value][]engine.Limit{}
	for i, table := range tables {
		limits[i], err = d.limit(table, known)
		if err != nil {
			return nil, err
		}
		bare := limits[i]
		bare.Overrides = nil // already checked, each with its own line
		policies[table.parent] = append(policies[table.parent], bare)
	}
	for _, policy := range d.root.get("limits").items {
		if err := engine.ValidateLimits(policies[policy]); err != nil {
			return nil, d.errorInPolicy(policy, err)
		}
	}
	return limits, nil
}

func (d *document) errorInPolicy(policy *value, err error) error {
	e := engine.AsError(err)
	if table := policy.get(strings.TrimPrefix(e.Limit, policy.key+".")); e.Limit != "" {
		return d.errorAt(cmp.Or(table.get(e.Field), table).start, "%s", strings.TrimPrefix(e.Message, "limit "))
	}
	return d.errorAt(policy.start, "%v: split it", err)
}

func (d *document) limitTables() ([]*value, error) {
	const layout = "a limit is a table named [limits.POLICY.LIMIT]"
	var tables []*value
	for _, top := range d.root.items {
		if top.key != "limits" {
			return nil, d.errorAt(top.start, "unknown name %.40q: %s%s", top.key, layout, spell.Hint(top.key, []string{"limits"}))
		}
		if top.kind != unstable.Table {
			return nil, d.errorAt(top.start, "limits is %s: %s", describe(top), layout)
		}
		for _, policy := range top.items {
			if policy.kind != unstable.Table {
				return nil, d.errorAt(policy.start, "limits.%.140s is %s: %s", policy.key, describe(policy), layout)
			}
			for _, table := range policy.items {
				if table.kind != unstable.Table {
					return nil, d.errorAt(table.start, "limits.%.140s is %s: %s", limitName(table), describe(table), layout)
				}
				tables = append(tables, table)
				if len(tables) > maxLimits {
					return nil, d.errorAt(table.start, "more than %d limits: give single keys their numbers with overrides instead", maxLimits)
				}
			}
		}
	}
	if len(tables) == 0 {
		return nil, d.errorAt(0, "the file has no limits: %s, and 'sluice init' writes examples", layout)
	}
	slices.SortStableFunc(tables, func(a, b *value) int { return cmp.Compare(a.start, b.start) })
	return tables, nil
}

func limitName(table *value) string { return table.parent.key + "." + table.key }

func (d *document) limit(table *value, known []engine.Limit) (engine.Limit, error) {
	l := engine.Limit{Name: limitName(table)}
	if err := readLimit(&l, table); err != nil {
		return l, d.errorIn(table, l.Name, err)
	}
	if i := slices.IndexFunc(known, func(k engine.Limit) bool { return readsOverridesAlike(k, l) }); i >= 0 {
		l.Overrides = known[i].Overrides
		return l, nil
	}
	var err error
	l.Overrides, err = d.overrides(l, table.get("overrides"))
	return l, err
}

// errorIn puts err at the line of the field that it names, or else of the table.
func (d *document) errorIn(table *value, what string, err error) error {
	field, member, _ := strings.Cut(engine.AsError(err).Field, ".")
	culprit := cmp.Or(table.get(field).get(member), table.get(field), table)
	if e, ok := errors.AsType[valueError](err); ok {
		culprit = e.value
	}
	return d.errorAt(culprit.start, "%.160s: %v", what, err)
}

// valueError is about one value, which in a long list is far from its field's line.
type valueError struct {
	error
	value *value
}

func (e valueError) Unwrap() error { return e.error }

func readLimit(l *engine.Limit, table *value) error {
	known := append(FieldNames(""), "overrides")
	var typed engine.Attrs
	for _, v := range table.items {
		if !slices.Contains(known, v.key) {
			return unknownField(v.key, known)
		}
		if v.key != "overrides" {
			more, err := typedFields(v)
			if err != nil {
				return err
			}
			typed = append(typed, more...)
		}
	}
	if table.get("kind") == nil {
		return fieldError("kind", `kind is missing: add kind = "window", or %s`, otherKinds())
	}
	if err := SetFields(l, typed); err != nil {
		return err
	}
	if missing := missingRate(l.Kind, func(name string) bool { return table.get(name) != nil }); missing != "" {
		return errMissingRate(l.Kind, missing)
	}
	return l.Validate()
}

func otherKinds() string {
	return "one of " + show.List(slices.DeleteFunc(kindNames(), func(name string) bool { return name == "window" }))
}

// missingRate names a field without which the limit is off, if it is not given
// while another such is.
func missingRate(kind engine.Kind, given func(name string) bool) string {
	rates := rateNames(kind)
	missing := slices.DeleteFunc(slices.Clone(rates), given)
	if len(missing) == 0 || len(missing) == len(rates) {
		return ""
	}
	return missing[0]
}

func rateNames(kind engine.Kind) []string {
	return fieldNames(kind, func(f engine.Field) bool { return f.Rate })
}

func errMissingRate(kind engine.Kind, missing string) error {
	return fieldError(missing, "%s is missing: a %s limit needs both %s (0 turns it off)", missing, kind, show.List(rateNames(kind)))
}
