package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/traffic"
)

// mostUsedKeys bounds the keys that a preview holds against a lower cap.
const mostUsedKeys = 1000

// caveats tell what a replay of the record cannot show about one changed limit.
func (n *Node) caveats(ctx context.Context, c limitChange, p traffic.Previewed, hasEarlierUse bool) []string {
	if c.after == nil || c.after.Off() {
		return nil
	}
	isShort := c.after.Span() > p.Covers
	missesUse := isShort && hasEarlierUse && c.before != nil && !c.startsAfresh()
	var warnings []string
	if p.Calls > 0 {
		warnings = c.unseenTiers(p.SeenTiers)
		if missesUse {
			warnings = append(warnings, "these figures may leave out earlier use, since the record is shorter than "+describeSpan(c.after))
		} else if isShort && c.after.Period != "" {
			warnings = append(warnings, "these figures cannot show who would run out later, since the record is shorter than "+describeSpan(c.after))
		}
	}
	if missesUse && c.after.Span() >= c.before.Span() && !c.after.Shadow {
		warnings = append(warnings, n.deniedAtOnce(ctx, c)...)
	}
	return warnings
}

func describeSpan(l *engine.Limit) string {
	if l.Period != "" {
		return fmt.Sprintf("the %s that %s counts by", l.Period, l.Name)
	}
	return fmt.Sprintf("the %s window of %s", l.Window, l.Name)
}

// unseenTiers names the tiers whose cap changes, and in which no recorded call was made.
func (c limitChange) unseenTiers(seen map[traffic.LimitTier]bool) []string {
	var unseen []string
	for _, tier := range slices.Sorted(maps.Keys(c.after.Caps)) {
		if c.knewTier(tier) && c.before.Caps[tier] == c.after.Caps[tier] {
			continue
		}
		if !seen[traffic.LimitTier{Limit: c.name, Tier: tier}] {
			unseen = append(unseen, tier)
		}
	}
	return describeUnseen(c.after, unseen)
}

// knewTier reports whether the keys of a tier have been marked with it.
func (c limitChange) knewTier(tier string) bool {
	if c.before == nil || c.before.Tier != c.after.Tier {
		return false
	}
	_, had := c.before.Caps[tier]
	return had
}

// sizeIn is what a key of a tier can hold. Zero is off.
func sizeIn(l *engine.Limit, tier string) int64 {
	size, has := l.Caps[tier]
	if !has {
		size = l.Cap
	}
	if size == 0 {
		return 0
	}
	return cmp.Or(l.Burst, size)
}

// sizesAfter returns the sizes that the edit may give a key which is marked with a
// tier now, least first. A key is not marked with a tier that had no cap of its own.
func (c limitChange) sizesAfter(marked string) []int64 {
	if c.before.Tier != c.after.Tier {
		marked = ""
	}
	sizes := []int64{sizeIn(c.after, marked)}
	for tier := range c.after.Caps {
		if marked == "" && !c.knewTier(tier) {
			sizes = append(sizes, sizeIn(c.after, tier))
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// deniedAtOnce tells of the keys that have already used all that a lower cap leaves them.
func (n *Node) deniedAtOnce(ctx context.Context, c limitChange) []string {
	page, _ := n.store.Keys(ctx, engine.KeyQuery{Limit: c.name, Order: engine.ByUsed, Count: mostUsedKeys, Live: true}) // no page, no warning
	var over []engine.Usage
	var least int64
	verb := "would"
	for _, u := range page.Keys {
		sizes := c.sizesAfter(u.Tier)
		fills := func(size int64) bool { return size > 0 && size <= u.Used && size < sizeIn(c.before, u.Tier) }
		i := slices.IndexFunc(sizes, fills)
		if i < 0 || u.Overridden {
			continue
		}
		if i > 0 || !fills(sizes[len(sizes)-1]) {
			verb = "could, depending on the tier,"
		}
		over = append(over, u)
		least = min(cmp.Or(least, sizes[i]), sizes[i])
	}
	if len(over) == 0 {
		return nil
	}
	count := show.Plural(int64(len(over)), "key")
	if len(page.Keys) == mostUsedKeys && page.Keys[mostUsedKeys-1].Used >= least {
		count = "at least " + count
	}
	return []string{fmt.Sprintf("%s %s be denied at once, having used %s or more already, such as %s",
		count, verb, show.Count(least), describeKeys(c.name, over[0].Key, nil))}
}
