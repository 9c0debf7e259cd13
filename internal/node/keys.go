package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

// maxStacked bounds the timed overrides with one match.
const maxStacked = 100

// Override adds or clears run-time overrides.
func (n *Node) Override(ctx context.Context, edit admin.OverrideEdit) (admin.Change, error) {
	return n.change(ctx, func() (admin.Change, error) {
		l, err := n.rules.Limit(edit.Limit)
		if err != nil {
			return admin.Change{}, err
		}
		before, err := n.stackOf(ctx, edit, l)
		if err != nil {
			return admin.Change{}, err
		}
		edit.Match = before.Match
		edit.InFile = false
		d := n.draft(admin.ChangeOverride, admin.Author{By: edit.By, Reason: edit.Reason})
		d.entry.Limit = l.Name
		d.entry.Overrides = &before
		d.entry.Summary = describeOverride(edit.Override)
		d.entry.Warnings = n.overrideWarnings(ctx, edit, l)
		after, target := before.With(edit.Override), describeKeys(l.Name, edit.Match, edit.Like)
		if edit.Clear {
			after.Overrides = nil
			d.entry.Summary = target + ": overrides cleared"
		}
		if edit.Clear && len(before.Overrides) == 0 {
			return d.unchanged(target + " has no run-time override to clear")
		}
		if len(after.Overrides) > maxStacked {
			return admin.Change{}, engine.Errorf(engine.ErrInvalid, "%s already has %d overrides: clear them first", target, maxStacked)
		}
		d.setOverrides(before, after)
		return d.commit(ctx)
	})
}

// stackOf returns the overrides that an edit is about.
func (n *Node) stackOf(ctx context.Context, edit admin.OverrideEdit, l engine.Limit) (engine.OverrideStack, error) {
	if err := checkOverride(edit, l); err != nil {
		return engine.OverrideStack{}, err
	}
	// What is there can be cleared as it is listed, even if it could no longer be made that way.
	asGiven := n.rules.OverrideStack(l.Name, edit.Match, edit.Like)
	if edit.Clear && len(asGiven.Overrides) > 0 {
		return asGiven, nil
	}
	if !edit.Exact {
		if err := n.checkUnambiguous(ctx, l, edit.Match); err != nil {
			return engine.OverrideStack{}, err
		}
	}
	return n.rules.OverrideStack(l.Name, l.ByNetwork(edit.Match), edit.Like), nil
}

func (d *draft) setOverrides(before, after engine.OverrideStack) {
	lines := func(s engine.OverrideStack) []byte {
		var text strings.Builder
		for _, o := range s.Overrides {
			fmt.Fprintf(&text, "%s: %s\n", describeKeys(s.Limit, s.Match, s.Like), show.Effect(o))
		}
		return []byte(text.String())
	}
	_, d.entry.Diff, _ = strings.Cut(diff(lines(before), lines(after)), "\n")
	d.update.Overrides = []engine.OverrideStack{after}
}

// Reset forgets the usage of the keys that match, and lifts their bans.
func (n *Node) Reset(ctx context.Context, reset admin.Reset) (admin.Change, error) {
	return n.change(ctx, func() (admin.Change, error) {
		l, err := n.rules.Limit(reset.Limit)
		if err == nil && !reset.Exact {
			err = n.checkUnambiguous(ctx, l, reset.Match)
		}
		if err != nil {
			return admin.Change{}, err
		}
		match := l.ByNetwork(reset.Match)
		d := n.draft(admin.ChangeReset, reset.Author)
		d.entry.Limit = l.Name
		d.entry.Summary = "reset " + describeKeys(l.Name, match, reset.Like)
		d.update.Reset = &engine.Reset{Limit: l.Name, Match: match, Like: reset.Like, All: reset.All}
		return d.commit(ctx)
	})
}

// Revoke releases someone else's lease, and says so in the history.
func (n *Node) Revoke(ctx context.Context, revoke admin.Revoke) (admin.Change, error) {
	return n.change(ctx, func() (admin.Change, error) {
		holder, err := n.store.Holder(ctx, revoke.ID)
		if err != nil {
			return admin.Change{}, admin.NotApplied(err)
		}
		d := n.draft(admin.ChangeRevoke, revoke.Author)
		d.entry.Summary = fmt.Sprintf("released lease %s of %s %s", show.Word(revoke.ID), holder.Policy, show.Arguments(holder.Attrs))
		limits := n.rules.Limits()
		if i := slices.IndexFunc(limits, func(l engine.Limit) bool { return l.Policy() == holder.Policy && l.Kind.Leases() }); i >= 0 {
			d.entry.Limit = limits[i].Name
		}
		d.update.Release = revoke.ID
		change, err := d.commit(ctx)
		if err == nil {
			n.traffic.FollowUp(admin.ActionRelease, revoke.ID)
		}
		return change, err
	})
}
