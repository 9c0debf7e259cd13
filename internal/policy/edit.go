package policy

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show/spell"
)

// File is the text of a valid policies file, and its limits.
type File struct {
	Text   []byte
	Limits []engine.Limit
}

// Apply returns the file after an edit. Only the bytes of what the edit changes
// differ, and the result is valid. Overrides are the bulk of a large file, so those
// that the edit cannot bear on are taken from f's limits, if it has them.
func (f File) Apply(name string, edit admin.Edit) (File, error) {
	text := []byte(edit.Text)
	var known []engine.Limit
	if edit.Op != admin.EditReplace {
		d, err := parseDocument(name, f.Text)
		if err != nil {
			return File{}, err
		}
		known, err = d.limits(f.Limits)
		if err != nil {
			return File{}, err
		}
		text, err = d.apply(edit, known)
		if err != nil {
			return File{}, err
		}
	}
	limits, err := parseKnowing(name, text, known)
	if err != nil {
		return File{}, err
	}
	return File{text, limits}, nil
}

func (d *document) apply(edit admin.Edit, limits []engine.Limit) (_ []byte, err error) {
	names := make([]string, len(limits))
	for i, l := range limits {
		names[i] = l.Name
	}
	if err := checkGivenOnce(edit.Fields); err != nil {
		return nil, err
	}
	policy, limit, _ := strings.Cut(edit.Limit, ".")
	table := d.root.get("limits").get(policy).get(limit)
	p := &patch{document: d}
	others := slices.DeleteFunc(WithoutOverrides(limits), func(l engine.Limit) bool { return l.Policy() != policy || l.Name == edit.Limit })
	switch {
	case edit.Op == admin.EditAdd && table != nil:
		return nil, engine.Errorf(engine.ErrConflict, "limit %s already exists; 'sluice set' changes it", edit.Limit)
	case edit.Op == admin.EditAdd:
		err = addLimit(p, edit, others)
	case edit.Op != admin.EditSet && edit.Op != admin.EditRemove:
		return nil, fieldError("op", "unknown edit %.40q: use set, add, remove or replace", edit.Op)
	case table == nil:
		return nil, engine.Errorf(engine.ErrNotFound, "unknown limit %.140q%s", edit.Limit, spell.Choices(edit.Limit, names))
	case edit.Op == admin.EditSet:
		err = setLimit(p, table, limits[slices.Index(names, edit.Limit)], edit.Fields, others)
	case len(limits) == 1:
		return nil, fieldError("name", "%s is the only limit, and a policies file needs one: add another first, or turn it off", edit.Limit)
	default:
		err = removeLimit(p, table, others)
	}
	return p.result(), err
}

// checkGivenOnce also refuses a whole table beside one of its members, since one would undo the other.
func checkGivenOnce(typed engine.Attrs) error {
	for i, f := range typed {
		if slices.ContainsFunc(typed[:i], func(earlier engine.Attr) bool { return earlier.Name == f.Name }) {
			return fieldError(f.Name, "%.40q is given twice", f.Name)
		}
		table, _, isMember := strings.Cut(f.Name, ".")
		if isMember && typed.Get(table) != "" {
			return fieldError(table, "%.40s is given as a whole, so %.80s cannot be given too", table, f.Name)
		}
	}
	return nil
}

// validateAmong checks a limit, and that it fits the others of its policy.
func validateAmong(l engine.Limit, others []engine.Limit) error {
	if err := l.Validate(); err != nil {
		return err
	}
	return engine.ValidateLimits(append([]engine.Limit{l}, others...))
}

func removeLimit(p *patch, table *value, others []engine.Limit) error {
	for _, other := range others {
		if slices.Contains(other.Replaces, table.key) || slices.Contains(other.Replaces, limitName(table)) {
			return fieldError("name", "%s names %s under replaces: take it out there first", other.Name, limitName(table))
		}
	}
	p.remove(table)
	return nil
}

func setLimit(p *patch, table *value, before engine.Limit, typed engine.Attrs, others []engine.Limit) error {
	if len(typed) == 0 {
		return fieldError("", "nothing to set: give fields such as cap=100")
	}
	after := before
	if err := SetFields(&after, typed); err != nil {
		return err
	}
	if readsOverridesAlike(before, after) {
		after.Overrides = nil // which are valid still
	}
	if err := validateAmong(after, others); err != nil {
		return err
	}
	changed := func(f engine.Field) bool { return render(f, &before, nil) != render(f, &after, nil) }
	missing := missingRate(after.Kind, func(name string) bool {
		f, _ := findField(name)
		return table.get(name) != nil || changed(f)
	})

	var added []pair
	var removed []*value
	for _, f := range fields {
		old := table.get(f.Name)
		text := render(f, &after, typed)
		cleared := !f.Rate && slices.Contains(typed, engine.Attr{Name: f.Name})
		switch {
		case old == nil:
			if changed(f) || f.Name == missing {
				added = append(added, pair{f.Name, text})
			}
		case !f.UsedBy(after.Kind), changed(f) && (cleared || isTable(f)) && !f.GivenIn(&after):
			removed = append(removed, old)
		case changed(f) && isTable(f) && len(old.items) == 0:
			removed = append(removed, old)
			added = append(added, pair{f.Name, text})
		case changed(f) && isTable(f):
			p.setMembers(old, renderMembers(f, &before, typed), renderMembers(f, &after, typed))
		case changed(f):
			p.replace(old.span, text)
		}
	}
	p.addFields(table, added, removed)
	p.remove(removed...)
	return nil
}

func addLimit(p *patch, edit admin.Edit, others []engine.Limit) error {
	l := engine.Limit{Name: edit.Limit}
	if err := SetFields(&l, edit.Fields); err != nil {
		return err
	}
	if l.Kind == "" {
		return fieldError("kind", "kind is missing: add kind=window, or %s", otherKinds())
	}
	given := func(name string) bool { return strings.TrimSpace(edit.Fields.Get(name)) != "" }
	if missing := missingRate(l.Kind, given); missing != "" {
		return errMissingRate(l.Kind, missing)
	}
	if err := validateAmong(l, others); err != nil {
		return err
	}
	var pairs []pair
	for _, f := range fields {
		if f.GivenIn(&l) || f.Name == "per" || f.Rate && given(f.Name) {
			pairs = append(pairs, pair{f.Name, render(f, &l, edit.Fields)})
		}
	}
	p.addTable(tablePath(l.Name), pairs)
	return nil
}
