package tui

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A change is one call that changes the limiter.
type change func(ctx context.Context, service admin.Service) (admin.Change, error)

func changeBy[In any](call func(admin.Service, context.Context, In) (admin.Change, error), in In) change {
	return func(ctx context.Context, s admin.Service) (admin.Change, error) { return call(s, ctx, in) }
}

// send makes the change, announces it if it worked, and hands the outcome to done.
func (c change) send(f frame, done func(error)) {
	f.start(func(ctx context.Context, service admin.Service) func() {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		made, err := c(ctx, service)
		return func() {
			done(err)
			if err == nil {
				announce(f, made)
			}
			f.refresh()
		}
	})
}

func announce(f frame, made admin.Change) {
	text := made.Summary
	if made.ID != 0 && slices.Contains([]admin.ChangeKind{admin.ChangeEdit, admin.ChangeOverride, admin.ChangeTrial}, made.Kind) {
		text += " · u undoes it"
	}
	switch {
	case made.ID == 0:
		f.say(draw.Warn, strings.TrimSpace("Nothing was changed. "+text))
	case len(made.Warnings) > 0:
		f.say(draw.Warn, "✓ "+text+"\n"+strings.Join(made.Warnings, "\n"))
	default:
		f.say(draw.Good, "✓ "+text)
	}
}

func failureText(err error) string {
	if admin.MayHaveApplied(err) {
		return err.Error() + "\nThe change may still have been made: see " + numbered(historyTab) + "."
	}
	return "Not applied: " + err.Error()
}

// ask makes a change once the user has said yes to the question.
func (c change) ask(f frame, q question) {
	q.yes = func() {
		c.send(f, func(err error) {
			if err != nil {
				f.say(draw.Bad, failureText(err))
			}
		})
	}
	f.prompt(&q)
}

func (f frame) author(reason string) admin.Author { return admin.Author{By: f.By, Reason: reason} }

// limitBindings are the keys that act on a limit, wherever one is selected.
func limitBindings(f frame, l admin.LimitStatus) []binding {
	bindings := []binding{keyEdit.does(func() { editLimitForm(f, l) })}
	if i := slices.IndexFunc(f.status.Trials, func(t admin.Trial) bool { return t.Limit == l.Name }); i >= 0 {
		bindings = append(bindings, keyConfirm.does(func() { confirmTrial(f, f.status.Trials[i]) }))
	}
	return bindings
}

// keyBindings are the keys that act on one key of a limit.
func keyBindings(f frame, l admin.LimitStatus, key engine.Attrs, banned bool) []binding {
	arguments := keyArguments(key)
	reset := keyReset
	if banned {
		reset = keyUnban
	}
	return []binding{
		keyOverride.does(func() { overrideForm(f, l.Limit, key, effectNumbers) }),
		keyBlock.does(func() { overrideForm(f, l.Limit, key, effectBlock) }),
		reset.does(func() { resetKey(f, l.Limit, key, banned) }),
		keyCopy.does(func() { f.copy(arguments) }).unless(arguments == "", "This key cannot be written as arguments."),
	}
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

// undo finds the change that is next, so that the question can name it. Until
// then the question is open, and holds the keys that were meant for it.
func undo(f frame) {
	waiting := &question{title: "Undo", text: "Looking for the newest change…"}
	waiting.yes = func() { f.say(draw.Warn, "Nothing was undone: the change had not been shown yet.") }
	f.prompt(waiting)
	f.start(func(ctx context.Context, service admin.Service) func() {
		next, err := nextUndo(ctx, service)
		return func() {
			if !f.dismiss(waiting) {
				return
			}
			switch {
			case err != nil:
				f.say(draw.Bad, err.Error())
			case next == nil && f.status.PoliciesReadOnly:
				f.say(draw.Warn, "There is no trial or override to undo. "+onlyByDeploy)
			case next == nil:
				f.say(draw.Warn, "There is no edit or override to undo.")
			default:
				askToUndo(f, *next)
			}
		}
	})
}

func askToUndo(f frame, c admin.Change) {
	undo := admin.Undo{Change: c.ID, KeepLater: !c.NextUndo, Author: f.author("")}
	q := question{
		title: "Undo", text: fmt.Sprintf("Undo %s?\n%s", show.Text(c.Summary), show.Text(byWhom(c))),
		detail:  append([]draw.Line{draw.Muted.Text("This is the change that will be taken back:")}, changedLines(c.Diff)...),
		command: newCommand(f, "undo"),
	}
	if undo.KeepLater {
		q.text += "\nThe changes made since stay in force."
		q.command = newCommand(f, "undo", strconv.FormatInt(c.ID, 10), "--keep-later")
	}
	changeBy(admin.Service.Undo, undo).ask(f, q)
}

func nextUndo(ctx context.Context, service admin.Service) (*admin.Change, error) {
	for offset := 0; ; offset += engine.DefaultPage {
		changes, err := service.History(ctx, admin.HistoryQuery{Offset: offset, Count: engine.DefaultPage})
		if i := slices.IndexFunc(changes, func(c admin.Change) bool { return c.NextUndo }); i >= 0 {
			return &changes[i], nil
		}
		if err != nil || len(changes) < engine.DefaultPage {
			return nil, err
		}
	}
}
