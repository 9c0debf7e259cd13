package tui

import (
	"context"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

// offerPatch stands in for an edit that a read-only policies file cannot take.
// back is the dialog to return to, if any, and ifEmpty runs if the file has the edit already.
func offerPatch(f frame, edit admin.Edit, back dialog, ifEmpty func()) {
	const title = "The policies file is read-only"
	edit.For = 0
	edit.PreviewCalls = 1
	waiting := &question{title: title, text: "Working out the diff…", back: back}
	waiting.yes = func() { offerPatch(f, edit, back, ifEmpty) }
	waiting.during(f, func(ctx context.Context, service admin.Service) func() {
		p, err := service.Preview(ctx, edit)
		return func() {
			switch {
			case err != nil:
				f.say(draw.Bad, err.Error())
			case p.Patch == "":
				ifEmpty()
			default:
				f.prompt(&question{
					title: title, text: "Copy this diff of " + edit.Limit + ", to apply where the file comes from?\nNothing changes here until it is deployed.",
					detail: changedLines(p.Patch),
					back:   back,
					yes: func() {
						f.prompt(back)
						f.copy(p.Patch)
						f.say(draw.Plain, "Copied the diff, for git apply or patch -p1.")
					},
				})
			}
		}
	})
}

// offerPatchOf is for the edit in a form, which stays open.
func offerPatchOf(f frame, fm *form) {
	offerPatch(f, *fm.planned.edit, fm, func() { f.say(draw.Warn, "The policies file has these values already.") })
}
