package traffic

import (
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/codec"
)

// formNote spares an event the decoding that was done for the first of its form.
type formNote struct {
	// stored lacks the attributes that no limit uses. If there are any, isUsed tells them apart.
	stored *storedForm
	isUsed []bool
	// outcome is nil for any call but a take.
	outcome *outcome
	// denier is the limit that denies, or else the first that would.
	denier string
}

// notedForm is one of a chunk's.
type notedForm struct {
	*formNote
	grounds
	termsHash, groundsHash uint64
}

// forms has the notes of the latest forms, under one set of limits.
type forms struct {
	// used has each policy's attributes.
	used map[string][]string
	// notes are by forms without their grounds.
	notes   map[chunkForm]*formNote
	noted   []notedForm
	scratch []byte
}

func newForms(limits []engine.Limit) forms {
	f := forms{used: map[string][]string{}, notes: map[chunkForm]*formNote{}}
	for _, l := range limits {
		f.used[l.Policy()] = append(f.used[l.Policy()], l.Attributes()...)
	}
	return f
}

// note needs the limits' names by their numbers. What it returns lasts until the next call.
func (f *forms) note(list []chunkForm, names []string) []notedForm {
	f.noted = f.noted[:0]
	for _, form := range list {
		key := chunkForm{form: form.form, applied: form.applied}
		note := f.notes[key]
		if note == nil {
			if len(f.notes) == maxGroups {
				clear(f.notes)
			}
			note = f.newNote(key, names)
			f.notes[key] = note
		}
		f.noted = append(f.noted, notedForm{note, form.grounds, hashOf(form.terms), form.hash()})
	}
	return f.noted
}

func (f *forms) newNote(form chunkForm, names []string) *formNote {
	note := new(formNote)
	var e event
	e.readForm(form.form, "")
	e.applied = form.applied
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
	if len(kept.Attrs) == len(e.Attrs) {
		note.stored, note.isUsed = newStoredForm(form.form), nil
		return note
	}
	untagged, whole := beginForm(nil, int(e.flags), e.action, &e.Request), fieldsOf(form.form)
	tagged := whole.Rest()[len(untagged)-formHeader:]
	stored := append(beginForm(nil, int(e.flags), e.action, &kept), tagged...)
	note.stored = newStoredForm(string(endForm(stored, nil)))
	return note
}

// usedValues leaves out those of attributes that no limit uses. They are appended to the scratch.
func (f *forms) usedValues(note *formNote, all string) string {
	start, values := len(f.scratch), codec.NewReader(all)
	for _, isUsed := range note.isUsed {
		if value := values.BareString(); isUsed {
			f.scratch = codec.BareString(f.scratch, value)
		}
	}
	return codec.View(f.scratch[start:])
}
