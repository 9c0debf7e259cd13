package tui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// limitField is the form's field for one of a limit's.
func limitField(f engine.Field, l *engine.Limit) *field {
	about := f.About
	if f.Identity {
		about += " A change starts with no usage."
	}
	fd := textField(f.Name, show.Field(f, l), f.Blank, about)
	if _, isFlag := f.In(l).(*bool); isFlag {
		fd.choices = []string{"false", "true"}
	} else {
		fd.choices = f.Choices
	}
	fd.of = &f
	return fd
}

// limitFields has the fields of a limit: those that make it what it is, and
// the others, of which the numbers come first.
func limitFields(l engine.Limit) (identity, settings []*field) {
	var others []*field
	for _, f := range engine.Fields() {
		switch fd := limitField(f, &l); {
		case f.Identity:
			identity = append(identity, fd)
		case f.IsNumber():
			settings = append(settings, fd)
		default:
			others = append(others, fd)
		}
	}
	return identity, append(settings, others...)
}

func isNumber(fd *field) bool { return fd.of != nil && fd.of.IsNumber() }

func reasonField() *field { return textField("reason", "", "optional", "Why, for the history.") }

func editLimitForm(f frame, l admin.LimitStatus) {
	identity, settings := limitFields(l.Limit)
	trial := textField("for", "", "permanent", "Make it a trial, such as 10m: it reverts by itself unless you confirm it.")
	if f.status.PoliciesReadOnly {
		trial = textField("for", "1h", "only a diff", "How long the trial lasts. To keep it, deploy its diff before then.")
	}
	fm := limitForm(f, admin.EditSet, l.Limit, slices.Concat(settings, identity, []*field{trial, reasonField()}))
	fm.title = draw.Words(draw.Strong.Text("Edit "+l.Name), draw.Muted.Text("now"), limitRule(l))
	if l.Kind.HasCap() {
		fm.preview.suggest(f, l.Name)
	}
	fm.open(f, "")
}

func addLimitForm(f frame, kind engine.Kind) {
	identity, settings := limitFields(engine.Limit{Kind: kind})
	name := textField("name", "", "policy.limit", "Callers ask about the policy, the part before the dot.")
	fm := limitForm(f, admin.EditAdd, engine.Limit{}, slices.Concat([]*field{name}, identity, settings, []*field{reasonField()}))
	fm.title = draw.Strong.Text("Add a limit")
	fm.open(f, "")
}

// limitForm keeps the frame in which it was opened, and so the revision that its author saw.
func limitForm(f frame, op admin.EditOp, before engine.Limit, fields []*field) *form {
	fm := &form{fields: fields, preview: &preview{}}
	if f.status.PoliciesReadOnly && op == admin.EditSet {
		fm.notice = "The policies file is read-only: run a trial, or copy the diff (" + keyPatch.label + ")."
		fm.verb = "start trial"
	} else if f.status.PoliciesReadOnly {
		fm.notice = "The policies file is read-only: this gives a diff to copy and deploy."
		fm.verb = keyPatch.short
	}
	period := fm.field("period")
	period.value = cmp.Or(period.value, "month") // for a limit that is about to become a quota
	fm.applies = func(fd *field) bool {
		return fd.of == nil || fd.of.UsedBy(engine.Kind(fm.value("kind")))
	}
	fm.plan = func() plan { return planEdit(f, fm, op, before) }
	return fm
}

func planEdit(f frame, fm *form, op admin.EditOp, before engine.Limit) plan {
	edit := admin.Edit{Op: op, Limit: before.Name, Revision: f.status.Revision, Author: f.author(fm.value("reason"))}
	after := before
	if err := policy.SetField(&after, "kind", fm.value("kind")); err != nil { // it decides which fields there are
		return plan{err: err}
	}
	for _, fd := range fm.fields {
		var err error
		switch value, given := editedValue(fm, fd, op); {
		case fd.name == "name":
			edit.Limit, after.Name = value, value
		case fd.name == "for":
			edit.For, err = fm.duration("for")
		case fd.name != "reason" && given:
			edit.Fields = append(edit.Fields, engine.Attr{Name: fd.name, Value: value})
			err = policy.SetField(&after, fd.name, value)
		}
		if err != nil {
			return wrongField(fd, err)
		}
	}
	_, taken := f.limit(edit.Limit)
	switch err := after.Validate(); {
	case edit.Limit == "":
		return plan{err: incomplete("Give the limit a name, such as search.per-user.")}
	case err != nil:
		return plan{err: err}
	case op == admin.EditAdd && taken:
		return wrongField(fm.field("name"), engine.Errorf(engine.ErrInvalid, "there is already a limit named %s", edit.Limit))
	case len(edit.Fields) == 0:
		return plan{err: incomplete("Nothing is changed yet.")}
	}
	return planOf(f, edit, after, fm)
}

// planOf is for an edit that has nothing wrong.
func planOf(f frame, edit admin.Edit, after engine.Limit, fm *form) plan {
	p := plan{edit: &edit, change: changeBy(admin.Service.Edit, edit), command: newCommand(f, "limit", "add", edit.Limit).attrs(edit.Fields)}
	if edit.Op == admin.EditSet {
		p.command = newCommand(f, "set", edit.Limit).attrs(edit.Fields).flag("for", fm.value("for"))
	}
	p.command = p.command.flag("reason", edit.Reason)
	if f.status.PoliciesReadOnly && edit.For == 0 {
		return plan{edit: &edit, command: p.command.when(true, "dry-run"), asPatch: true}
	}
	if after.Off() {
		p.askFirst = "This leaves " + edit.Limit + " off: it will count nothing and let every call pass."
	}
	return p
}

// editedValue returns a field's value as an edit takes it, and whether the edit must give it.
func editedValue(fm *form, fd *field, op admin.EditOp) (string, bool) {
	value := strings.TrimSpace(fd.value)
	switch {
	case !fm.applies(fd):
		return "", false
	case value == "" && fd.initial == "" && fd.of != nil && fd.of.Rate:
		return "0", op == admin.EditAdd || fm.field("kind").changed()
	}
	return value, fd.changed() && value != fd.initial || op == admin.EditAdd && fd.name == "kind"
}
