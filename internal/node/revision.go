package node

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/show"
)

// revision is a policies file with trials laid over it.
type revision struct {
	text   []byte
	trials []trial
	// effective is the text as it would be with the trials confirmed.
	effective []byte
	limits    []engine.Limit
	warnings  []string
}

// revise works out the limits of a text and trials. A trial that no longer
// fits the text is dropped.
func (n *Node) revise(text []byte, trials []trial) (r *revision, err error) {
	r = &revision{text: text, effective: text}
	for _, t := range trials {
		tried, err := policy.Apply(n.file.name(), r.effective, t.edit())
		if err != nil {
			r.warnings = append(r.warnings, fmt.Sprintf("the trial of %s %s no longer fits the limits, and has ended", t.Limit, t.Fields))
			continue
		}
		r.effective, r.trials = tried, append(r.trials, t)
	}
	r.limits, err = policy.Parse(n.file.name(), r.effective)
	return r, err
}

// current returns the revision in force.
func (n *Node) current() (*revision, error) {
	s := n.state()
	if s.Revision == 0 {
		return &revision{}, nil
	}
	if n.parsed == nil || n.parsedRevision != s.Revision || !bytes.Equal(n.parsed.text, n.text()) {
		r, err := n.revise(n.text(), s.Trials)
		if err != nil {
			return nil, err
		}
		n.parsed, n.parsedRevision = r, s.Revision
	}
	return n.parsed, nil
}

// adopt drafts the step from the revision in force to the next.
func (d *draft) adopt(next *revision) error {
	old, err := d.n.current()
	if err != nil {
		return err
	}
	s, e := &d.state, &d.entry
	if s.Revision > 0 {
		e.Limits = &limitsBefore{Trials: s.Trials}
	}
	if !bytes.Equal(old.text, next.text) {
		if d.update.Notes[textNote] = next.text; e.Limits != nil {
			e.Limits.Text = old.text
		}
	}
	s.Revision++
	s.Trials, d.update.Limits = next.trials, next.limits
	changes, changed := compare(old.limits, next.limits), map[string]int64{}
	for _, l := range next.limits {
		changed[l.Name] = s.Changed[l.Name]
	}
	for _, c := range changes {
		if c.after != nil {
			changed[c.name] = s.Revision
		}
	}
	s.Changed, e.Summary = changed, summarize(changes)
	e.Diff, e.Warnings = diff(old.effective, next.effective), slices.Concat(next.warnings, warn(changes))
	if len(changes) == 1 {
		e.Limit = changes[0].name
	}
	if e.Limits == nil {
		e.Summary, e.Warnings = "loaded "+show.Plural(int64(len(next.limits)), "limit"), nil
	}
	return nil
}

// limitChange lacks before for a new limit, and after for a removed one.
type limitChange struct {
	name          string
	before, after *engine.Limit
}

// startsAfresh is for a change that has both before and after.
func (c limitChange) startsAfresh() bool {
	return c.before.Kind != c.after.Kind || !slices.Equal(c.before.Per, c.after.Per)
}

func compare(before, after []engine.Limit) (changes []limitChange) {
	old := map[string]*engine.Limit{}
	for i := range before {
		old[before[i].Name] = &before[i]
	}
	for i, l := range after {
		if !reflect.DeepEqual(old[l.Name], &l) {
			changes = append(changes, limitChange{l.Name, old[l.Name], &after[i]})
		}
		delete(old, l.Name)
	}
	for _, l := range before {
		if old[l.Name] != nil {
			changes = append(changes, limitChange{l.Name, old[l.Name], nil})
		}
	}
	return changes
}

func summarize(changes []limitChange) string {
	const shown = 3
	var parts []string
	for _, c := range changes[:min(len(changes), shown)] {
		parts = append(parts, c.String())
	}
	if more := len(changes) - shown; more > 0 {
		parts = append(parts, "and "+show.Plural(int64(more), "more limit"))
	}
	return cmp.Or(strings.Join(parts, "; "), "no limit changed")
}

func (c limitChange) String() string {
	switch {
	case c.before == nil:
		return fmt.Sprintf("added %s (%s, %s)", c.name, c.after.Kind, show.Rule(c.after.Kind, c.after.Numbers))
	case c.after == nil:
		return "removed " + c.name
	}
	var steps []string
	before, after := fieldsOf(c.before), fieldsOf(c.after)
	for _, name := range policy.FieldNames("") {
		if from, to := before.Get(name), after.Get(name); from != to {
			unset := "none"
			if name == "cap" || name == "window" {
				unset = "0"
			}
			steps = append(steps, fmt.Sprintf("%s %s → %s", name, cmp.Or(from, unset), cmp.Or(to, unset)))
		}
	}
	if !reflect.DeepEqual(c.before.Overrides, c.after.Overrides) {
		steps = append(steps, "overrides changed")
	}
	return c.name + ": " + strings.Join(steps, ", ")
}

func fieldsOf(l *engine.Limit) engine.Attrs {
	fields := append(show.Numbers(l.Numbers),
		engine.Attr{Name: "kind", Value: string(l.Kind)},
		engine.Attr{Name: "per", Value: strings.Join(l.Per, ",")},
		engine.Attr{Name: "shadow", Value: strconv.FormatBool(l.Shadow)})
	if l.Message != "" {
		fields = append(fields, engine.Attr{Name: "message", Value: strconv.Quote(l.Message)})
	}
	return fields
}

func warn(changes []limitChange) (warnings []string) {
	for _, c := range changes {
		if c.after == nil {
			continue
		}
		if c.after.Off() {
			warnings = append(warnings, fmt.Sprintf("%s is off: it counts nothing until %s above 0", c.name, lacking(*c.after)))
		}
		if c.before != nil && c.startsAfresh() {
			warnings = append(warnings, c.name+" starts counting afresh, since usage belongs to a limit's kind and per")
		}
	}
	return warnings
}

// lacking names what an off limit needs, with its verb.
func lacking(l engine.Limit) string {
	needsCap := l.Cap == 0 && slices.Contains(l.Kind.Fields(), "cap")
	needsWindow := l.Window == 0 && slices.Contains(l.Kind.Fields(), "window")
	switch {
	case needsCap && needsWindow:
		return "cap and window are"
	case needsCap:
		return "cap is"
	}
	return "window is"
}

const maxDiffBytes = 64 << 10

func diff(before, after []byte) string {
	lines := strings.NewReplacer("\r\n", "\n", "\ufeff", "")
	unified := udiff.Unified("", "", lines.Replace(string(before)), lines.Replace(string(after)))
	if _, hunks, found := strings.Cut(unified, "@@"); found {
		unified = "@@" + hunks
	}
	if len(unified) > maxDiffBytes {
		unified = unified[:strings.LastIndexByte(unified[:maxDiffBytes], '\n')+1] + "@@ the rest is left out @@\n"
	}
	return unified
}
