package tui

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// undo finds the change that is next, so that the question can name it.
func undo(f frame) {
	waiting := &question{title: "Undo", text: "Looking for the newest change…"}
	waiting.yes = func() { f.say(draw.Warn, "Nothing was undone: the change had not been shown yet.") }
	waiting.during(f, func(ctx context.Context, service admin.Service) func() {
		next, err := nextUndo(ctx, service)
		return func() {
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

const onlyByDeploy = "The policies file is read-only: take its changes back where it comes from."

func whyNotUndoable(f frame, c admin.Change) string {
	switch {
	case c.Undone:
		return "This change has been undone already."
	case c.Kind == admin.ChangeTrial:
		return "This trial is over."
	case f.status.PoliciesReadOnly && slices.Contains([]admin.ChangeKind{admin.ChangeReload, admin.ChangeEdit, admin.ChangeConfirm}, c.Kind):
		return onlyByDeploy
	}
	return "This change cannot be undone. Select another."
}
