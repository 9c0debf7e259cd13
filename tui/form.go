package tui

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A form is a dialog of fields, checked after every key.
type form struct {
	title  draw.Line
	fields []*field
	focus  *field
	// applies tells whether a field makes sense beside the others' values.
	applies func(fd *field) bool
	// plan tells what the values amount to.
	plan func() plan
	// notice, if any, is shown above the fields.
	notice string
	// verb says what Enter does.
	verb string
	// preview is nil in a form that has none.
	preview *preview

	// unfolded shows the fields that are not in use too.
	unfolded bool
	planned  plan
	// failure is why the last submission did not work.
	failure string
	busy    bool
}

// A plan is what submitting a form would do. With an error it does nothing.
type plan struct {
	err     error
	command command
	// edit is the one to preview, if any.
	edit *admin.Edit
	// askFirst is a surprise that the user must agree to.
	askFirst string
	// Submitting either makes a change, runs then, or offers the edit as a patch.
	asPatch bool
	change  change
	then    func()
}

// incomplete is the error of a form that needs more, and has nothing wrong.
type incomplete string

func (i incomplete) Error() string { return string(i) }

// wrongField blames an error on one field.
func wrongField(fd *field, err error) plan {
	return plan{err: &engine.Error{Fault: engine.ErrInvalid, Field: fd.name, Message: err.Error()}}
}

func (fm *form) open(f frame, focus string) {
	fm.focus = cmp.Or(fm.field(focus), fm.shown()[0])
	fm.replan(f)
	f.prompt(fm)
}

func (fm *form) shown() []*field {
	return without(fm.fields, func(fd *field) bool { return !fm.applies(fd) || fd.unused() && !fm.unfolded && fd != fm.focus })
}

func (fm *form) unused() []*field {
	return without(fm.fields, func(fd *field) bool { return !fm.applies(fd) || !fd.unused() })
}

// toggleFold needs an unused field.
func (fm *form) toggleFold() {
	fm.unfolded = !fm.unfolded
	if fm.unfolded {
		fm.focus = fm.unused()[0]
	} else if fm.focus.unused() {
		fm.focus = fm.shown()[0]
	}
}

// culprit returns the field that the plan's error blames, if any. A table takes the blame for its members.
func (fm *form) culprit() *field {
	if fm.planned.err == nil {
		return nil
	}
	name := engine.AsError(fm.planned.err).Field
	table, _, _ := strings.Cut(name, ".")
	return cmp.Or(fm.field(name), fm.field(table))
}

func (fm *form) field(name string) *field {
	fd, _ := find(fm.fields, func(fd *field) bool { return fd.name == name })
	return fd
}

func (fm *form) value(name string) string { return strings.TrimSpace(fm.field(name).value) }

// duration reads a field that may be left empty.
func (fm *form) duration(name string) (engine.Duration, error) {
	if fm.value(name) == "" {
		return 0, nil
	}
	d, err := engine.ParseDuration(fm.value(name))
	if err == nil && d == 0 {
		err = engine.Errorf(engine.ErrInvalid, "%s cannot be 0: leave it empty for no end", name)
	}
	return d, err
}

func (fm *form) replan(f frame) {
	fm.planned = fm.plan()
	fm.failure = ""
	if fm.preview != nil {
		fm.preview.show(f, fm.planned.edit)
	}
}

func (fm *form) typed(f frame, msg tea.Msg) {
	if !fm.busy {
		fm.focus.typed(msg)
		fm.replan(f)
	}
}

func (fm *form) close(f frame) {
	if fm.preview != nil {
		fm.preview.close()
	}
	f.dismiss(fm)
}

func (fm *form) bindings(f frame) []binding {
	cancel := keyCancel.does(func() { fm.close(f) })
	if fm.busy {
		return []binding{cancel.called("close")}
	}
	verb := fm.verb
	if fm.planned.asPatch {
		verb = keyPatch.short
	}
	bindings := []binding{
		cancel,
		keySubmit.does(func() { fm.submit(f) }).called(verb),
		keyField.takes(func(press string) {
			shown := fm.shown()
			fm.focus = shown[cycle(slices.Index(shown, fm.focus), len(shown), press)]
			fm.focus.whole = true
		}),
	}
	if len(fm.unused()) > 0 && fm.unfolded {
		bindings = append(bindings, keyFold.does(fm.toggleFold).called("fewer fields"))
	} else if len(fm.unused()) > 0 {
		bindings = append(bindings, keyFold.does(fm.toggleFold))
	}
	if fm.planned.edit != nil && f.status.PoliciesReadOnly && !fm.planned.asPatch {
		bindings = append(bindings, keyPatch.does(func() { offerPatchOf(f, fm) }))
	}
	if text := fm.planned.command.String(); text != "" {
		bindings = append(bindings, keyCopyCommand.does(func() { f.copy(text) }))
	}
	if fm.focus.choices != nil {
		bindings = append(bindings, keyChoose.takes(func(press string) {
			fm.focus.choose(press)
			fm.replan(f)
		}))
	}
	return bindings
}

func (fm *form) submit(f frame) {
	p := fm.planned
	send := func() {
		fm.busy = true
		f.prompt(fm)
		p.change.send(f, func(err error) {
			fm.busy = false
			switch {
			case err == nil:
				fm.close(f)
			case f.dismiss(fm):
				fm.failure = failureText(err)
				if errors.Is(err, engine.ErrConflict) {
					fm.failure += "\nPress Esc and start again from what is there now."
				}
				f.prompt(fm)
			default:
				f.say(draw.Bad, failureText(err))
			}
		})
	}
	switch {
	case p.err != nil:
		fm.failure = p.err.Error()
		if culprit := fm.culprit(); culprit != nil && fm.applies(culprit) {
			fm.focus = culprit
			fm.unfolded = fm.unfolded || culprit.unused()
		}
	case p.asPatch:
		offerPatchOf(f, fm)
	case p.then != nil:
		fm.close(f)
		p.then()
	case p.askFirst != "":
		f.prompt(&question{title: "Are you sure?", text: p.askFirst, command: p.command, yes: send, back: fm})
	default:
		send()
	}
}
