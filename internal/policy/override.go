package policy

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

// maxOverrides bounds those of one limit, since lists under like multiply.
const maxOverrides = 500_000

// readsOverridesAlike reports whether the same text gives both limits the same overrides.
func readsOverridesAlike(a, b engine.Limit) bool {
	return a.Name == b.Name && a.Kind == b.Kind && slices.Equal(a.Per, b.Per) && maps.Equal(a.Prefix, b.Prefix)
}

// WithoutOverrides returns a copy of some limits that has none.
func WithoutOverrides(limits []engine.Limit) []engine.Limit {
	limits = slices.Clone(limits)
	for i := range limits {
		limits[i].Overrides = nil
	}
	return limits
}

func (d *document) overrides(l engine.Limit, list *value) (all []engine.Override, err error) {
	if list == nil {
		return nil, nil
	}
	if list.kind != unstable.Array || slices.ContainsFunc(list.items, func(v *value) bool { return v.kind != unstable.Table }) {
		return nil, d.errorAt(list.start, "%s: write each override under [[limits.%s.overrides]], with double brackets", l.Name, l.Name)
	}
	seen := make(map[string]*value, len(list.items))
	for _, item := range list.items {
		some, err := readOverrides(l, item, maxOverrides-len(all))
		if err != nil {
			return nil, d.errorIn(item, l.Name+" override", err)
		}
		for _, o := range some {
			keys := l.ByNetwork(o.Match).JoinLike(o.Like)
			name := engine.Attrs(slices.SortedFunc(slices.Values(keys), func(a, b engine.Attr) int { return cmp.Compare(a.Name, b.Name) })).String()
			earlier := seen[name]
			if earlier == item {
				continue // a long list may well have a network twice
			}
			if earlier != nil {
				return nil, d.errorAt(item.start, "%s: the override on line %d matches {%s} too: merge them", l.Name, d.lineNumber(earlier.start), keys)
			}
			seen[name] = item
			all = append(all, o)
		}
	}
	return all, nil
}

// readOverrides reads one table, which gives an override for each pattern of a list under like.
func readOverrides(l engine.Limit, table *value, room int) (all []engine.Override, err error) {
	var o engine.Override
	for _, v := range table.items {
		if v.key == "match" {
			err = readMatch(&o, l, v)
		} else if v.key != "like" {
			err = setOverrideField(&o, l.Kind, v)
		}
		if err != nil {
			return nil, err
		}
	}
	if table.get("match") == nil && table.get("like") == nil {
		return nil, fieldError("match", `match is missing: add match = { %s = "..." }`, cmp.Or(append(slices.Clone(l.Per), "NAME")...))
	}
	all, err = withPatterns(o, table.get("like"), room)
	for i := 0; i < len(all) && err == nil; i++ {
		err = all[i].Validate(l)
	}
	return all, err
}

func withPatterns(o engine.Override, like *value, room int) ([]engine.Override, error) {
	all := []engine.Override{o}
	if like == nil {
		return all, nil
	}
	if like.kind != unstable.Table {
		return nil, fieldError("like", `like is %s: write it as like = { client = "10.0.0.0/8" }`, describe(like))
	}
	if len(like.items) == 0 && o.Match == nil {
		return nil, fieldError("like", "like is empty: give it a pattern, or write match = {} for every key")
	}
	for _, v := range like.items {
		patterns, err := readPatterns("like", v)
		if err != nil {
			return nil, err
		}
		if len(all)*len(patterns) > room {
			return nil, fieldError("like", "these patterns make more than %s overrides for one limit: %s", show.Count(maxOverrides), keepListsElsewhere)
		}
		var more []engine.Override
		for _, o := range all {
			others := slices.Clip(o.Like)
			for _, pattern := range patterns {
				o.Like = append(others, engine.Attr{Name: v.key, Value: pattern})
				more = append(more, o)
			}
		}
		all = more
	}
	return all, nil
}

func setOverrideField(o *engine.Override, kind engine.Kind, v *value) error {
	f, _ := findField(v.key)
	isNumber := f.IsNumber()
	if others := []string{"match", "like", "block", "exempt", "reason"}; !isNumber && !slices.Contains(others, v.key) {
		// A field of the limit lands here when it is written below an override.
		if slices.Contains(FieldNames(kind), v.key) {
			return fieldError(v.key, "an override cannot have %s: move it up, under the limit's own header", v.key)
		}
		return unknownField(v.key, append(others, numberNames(kind)...))
	}
	text, err := asTyped(v)
	if err != nil {
		return err
	}
	switch {
	case isNumber:
		err = SetNumber(&o.Numbers, v.key, text)
	case v.key == "block":
		o.Block, err = parseBool(v.key, text)
	case v.key == "exempt":
		o.Exempt, err = parseBool(v.key, text)
	default:
		o.Reason = text
	}
	return err
}

func readMatch(o *engine.Override, l engine.Limit, table *value) error {
	if table.kind != unstable.Table {
		return fieldError("match", `match is %s: write it like match = { agent = "acme" }`, describe(table))
	}
	o.Match = engine.Attrs{}
	for _, v := range table.items {
		if v.kind == unstable.Array {
			return fieldError("match", "%.80q is a list: write one override for each value", v.key)
		}
		if err := checkText("match", v.key, v); err != nil {
			return err
		}
		attr := engine.Attr{Name: v.key, Value: v.scalar}
		if meansAllInside(l, attr) {
			o.Like = append(o.Like, attr)
		} else {
			o.Match = append(o.Match, attr)
		}
	}
	return nil
}

// meansAllInside reports whether a value under match is a network, other than
// one that names a single key of a limit that counts by networks.
func meansAllInside(l engine.Limit, attr engine.Attr) bool {
	network, err := netip.ParsePrefix(attr.Value)
	if err != nil || network != network.Masked() {
		return false
	}
	_, byNetwork := l.Prefix[attr.Name]
	return !byNetwork || admin.LooksLikePattern(l, attr)
}
