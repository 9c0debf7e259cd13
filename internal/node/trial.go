package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/policy"
)

const maxTrials = 100

func (t trial) edit() admin.Edit {
	return admin.Edit{Op: admin.EditSet, Limit: t.Limit, Fields: t.Fields}
}

func sameTrial(a, b trial) bool { return a.Change == b.Change && slices.Equal(a.Fields, b.Fields) }

// planTrial lays a new trial over the running ones. It takes their fields from
// them, so that when it ends the file's values are back, as its author was told.
func (n *Node) planTrial(edit admin.Edit, id int64) (*revision, error) {
	// A trial's end cannot be refused, as an edit that would strand usage is.
	if n.store.IsCluster() && (hasField(edit.Fields, "per") || hasField(edit.Fields, "kind")) {
		return nil, engine.Errorf(engine.ErrInvalid, "on a cluster a trial cannot change per or kind, since its end could move keys to other hash slots and lose their usage: set them without --for")
	}
	next, err := n.revise(n.text(), withoutFields(n.state().Trials, edit))
	if err != nil {
		return nil, err
	}
	if len(next.trials) >= maxTrials {
		return nil, engine.Errorf(engine.ErrInvalid, "%d trials are running already: confirm or undo some first", maxTrials)
	}
	t := trial{Change: id, Trial: policy.Trial{Limit: edit.Limit, Fields: edit.Fields}, Author: edit.Author}
	if err := next.try(n.file.name(), t); err != nil {
		return nil, err
	}
	next.trials = append(next.trials, t)
	return next, nil
}

// startTrial sets the end of a revision's newest trial. It comes last before the
// commit, since what is before it takes seconds with a large file.
func (d *draft) startTrial(r *revision, length engine.Duration) {
	r.trials[len(r.trials)-1].Until = d.n.rules.Now().Add(length)
	r.scheduleTrials()
	d.state.Trials = r.trials
	d.update.Trials = r.update.Trials
	d.entry.Time = d.n.entryTime()
}

// withoutFields returns the trials less the fields that an edit sets.
func withoutFields(trials []trial, edit admin.Edit) (kept []trial) {
	for _, t := range trials {
		if t.Limit == edit.Limit {
			t.Fields = slices.DeleteFunc(slices.Clone(t.Fields), func(f engine.Attr) bool { return hasField(edit.Fields, f.Name) })
		}
		if len(t.Fields) > 0 {
			kept = append(kept, t)
		}
	}
	return kept
}

// hasField reports whether fields set the named one, or the whole table that it is a member of.
func hasField(fields engine.Attrs, name string) bool {
	return slices.ContainsFunc(fields, func(f engine.Attr) bool { return f.Name == name || strings.HasPrefix(name, f.Name+".") })
}

func firstToEnd(trials []trial) trial {
	if len(trials) == 0 {
		return trial{}
	}
	return slices.MinFunc(trials, func(a, b trial) int { return cmp.Compare(a.Until, b.Until) })
}

// The engine ends a trial by itself, so no decision waits for what follows.
// The node only writes the end into its history, when it next gets to it.

// catchUpOnTrials is for calls that show the history or the revision. They go
// on while the store is failing, which is when they are needed most.
func (n *Node) catchUpOnTrials(ctx context.Context) {
	if _, found := n.endedTrial(); found {
		_ = n.exclusively(ctx, func() error { return nil })
	}
}

func (n *Node) endedTrial() (_ trial, found bool) {
	trials := n.state().Trials
	first := firstToEnd(trials)
	return first, len(trials) > 0 && n.rules.Now() >= first.Until
}

// recordTrialEnds dates each entry back to when the trial ended.
func (n *Node) recordTrialEnds(ctx context.Context) error {
	for {
		over, found := n.endedTrial()
		if !found {
			return nil
		}
		d := n.draft(admin.ChangeTrialEnd, admin.Author{By: "sluice", Reason: "the trial was not confirmed"})
		d.state.Trials = slices.DeleteFunc(slices.Clone(d.state.Trials), func(t trial) bool { return t.Change == over.Change })
		d.describeEnd(over)
		late := time.Duration(n.rules.Now().Sub(over.Until))
		d.entry.Time = d.entry.Time.Add(-late).Truncate(time.Millisecond)
		if _, err := d.commit(ctx); err != nil {
			return err
		}
	}
}

// describeEnd works from the limit alone, since parsing a large file takes seconds.
func (d *draft) describeEnd(over trial) {
	var changes []limitChange
	if after, err := d.n.rules.Limit(over.Limit); err == nil && !over.Paused {
		before := after
		_ = policy.SetFields(&before, over.Fields) // what does not fit changed nothing
		changes = compare([]engine.Limit{before}, []engine.Limit{after})
		d.entry.Diff = diff(policy.Table(before), policy.Table(after))
		d.entry.Warnings = warn(changes)
	}
	d.nextRevision(changes)
	d.entry.Limit = over.Limit
}

// endTrialsThatDoNotFit ends the trials that a deliberate edit has just left without a limit to fit.
func (r *revision) endTrialsThatDoNotFit(before []trial) {
	r.warnings = nil
	r.trials = slices.DeleteFunc(r.trials, func(t trial) bool {
		wasRunning := slices.ContainsFunc(before, func(old trial) bool { return old.Change == t.Change && !old.Paused })
		if t.Paused && wasRunning {
			r.warnings = append(r.warnings, fmt.Sprintf("the trial of %s %s no longer fits the limits, and has ended", t.Limit, t.Fields))
		}
		return t.Paused && wasRunning
	})
}

// Confirm writes running trials to the policies file.
func (n *Node) Confirm(ctx context.Context, confirm admin.Confirm) (admin.Change, error) {
	return n.change(ctx, func() (_ admin.Change, err error) {
		if err := n.loadOutsideEdit(ctx); err != nil {
			return admin.Change{}, err
		}
		d, text := n.draft(admin.ChangeConfirm, confirm.Author), n.text()
		var others []trial
		var confirmed []string
		for _, t := range d.state.Trials {
			if t.Limit != confirm.Limit && (confirm.Limit != "" || t.Paused) {
				others = append(others, t)
				continue
			}
			text, err = n.apply(text, t.edit())
			if err != nil {
				return admin.Change{}, err
			}
			confirmed = append(confirmed, t.Limit+" "+t.Fields.String())
			d.entry.Limit = t.Limit
			d.entry.addChanged(t.Limit)
		}
		if len(confirmed) == 0 {
			return admin.Change{}, engine.Errorf(engine.ErrNotFound, "there is no such trial to confirm: it has ended, or none was started with set --for")
		}
		next, err := n.revise(text, others)
		if err == nil {
			err = d.adoptAndWrite(next)
		}
		if err != nil {
			return admin.Change{}, err
		}
		d.entry.Summary = "kept " + strings.Join(confirmed, "; ")
		d.entry.Diff = diff(n.text(), text)
		return d.commit(ctx)
	})
}
