package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// nextUndo returns the newest change that still stands. It passes over those
// of a read-only file, which only a deploy can take back.
func (n *Node) nextUndo(s state) (entry, bool) {
	isReadOnly := n.file.isReadOnly()
	for id := s.Undo; ; {
		e, found := n.entry(id)
		isDeployed := isReadOnly && e.changedFile()
		if n.replacedAnotherFile(e) {
			return entry{}, false
		}
		if !found || s.stands(e) && !isDeployed {
			return e, found
		}
		id = e.EarlierUndo
	}
}

func (e entry) changedFile() bool { return e.Limits != nil && e.Limits.Text != nil }

// stands reports whether a change is yet to be reverted. A trial that has ended has reverted itself.
func (s state) stands(e entry) bool {
	running := slices.ContainsFunc(s.Trials, func(t trial) bool { return t.Change == e.ID })
	return !e.Undone && (e.Kind != admin.ChangeTrial || running)
}

const onlyByDeploy = "the policies file is read-only, so its changes are taken back where it comes from"

// checkUndoable looks at the change alone, and not at later ones that may be in the way.
func (n *Node) checkUndoable(s state, e entry) error {
	var why string
	switch {
	case e.Undone:
		why = "it has been undone already"
	case !s.stands(e):
		why = "the trial is over"
	case n.replacedAnotherFile(e):
		why = "that would write one policies file's text into another"
	case e.Limits == nil && e.Overrides == nil:
		why = "the history does not hold what was there before it"
	case e.changedFile() && n.file.isReadOnly():
		why = onlyByDeploy
	default:
		return nil
	}
	return engine.Errorf(engine.ErrInvalid, "change %d cannot be undone: %s", e.ID, why)
}

// Undo reverts the newest edit or override that still stands, so repeating it
// goes further back. With KeepLater it reverts the one that is named.
func (n *Node) Undo(ctx context.Context, undo admin.Undo) (admin.Change, error) {
	return n.change(ctx, func() (admin.Change, error) {
		meant, _ := n.toUndo(undo) // as its author saw the history, before any outside edit is loaded
		if meant.Overrides == nil {
			if err := n.loadOutsideEdit(ctx); err != nil {
				return admin.Change{}, err
			}
		}
		e, err := n.toUndo(undo)
		if err != nil {
			return admin.Change{}, err
		}
		if undo.Change != 0 && undo.Change != e.ID || meant.ID != e.ID {
			return admin.Change{}, engine.Errorf(engine.ErrConflict, "nothing was undone, since the newest change is now %d (%s): look again, then repeat the undo", e.ID, e.Summary)
		}
		d := n.draft(admin.ChangeUndo, undo.Author)
		if err := d.revert(e); err != nil {
			return admin.Change{}, err
		}
		if d.state.Undo == e.ID { // otherwise nextUndo steps over it
			d.state.Undo = e.EarlierUndo
		}
		e.Undone = true
		d.putEntry(e)
		return d.commit(ctx)
	})
}

func (n *Node) toUndo(undo admin.Undo) (entry, error) {
	s := n.state()
	if !undo.KeepLater {
		if named, _ := n.entry(undo.Change); named.changedFile() && n.file.isReadOnly() {
			return named, n.checkUndoable(s, named)
		}
		e, found := n.nextUndo(s)
		if !found && n.file.isReadOnly() {
			return entry{}, engine.Errorf(engine.ErrNotFound, "there is no trial or override left to undo, and %s", onlyByDeploy)
		}
		if !found {
			return entry{}, engine.Errorf(engine.ErrNotFound, "there is no edit or override left to undo")
		}
		return e, nil
	}
	if undo.Change == 0 {
		return entry{}, engine.Errorf(engine.ErrInvalid, "to keep the later changes, give the id of the change to undo")
	}
	for e := range n.entries(s) {
		if e.ID == undo.Change {
			return e, n.checkUndoable(s, e)
		}
	}
	return entry{}, engine.Errorf(engine.ErrNotFound, "the history has no change %d", undo.Change)
}

// standingSince returns the changes after e that still stand, newest first.
func (n *Node) standingSince(e entry) (later []entry) {
	s := n.state()
	for other := range n.entries(s) {
		if other.ID <= e.ID {
			break
		}
		if s.stands(other) {
			later = append(later, other)
		}
	}
	return later
}

func errBuiltOn(e, later entry) error {
	return engine.Errorf(engine.ErrConflict, "change %d cannot be undone alone, since change %d (%s) builds on it: undo that one first", e.ID, later.ID, later.Summary)
}

func (d *draft) revert(e entry) error {
	later := d.n.standingSince(e)
	if e.Overrides != nil {
		return d.revertOverride(e, later)
	}
	earlier, err := d.n.revisionWithout(e, later)
	if err != nil {
		return err
	}
	if err := d.adoptAndWrite(earlier); err != nil {
		return err
	}
	d.entry.Limits = nil
	switch {
	case len(d.entry.Changed) > 0:
		d.entry.Summary = fmt.Sprintf("undid change %d: %s", e.ID, d.entry.Summary)
	case e.Kind == admin.ChangeConfirm && len(d.state.Trials) > len(d.n.state().Trials):
		d.entry.Limit = e.Limit
		d.entry.Summary = fmt.Sprintf("undid change %d (%s), which is on trial again", e.ID, e.Summary)
	default:
		d.entry.Summary = fmt.Sprintf("undid change %d (%s)", e.ID, e.Summary)
	}
	return nil
}

func sameAttrs(a, b engine.Attrs) bool { return len(a) == len(b) && a.Has(b) }

func (d *draft) revertOverride(e entry, later []entry) error {
	for _, other := range later {
		if o := other.Overrides; o != nil && other.Limit == e.Limit && sameAttrs(o.Match, e.Overrides.Match) && sameAttrs(o.Like, e.Overrides.Like) {
			return errBuiltOn(e, other)
		}
	}
	now := d.n.rules.Now()
	before := engine.OverrideStack{Limit: e.Limit, Match: e.Overrides.Match, Like: e.Overrides.Like, At: now}
	for _, o := range e.Overrides.Overrides {
		if o.For > 0 {
			o.For = e.Overrides.At.Add(o.For).Sub(now)
			if o.For <= 0 {
				continue
			}
		}
		before.Overrides = append(before.Overrides, o)
	}
	d.setOverrides(d.n.rules.OverrideStack(e.Limit, before.Match, before.Like), before)
	d.entry.Limit = e.Limit
	d.entry.UndidOverride = true
	d.entry.Summary = fmt.Sprintf("undid change %d (%s)", e.ID, e.Summary)
	return nil
}
