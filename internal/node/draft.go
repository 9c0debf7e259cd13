package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// exclusively runs f while no change is under way, once the history has caught
// up with the engine. It starts again if another node got in first.
func (n *Node) exclusively(ctx context.Context, f func() error) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	for {
		err := admin.NotApplied(n.refresh(ctx))
		if err == nil {
			err = f()
		}
		if !errors.Is(err, ErrStale) {
			return err
		}
	}
}

func (n *Node) refresh(ctx context.Context) error {
	if err := n.store.Refresh(ctx); err != nil {
		return err
	}
	if err := n.recordTrialEnds(ctx); err != nil {
		return err
	}
	return n.restoreRevision(ctx)
}

// change is [Node.exclusively] for a function that makes a change.
func (n *Node) change(ctx context.Context, f func() (admin.Change, error)) (c admin.Change, err error) {
	err = n.exclusively(ctx, func() error {
		c, err = f()
		return err
	})
	return c, err
}

// draft is a change being put together. Nothing happens until commit.
type draft struct {
	n      *Node
	state  state
	entry  entry
	update engine.Update
	// writeFile is the text that the policies file must get, if any.
	writeFile []byte
}

func (n *Node) draft(kind admin.ChangeKind, author admin.Author) *draft {
	d := &draft{n: n, state: n.state(), update: engine.Update{Notes: map[string][]byte{}}}
	d.entry.Change = admin.Change{ID: d.state.Last + 1, Time: n.entryTime(), Kind: kind, Author: author}
	return d
}

func (n *Node) entryTime() time.Time { return n.rules.Wall().UTC().Truncate(time.Millisecond) }

// unchanged is the answer to a change that changes nothing.
func (d *draft) unchanged(summary string) (admin.Change, error) {
	c := d.entry.Change
	c.ID = 0
	c.Summary = summary
	c.Diff = ""
	c.Revision = d.n.state().Revision
	return c, nil
}

// commit writes the file first: it is the truth, so after a crash between the
// two steps the edit is found there and loaded like an outside one.
func (d *draft) commit(ctx context.Context) (admin.Change, error) {
	n, oldText := d.n, d.n.text()
	if err := d.check(ctx); err != nil {
		return admin.Change{}, admin.NotApplied(err)
	}
	d.addToHistory()
	if d.writeFile != nil {
		if err := n.file.replace(oldText, d.writeFile); err != nil {
			return admin.Change{}, err
		}
	}
	// From here on, a caller who hangs up must not leave the file ahead of the store.
	keys, err := n.store.Apply(context.WithoutCancel(ctx), d.update)
	if err != nil {
		if d.writeFile != nil && !bytes.Equal(n.text(), d.writeFile) {
			_ = n.file.replace(d.writeFile, oldText) // failing that, it is loaded as an outside edit
		}
		return admin.Change{}, err
	}
	c := d.entry.Change
	c.Keys = keys
	c.NextUndo = d.state.Undo == c.ID && n.checkUndoable(d.state, d.entry) == nil
	c.Undoable = c.NextUndo
	n.log.Info(c.Summary, "change", c.ID, "kind", c.Kind, "by", c.By, "reason", c.Reason, "revision", c.Revision)
	return c, nil
}

func (d *draft) check(ctx context.Context) error {
	if err := cmp.Or(engine.CheckText("a name or reason", d.entry.By), engine.CheckText("a name or reason", d.entry.Reason)); err != nil {
		return err
	}
	if health := d.n.store.Health(); health.Error != "" && !health.Partial {
		return engine.Errorf(engine.ErrUnavailable, "nothing was changed, since the store is failing: %s", health.Error)
	}
	return ctx.Err()
}
