package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// Edit changes the limits, in the file or as a trial.
func (n *Node) Edit(ctx context.Context, edit admin.Edit) (admin.Change, error) {
	return n.change(ctx, func() (admin.Change, error) {
		if n.awaitsSwitch() {
			switched, err := n.switchFile(ctx, edit)
			if err != nil || edit.Text == string(n.text()) {
				return switched, err
			}
			edit.Revision = 0 // it was checked before the switch, which made a revision of its own
		}
		if err := n.loadOutsideEdit(ctx); err != nil {
			return admin.Change{}, err
		}
		d := n.draft(admin.ChangeEdit, edit.Author)
		next, err := n.plan(edit, d.entry.ID)
		if err != nil {
			return admin.Change{}, err
		}
		if bytes.Equal(next.file.Text, n.text()) && slices.EqualFunc(next.trials, d.state.Trials, sameTrial) {
			for _, l := range next.limits {
				if l.Name == edit.Limit {
					d.entry.Warnings = warn([]limitChange{{name: l.Name, after: &l}})
				}
			}
			return d.unchanged("nothing to change")
		}
		if err := d.adoptAndWrite(next); err != nil {
			return admin.Change{}, err
		}
		if edit.For > 0 {
			d.startTrial(next, edit.For)
			d.entry.Kind = admin.ChangeTrial
			d.entry.Limit = edit.Limit
			d.entry.Summary += fmt.Sprintf(" for %s", edit.For)
		}
		return d.commit(ctx)
	})
}

// loadOutsideEdit loads any outside edit before the file is changed, so that it is not lost.
func (n *Node) loadOutsideEdit(ctx context.Context) error {
	if n.state().Revision == 0 { // an empty shared store, which this edit is to fill
		return nil
	}
	err := n.followFile(ctx)
	switch {
	case !errors.Is(err, engine.ErrInvalid):
		return admin.NotApplied(err)
	case n.file.isReadOnly(): // nothing in it can be lost, and a trial must not wait for the next deploy
		return nil
	}
	return fmt.Errorf("nothing was changed; the policies file must be fixed first: %w", err)
}

// plan returns the revision that an edit, as the change with this id, leads to.
func (n *Node) plan(edit admin.Edit, id int64) (*revision, error) {
	s, text := n.state(), n.text()
	if err := s.checkConflict(edit); err != nil {
		return nil, err
	}
	if edit.For < 0 || edit.For > 0 && edit.Op != admin.EditSet {
		return nil, engine.Errorf(engine.ErrInvalid, "only set can be a trial, and for a time above 0")
	}
	if err := edit.Fields.Validate(); err != nil {
		return nil, err
	}
	if _, err := n.current(); err != nil { // while parse still knows its text
		return nil, err
	}
	if edit.For > 0 {
		return n.planTrial(edit, id)
	}
	text, err := n.apply(text, edit)
	if err != nil {
		return nil, err
	}
	next, err := n.revise(text, withoutFields(s.Trials, edit))
	if err != nil {
		return nil, err
	}
	next.endTrialsThatDoNotFit(s.Trials)
	return next, nil
}

func (s state) checkConflict(edit admin.Edit) error {
	what, changed := edit.Limit, s.Changed[edit.Limit]
	if edit.Op == admin.EditReplace {
		what, changed = "the policies file", s.Revision
	}
	if edit.Revision != 0 && changed > edit.Revision {
		return engine.Errorf(engine.ErrConflict, "%s was changed in revision %d, after you looked at revision %d: look again, then repeat the edit", what, changed, edit.Revision)
	}
	return nil
}
