package traffic

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/show"
)

const previewKeys = 20

// Proposal is an edit to try on the recorded traffic.
type Proposal struct {
	Before, After []engine.Limit
	// Edited has the names of the limits that differ between the two.
	Edited map[string]bool
	// ReportBy has each policy to replay, and the keys by which to report on it.
	ReportBy map[string]KeyShape
	// Rules supplies the run-time overrides. Those in force now apply throughout.
	Rules engine.Host
	// Measured, if it names a limit of After that [HasDemand], asks for the demand on that.
	Measured string
	// MostCalls is zero for as many as [admin.MostReplayed].
	MostCalls int64
}

// Previewed is a preview, and what its caveats need to know.
type Previewed struct {
	admin.Preview
	// SeenTiers has the tiers of the limits in After that some call was made in.
	SeenTiers map[LimitTier]bool
}

// LimitTier names one of a limit's Caps.
type LimitTier struct{ Limit, Tier string }

type previewCounts struct{ calls, before, after int64 }

// Preview runs up to a day of recorded calls through two new engines, one with
// the limits as they are and one as they would be, and reports where they differ.
func (r *Record) Preview(ctx context.Context, p Proposal) (out Previewed, err error) {
	unkept := p.newAttributes()
	q := sampleQuery{
		policies: slices.Collect(maps.Keys(p.ReportBy)), limits: slices.Concat(p.Before, p.After),
		length: engine.Day, mostCalls: p.MostCalls, needsAllAttrs: len(unkept) > 0,
	}
	basis, err := r.withSample(ctx, q, func(s *sample) (err error) {
		out, err = p.tryOn(ctx, s)
		return err
	})
	basis.Calls = out.Calls
	out.Basis = basis
	if r.past != nil && len(unkept) > 0 && out.Calls > 0 {
		out.Warnings = append(out.Warnings, fmt.Sprintf(
			"no limit uses %s yet, so the record on disk lacks that; only the calls that a running sluice has in memory can show it", show.List(unkept)))
	}
	return out, err
}

func (p Proposal) tryOn(ctx context.Context, s *sample) (out Previewed, err error) {
	known, err := learn(ctx, s, p)
	if err != nil {
		return out, err
	}
	before, errBefore := newRun(ctx, p.Before, known)
	after, errAfter := newRun(ctx, p.After, known)
	measured, errMeasured := newDemand(ctx, p.After, p.Measured, known)
	if err := cmp.Or(errBefore, errAfter, errMeasured); err != nil {
		return out, err
	}
	counters := map[string]*keyCounter[previewCounts]{}
	for policy, shape := range p.ReportBy {
		counters[policy] = &keyCounter[previewCounts]{shape: shape}
	}
	var shadowBefore, shadowAfter int64
	err = known.byArrival(ctx, s, func(e *event) {
		if measured != nil {
			measured.play(ctx, e)
		}
		if !e.isAsked() {
			before.repeat(ctx, e)
			after.repeat(ctx, e)
			return
		}
		counts := &counters[e.Policy].own(e.Attrs).counts
		counts.calls++
		before.take(ctx, e, func(d *engine.Decision) { p.count(d, &counts.before, &shadowBefore) })
		after.take(ctx, e, func(d *engine.Decision) { p.count(d, &counts.after, &shadowAfter) })
	})
	if err != nil {
		return out, err
	}
	before.Finish()
	after.Finish()
	out = Previewed{summarize(counters), known.seenTiers}
	out.WaitsBefore, out.WaitsAfter = before.waits, after.waits
	out.ShadowBefore, out.ShadowAfter = shadowBefore, shadowAfter
	out.Warnings = runWarnings(before, after)
	if known.pathless > 0 && p.changesUseOfPath() {
		out.Warnings = append(out.Warnings, fmt.Sprintf(
			"these figures lack the paths of %s, since forward auth keeps only those that a limit goes by; try the edit in shadow mode", show.Plural(known.pathless, "call")))
	}
	if measured != nil {
		out.Demand = new(admin.Demand)
		*out.Demand, err = measured.sumUp(ctx, previewKeys)
	}
	return out, err
}

