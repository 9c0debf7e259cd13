package node

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic"
)

// Preview tells what an edit would have done to up to a day of recorded traffic.
func (n *Node) Preview(ctx context.Context, edit admin.Edit) (admin.Preview, error) {
	var before, after *revision
	err := n.exclusively(ctx, func() (err error) {
		before, err = n.current()
		if err == nil {
			after, err = n.plan(edit, 0)
		}
		return err
	})
	if err != nil {
		return admin.Preview{}, err
	}
	changes, uptime := compare(before.limits, after.limits), n.traffic.Uptime()
	edited := map[string]bool{}
	for _, c := range changes {
		edited[c.name] = true
	}
	p, err := n.traffic.Preview(ctx, traffic.Proposal{
		Before: before.limits, After: after.limits, Edited: edited, Rules: n.rules, Measured: edit.Limit, MostCalls: edit.PreviewCalls,
		ReportBy: reportedBy(slices.Concat(before.limits, after.limits), edited, edit.Limit),
	})
	if err != nil {
		return admin.Preview{}, err
	}
	p.Diff = diff(before.effective.Text, after.effective.Text)
	if n.file.isReadOnly() {
		name := filepath.Base(n.file.location())
		p.Patch = udiff.Unified("a/"+name, "b/"+name, string(before.file.Text), string(after.file.Text))
	}
	p.Warnings = slices.Concat(after.warnings, warn(changes), p.Warnings)
	for _, c := range changes {
		hasEarlierUse := n.store.IsShared() || slices.Contains(n.usedAtStart, c.name) || p.Covers+engine.Millisecond < uptime
		p.Warnings = append(p.Warnings, n.caveats(ctx, c, p, hasEarlierUse)...)
		if p.Demand != nil && c.name == p.Demand.Limit && c.before != nil {
			putChangedFirst(p.Demand.Tiers, c.before)
		}
	}
	return p.Preview, nil
}

func putChangedFirst(tiers []admin.Spread, before *engine.Limit) {
	rank := func(s admin.Spread) int {
		if s.Tier == "" && s.Cap == before.Cap || s.Tier != "" && s.Cap == before.Caps[s.Tier] {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(tiers, func(a, b admin.Spread) int { return rank(a) - rank(b) })
}

// reportedBy returns, for each policy that an edit touches, the attributes and
// networks of the limits that it touches there.
func reportedBy(limits []engine.Limit, edited map[string]bool, named string) map[string]traffic.KeyShape {
	shapes := map[string]traffic.KeyShape{}
	for _, l := range limits {
		if !edited[l.Name] && l.Name != named {
			continue
		}
		shape, known := shapes[l.Policy()]
		if !known {
			shape.Prefix = map[string]engine.PrefixLengths{}
		}
		for _, name := range l.Per {
			if !slices.Contains(shape.Per, name) {
				shape.Per = append(shape.Per, name)
			}
		}
		maps.Copy(shape.Prefix, l.Prefix)
		shapes[l.Policy()] = shape
	}
	return shapes
}
