package node

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/show"
)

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
	if !bytes.Equal(old.file.Text, next.file.Text) {
		d.update.Notes[textNote] = next.file.Text
		if e.Limits != nil {
			e.Limits.Text = old.file.Text
			e.Limits.Splices = splicesBetween(old.file.Text, next.file.Text)
		}
	}
	changes := compare(old.limits, next.limits)
	s.Trials = next.trials
	d.setLimits(next)
	if d.n.rules.Source() == limitsSource && sameOverrides(old.file.Limits, next.file.Limits) {
		d.update.Limits = policy.WithoutOverrides(d.update.Limits)
		d.update.KeepsOverrides = true
	}
	d.nextRevision(changes)
	e.Diff = diff(old.effective.Text, next.effective.Text)
	e.Warnings = slices.Concat(next.warnings, warn(changes))
	if e.Limits == nil {
		e.Summary = "loaded " + show.Plural(int64(len(next.limits)), "limit")
		e.Warnings = nil
	}
	return nil
}

func sameOverrides(before, after []engine.Limit) bool {
	return slices.EqualFunc(before, after, func(a, b engine.Limit) bool {
		return a.Name == b.Name && maps.Equal(a.Prefix, b.Prefix) && reflect.DeepEqual(a.Overrides, b.Overrides)
	})
}

func (d *draft) setLimits(r *revision) {
	notes := d.update.Notes
	d.update = r.update
	d.update.Notes = notes
}

// nextRevision drafts a revision that has these changes.
func (d *draft) nextRevision(changes []limitChange) {
	s := &d.state
	s.Revision++
	changed := map[string]int64{}
	maps.Copy(changed, s.Changed)
	for _, c := range changes {
		changed[c.name] = s.Revision
		if c.after == nil {
			delete(changed, c.name)
		}
	}
	s.Changed = changed
	d.entry.describe(changes)
}

func (e *entry) describe(changes []limitChange) {
	e.Summary = summarize(changes)
	for _, c := range changes {
		e.addChanged(c.name)
	}
	if len(changes) == 1 {
		e.Limit = changes[0].name
	}
}

func (e *entry) addChanged(limit string) {
	if i, found := slices.BinarySearch(e.Changed, limit); !found {
		e.Changed = slices.Insert(e.Changed, i, limit)
	}
}

// adoptAndWrite is adopt for a revision whose text the policies file may not have yet.
func (d *draft) adoptAndWrite(next *revision) error {
	if !bytes.Equal(next.file.Text, d.n.text()) {
		d.writeFile = next.file.Text
	}
	return d.adopt(next)
}
