package traffic

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

var sparedPercents = []int{95, 99, 100}

// beyondBurst is the peak of a key that no cap would have spared.
const beyondBurst = math.MaxInt64

// Suggest measures the demand on one of the limits, which must be one that [HasDemand].
// rules supplies the run-time overrides.
func (r *Record) Suggest(ctx context.Context, q admin.SuggestQuery, limit engine.Limit, limits []engine.Limit, rules engine.Host) (out admin.Suggestion, err error) {
	count, err := engine.PageSize(0, cmp.Or(q.Count, previewKeys))
	if err != nil {
		return out, err
	}
	var calls int64
	asked := sampleQuery{
		policies: []string{limit.Policy()}, limits: limits,
		since: q.Since, until: q.Until, length: max(engine.Day, 2*limit.Span()), mostCalls: q.MostCalls,
	}
	out.Basis, err = r.withSample(ctx, asked, func(s *sample) error {
		known, err := learn(ctx, s, Proposal{Before: limits, After: limits, Rules: rules})
		if err != nil {
			return err
		}
		d, err := newDemand(ctx, limits, limit.Name, known)
		if err != nil {
			return err
		}
		err = known.byArrival(ctx, s, func(e *event) {
			calls += int64(flagIf(e.isAsked(), 1))
			d.play(ctx, e)
		})
		if err == nil {
			out.Demand, err = d.sumUp(ctx, count)
			out.Warnings = d.warnings()
		}
		return err
	})
	out.Calls = calls
	return out, err
}

func (d *demand) warnings() (warnings []string) {
	if d.errors > 0 {
		warnings = append(warnings, fmt.Sprintf("%s left out for an error under the limits as they are: %v", show.Plural(d.errors, "call"), d.lastError))
	}
	if d.refusedByOthers > 0 {
		warnings = append(warnings, show.Plural(d.refusedByOthers, "call")+" left out that would be denied under any cap, by another limit or for the cost")
	}
	if d.guesses > 0 {
		warnings = append(warnings, d.describeGuesses())
	}
	if d.assumedHolds > 0 {
		lasts := "its whole lease, since no release is on record"
		if d.typicalHold > 0 {
			lasts = show.Wait(d.typicalHold) + ", the mean of the others"
		}
		warnings = append(warnings, fmt.Sprintf("for %s denied then, a slot is held here for %s", show.Plural(d.assumedHolds, "call"), lasts))
	}
	return warnings
}

// sumUp ends the run, and names count keys in each tier.
func (d *demand) sumUp(ctx context.Context, count int) (admin.Demand, error) {
	d.Finish()
	out := admin.Demand{Limit: d.limit.Name, Kind: d.limit.Kind, Unit: d.limit.Unit(), Tiers: []admin.Spread{}}
	byTier := make([][]admin.KeyPeak, len(d.tiers))
	for _, entry := range d.keys.byKey {
		key := &entry.counts
		out.Overridden += int64(flagIf(key.overridden, 1))
		for _, p := range key.peaks {
			if d.isBucket() {
				numbers := engine.Numbers{Window: key.window, Burst: d.limit.Burst}
				p.peak = cmp.Or(d.SmallestRate(numbers, d.caps, key.uses, p.tier, boundless), beyondBurst)
			}
			byTier[p.tier] = append(byTier[p.tier], admin.KeyPeak{Key: entry.key, Peak: p.peak, Calls: p.calls})
		}
		if err := ctx.Err(); err != nil {
			return out, err
		}
	}
	for i, keys := range byTier {
		if len(keys) > 0 {
			out.Tiers = append(out.Tiers, spreadOf(admin.Spread{Tier: d.tiers[i], Cap: d.caps[i]}, keys, count))
		}
	}
	return out, nil
}

// spreadOf fills in a spread that has its tier and cap.
func spreadOf(s admin.Spread, keys []admin.KeyPeak, count int) admin.Spread {
	slices.SortFunc(keys, func(a, b admin.KeyPeak) int {
		if a.Peak != b.Peak {
			return cmp.Compare(b.Peak, a.Peak)
		}
		return compareKeys(a.Key, b.Key)
	})
	above := func(size int64) int64 {
		return int64(sort.Search(len(keys), func(i int) bool { return keys[i].Peak <= size }))
	}
	s.Keys, s.BeyondBurst, s.Peaks = int64(len(keys)), above(beyondBurst-1), []admin.PeakCount{}
	if s.Cap > 0 {
		s.Hit = above(min(s.Cap, beyondBurst-1))
	}
	for _, percent := range sparedPercents {
		choice := admin.Choice{Percent: percent, Hit: s.BeyondBurst}
		if peak := keys[len(keys)*(100-percent)/100].Peak; peak != beyondBurst {
			choice.Cap, choice.Hit = peak, above(peak)
		}
		s.Choices = append(s.Choices, choice)
	}
	for i, k := range slices.Backward(keys) {
		s.Calls += k.Calls
		if k.Peak == beyondBurst {
			keys[i].Peak = 0
			continue
		}
		upTo := roundUp(k.Peak)
		if k.Peak <= s.Cap {
			upTo = min(upTo, s.Cap)
		}
		if len(s.Peaks) == 0 || s.Peaks[len(s.Peaks)-1].UpTo != upTo {
			s.Peaks = append(s.Peaks, admin.PeakCount{UpTo: upTo})
		}
		s.Peaks[len(s.Peaks)-1].Keys++
	}
	s.Top = slices.Clone(keys[:min(count, len(keys))])
	return s
}

// roundUp leaves two digits.
func roundUp(n int64) int64 {
	step := int64(1)
	for n/step >= 100 {
		step *= 10
	}
	return (n + step - 1) / step * step
}
