package traffic

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/codec"
)

// formNote spares an event the decoding that was done for the first of its form.
type formNote struct {
	form, applied string
	// outcome is nil for any call but a take.
	outcome *outcome
	// If the form has attributes that no limit uses, stored is the form without those, and isUsed tells them apart.
	stored []byte
	isUsed []bool
	// denier is the limit that denies, or else the first that would.
	denier string
}

// forms has the notes of the latest forms, under one set of limits.
type forms struct {
	// used has each policy's attributes.
	used    map[string][]string
	notes   map[string]*formNote
	latest  *formNote
	scratch []byte
}

func newForms(limits []engine.Limit) forms {
	f := forms{used: map[string][]string{}, notes: map[string]*formNote{}, latest: new(formNote)}
	for _, l := range limits {
		f.used[l.Policy()] = append(f.used[l.Policy()], l.Attributes()...)
	}
	return f
}

// noteOf needs the limits' names by their numbers.
func (f *forms) noteOf(e *fresh, names []string) *formNote {
	if f.latest.form != "" && f.latest.applied == e.applied && strings.HasPrefix(e.shape, f.latest.form) {
		return f.latest
	}
	_, values := splitShape(e.shape)
	form := e.shape[:len(e.shape)-values.Left()]
	f.scratch = append(append(f.scratch[:0], form...), e.applied...)
	f.latest = f.notes[string(f.scratch)]
	if f.latest == nil {
		if len(f.notes) == maxGroups {
			clear(f.notes)
		}
		key := string(f.scratch)
		f.latest = f.newNote(key[:len(form)], key[len(form):], names)
		f.notes[key] = f.latest
	}
	return f.latest
}

func (f *forms) newNote(form, applied string, names []string) *formNote {
	note := &formNote{form: form, applied: applied}
	var e event
	e.readShape(form)
	e.applied = applied
	if e.action == admin.ActionTake {
		note.outcome = newOutcome(&e, names)
	}
	for note.denier = range e.deniers() {
		break
	}
	kept := engine.Request{Policy: e.Policy}
	for _, a := range e.Attrs {
		isUsed := slices.Contains(f.used[e.Policy], a.Name) || a.Name == engine.SentCap || a.Name == engine.SentPer
		note.isUsed = append(note.isUsed, isUsed)
		if isUsed {
			kept.Attrs = append(kept.Attrs, a)
		}
	}
	if len(kept.Attrs) < len(e.Attrs) {
		untagged, _ := beginForm(nil, int(e.flags), e.action, &e.Request)
		whole, _ := splitShape(form)
		tagged := whole.Rest()[len(untagged)-formHeader:]
		stored, start := beginForm(nil, int(e.flags), e.action, &kept)
		note.stored = codec.End(append(stored, tagged...), start)
	}
	return note
}

// formHeader is the flags and the length of a form that is still open.
const formHeader = 2

// storedShape leaves out the attributes that no limit uses. It lasts until the next call of either method.
func (f *forms) storedShape(note *formNote, shape string) string {
	if note.stored == nil {
		return shape
	}
	f.scratch = append(f.scratch[:0], note.stored...)
	values := codec.NewReader(shape[len(note.form):])
	for _, isUsed := range note.isUsed {
		if value := values.BareString(); isUsed {
			f.scratch = codec.BareString(f.scratch, value)
		}
	}
	return codec.View(f.scratch)
}