// count adds a decision to the denials, or to those that an edited limit only reports.
func (p Proposal) count(d *engine.Decision, denied, shadowed *int64) {
	isEdited := func(shadow engine.Denial) bool { return p.Edited[shadow.Limit] }
	if !d.Allowed {
		*denied++
	} else if !d.Replayed && slices.ContainsFunc(d.Shadow, isEdited) {
		*shadowed++
	}
}

// newAttributes are those that a replayed policy comes to look at.
func (p Proposal) newAttributes() (names []string) {
	for _, l := range p.After {
		for _, name := range l.Attributes() {
			uses := func(old engine.Limit) bool {
				return old.Policy() == l.Policy() && slices.Contains(old.Attributes(), name)
			}
			if !slices.ContainsFunc(p.Before, uses) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// changesUseOfPath reports whether a path that has played no part might play one after the edit.
func (p Proposal) changesUseOfPath() bool {
	useIn := func(limits []engine.Limit) (uses []string) {
		for _, l := range limits {
			if slices.Contains(l.Attributes(), access.PathAttr) {
				uses = append(uses, fmt.Sprint(l.Name, l.Per, l.When, l.Unless, l.Tier, slices.Sorted(maps.Keys(l.Caps))))
			}
		}
		return uses
	}
	before := useIn(p.Before)
	return slices.ContainsFunc(useIn(p.After), func(use string) bool { return !slices.Contains(before, use) })
}

func runWarnings(before, after *run) (warnings []string) {
	if after.errors > before.errors {
		warnings = append(warnings, fmt.Sprintf("%d of these calls would get an error, counted here as a denial: %v", after.errors, after.lastError))
	} else if before.errors > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of these calls get an error from the limits as they are, counted here as a denial: %v", before.errors, before.lastError))
	}
	if after.guesses > before.guesses {
		warnings = append(warnings, after.describeGuesses())
	}
	if after.assumeProxied && after.waits != before.waits {
		warnings = append(warnings, "a limit's wait is for the git proxy and forward auth; none of these calls came that way, and the figures are as if all had")
	}
	return warnings
}

func (p Proposal) changesAWait() bool {
	waits := map[string]engine.Duration{}
	for _, l := range p.Before {
		waits[l.Name] = l.Wait
	}
	return slices.ContainsFunc(p.After, func(l engine.Limit) bool { return l.Wait != waits[l.Name] })
}

func summarize(counters map[string]*keyCounter[previewCounts]) admin.Preview {
	p := admin.Preview{Keys: []admin.PreviewKey{}}
	for _, counter := range counters {
		for _, entry := range counter.byKey {
			n := entry.counts
			p.Calls += n.calls
			p.DeniedBefore += n.before
			p.DeniedAfter += n.after
			switch {
			case n.before == n.after:
				continue
			case n.before == 0:
				p.NewlyLimited++
			case n.after == 0:
				p.Freed++
			}
			given := slices.DeleteFunc(entry.key, func(a engine.Attr) bool { return a.Value == "" })
			p.Keys = append(p.Keys, admin.PreviewKey{Key: given, Calls: n.calls, DeniedBefore: n.before, DeniedAfter: n.after})
		}
	}
	shift := func(k admin.PreviewKey) int64 {
		return max(k.DeniedAfter-k.DeniedBefore, k.DeniedBefore-k.DeniedAfter)
	}
	slices.SortFunc(p.Keys, func(a, b admin.PreviewKey) int {
		return cmp.Or(cmp.Compare(shift(b), shift(a)), compareKeys(a.Key, b.Key))
	})
	p.Keys = p.Keys[:min(len(p.Keys), previewKeys)]
	return p
}
