package node

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/traffic"
)

// Suggest tells what cap a limit would have needed for recorded traffic.
func (n *Node) Suggest(ctx context.Context, q admin.SuggestQuery) (admin.Suggestion, error) {
	var inForce *revision
	var limit engine.Limit
	err := n.exclusively(ctx, func() (err error) {
		limit, err = n.rules.Limit(q.Limit)
		if err == nil {
			inForce, err = n.current()
		}
		return err
	})
	if err != nil {
		return admin.Suggestion{}, err
	}
	i := slices.IndexFunc(inForce.limits, func(l engine.Limit) bool { return l.Name == limit.Name && traffic.HasDemand(l) })
	switch {
	case !limit.Kind.HasCap():
		return admin.Suggestion{}, engine.Errorf(engine.ErrInvalid,
			"%s is a %s, which has no cap; try a window with 'sluice set %[1]s window=DURATION --dry-run'", limit.Name, limit.Kind)
	case i < 0:
		return admin.Suggestion{}, engine.Errorf(engine.ErrInvalid, "%s has no window to count over; set one first, which leaves it off while its cap is 0", limit.Name)
	}
	s, err := n.traffic.Suggest(ctx, q, inForce.limits[i], inForce.limits, n.rules)
	if err != nil {
		return admin.Suggestion{}, err
	}
	if len(s.Tiers) > 0 {
		s.Warnings = append(suggestionCaveats(&limit, s), s.Warnings...)
	}
	return s, nil
}

func suggestionCaveats(l *engine.Limit, s admin.Suggestion) (warnings []string) {
	if l.Span() > s.Covers && !l.Kind.Leases() {
		warnings = append(warnings, "these caps may be too low, since the record is shorter than "+describeSpan(l))
	}
	var unseen []string
	for _, tier := range slices.Sorted(maps.Keys(l.Caps)) {
		if !slices.ContainsFunc(s.Tiers, func(seen admin.Spread) bool { return seen.Tier == tier }) {
			unseen = append(unseen, tier)
		}
	}
	return append(warnings, describeUnseen(l, unseen)...)
}

// describeUnseen is for the tiers in which no recorded call was made, if there are any.
func describeUnseen(l *engine.Limit, tiers []string) []string {
	if len(tiers) == 0 {
		return nil
	}
	var typed []string
	for _, tier := range tiers {
		typed = append(typed, show.Arguments(engine.Attrs{{Name: l.Tier, Value: tier}}))
	}
	return []string{"these figures say nothing of " + show.List(typed) + " in " + l.Name + ", since no recorded call is in such a tier"}
}
