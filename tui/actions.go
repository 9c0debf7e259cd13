package tui

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

// limitBindings are the keys that act on a limit, wherever one is selected.
func limitBindings(f frame, l admin.LimitStatus) []binding {
	bindings := []binding{keyEdit.does(func() { editLimitForm(f, l) })}
	if trial, found := find(f.status.Trials, func(t admin.Trial) bool { return t.Limit == l.Name }); found {
		bindings = append(bindings, confirmBinding(f, trial))
	}
	return bindings
}

// keyBindings are the keys that act on one key of a limit.
func keyBindings(f frame, l admin.LimitStatus, key engine.Attrs, banned bool) []binding {
	reset := keyReset
	if banned {
		reset = keyUnban
	}
	return []binding{
		keyOverride.does(func() { overrideForm(f, l.Limit, key, effectNumbers) }),
		keyBlock.does(func() { overrideForm(f, l.Limit, key, effectBlock) }),
		reset.does(func() { resetKey(f, l.Limit, key, banned) }),
		copyBinding(f, command{}.attrs(key).String()),
	}
}

// copyBinding is for a command or its arguments, which are empty if they cannot be typed.
func copyBinding(f frame, text string) binding {
	return keyCopy.does(func() { f.copy(text) }).unless(text == "", "This key cannot be written as arguments.")
}

func confirmBinding(f frame, t admin.Trial) binding {
	return keyConfirm.does(func() { confirmTrial(f, t) }).unless(t.Paused, "The trial is paused until the file has a limit that it fits.")
}

// needsExact reports whether the limiter could take a key for a pattern.
func needsExact(l engine.Limit, key engine.Attrs) bool {
	return slices.ContainsFunc(key, func(a engine.Attr) bool { return admin.LooksLikePattern(l, a) })
}

func resetKey(f frame, l engine.Limit, key engine.Attrs, banned bool) {
	reset := admin.Reset{Limit: l.Name, Match: key, All: len(key) == 0, Exact: needsExact(l, key), Author: f.author("")}
	q := question{
		title:   "Reset a key",
		text:    fmt.Sprintf("Reset %s under %s?\nWhat it has used is forgotten. This cannot be undone.", keyName(key), l.Name),
		command: newCommand(f, "reset", l.Name).attrs(key).when(reset.Exact, "exact").when(reset.All, "all"),
	}
	if banned {
		q.title = "Lift a ban"
		q.text = fmt.Sprintf("Lift the ban of %s under %s?\nWhat it has used there is forgotten too. This cannot be undone.", keyName(key), l.Name)
	}
	changeBy(admin.Service.Reset, reset).ask(f, q)
}

func releaseLease(f frame, u engine.Usage, lease engine.Lease) {
	revoke := admin.Revoke{ID: lease.ID, Author: f.author("")}
	changeBy(admin.Service.Revoke, revoke).ask(f, question{
		title: "Release a lease",
		text: fmt.Sprintf("Release lease %s, which %s has held under %s for %s?\nIts slot comes free, even if its work goes on. This cannot be undone.",
			show.Text(lease.ID), keyName(u.Key), u.Limit, show.Wait(lease.Age)),
		command: newCommand(f, "release", "--force").operand(lease.ID),
	})
}

func deleteLimit(f frame, l admin.LimitStatus) {
	edit := admin.Edit{Op: admin.EditRemove, Limit: l.Name, Revision: f.status.Revision, Author: f.author("")}
	if f.status.PoliciesReadOnly {
		offerPatch(f, edit, nil, func() {})
		return
	}
	text := fmt.Sprintf("Delete the limit %s (%s) from the policies file?", l.Name, show.LimitRule(l.Limit))
	if !slices.ContainsFunc(f.status.Limits, func(other admin.LimitStatus) bool { return other.Policy() == l.Policy() && other.Name != l.Name }) {
		text += fmt.Sprintf("\nIt is the only limit of the policy %s, so callers who ask for that policy will get an error.", l.Policy())
	}
	changeBy(admin.Service.Edit, edit).ask(f, question{title: "Delete a limit", text: text, command: newCommand(f, "limit", "rm", l.Name)})
}

func clearOverride(f frame, l engine.Limit, o engine.Override) {
	edit := admin.OverrideEdit{
		Override: engine.Override{Limit: l.Name, Match: o.Match, Like: o.Like, By: f.By},
		Clear:    true, All: len(o.Match)+len(o.Like) == 0, Exact: needsExact(l, o.Match),
	}
	changeBy(admin.Service.Override, edit).ask(f, question{
		title:   "Clear an override",
		text:    fmt.Sprintf("Clear the override of %s under %s (%s)?\nAny other run-time override with just this match goes too.", selectionName(o.Match, o.Like), l.Name, show.Effect(o)),
		command: newCommand(f, "override", l.Name).attrs(o.Match).like(o.Like).when(true, "clear").when(edit.Exact, "exact").when(edit.All, "all"),
	})
}

func confirmTrial(f frame, t admin.Trial) {
	confirm := admin.Confirm{Limit: t.Limit, Author: f.author("")}
	ask := func() {
		changeBy(admin.Service.Confirm, confirm).ask(f, question{
			title:   "Confirm a trial",
			text:    fmt.Sprintf("Keep %s on %s, and write it to the policies file?", t.Fields, t.Limit),
			command: newCommand(f, "confirm", t.Limit),
		})
	}
	if !f.status.PoliciesReadOnly {
		ask()
		return
	}
	// Confirming writes all of the limit's trials.
	edit := admin.Edit{Op: admin.EditSet, Limit: t.Limit}
	for _, other := range f.status.Trials {
		if other.Limit == t.Limit {
			edit.Fields = append(edit.Fields, other.Fields...)
		}
	}
	offerPatch(f, edit, nil, ask)
}
