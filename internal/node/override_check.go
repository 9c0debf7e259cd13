package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

func checkOverride(edit admin.OverrideEdit, l engine.Limit) error {
	if len(edit.Match)+len(edit.Like) == 0 && !edit.All {
		return engine.Errorf(engine.ErrInvalid, "name the keys with attribute=value, or pass --all for every key of %s", l.Name)
	}
	o := edit.Override
	if edit.Clear {
		if o.Numbers != (engine.Numbers{}) || o.Block || o.Exempt || o.For != 0 {
			return engine.Errorf(engine.ErrInvalid, "an override cannot be cleared and set at once")
		}
		o.Block = true // so that only its match is in question
	}
	return o.Validate(l)
}

// checkUnambiguous refuses an exact value that looks like a pattern, unless a
// key has it. Taken as it is written, it would name nobody, and seem to work.
func (n *Node) checkUnambiguous(ctx context.Context, l engine.Limit, match engine.Attrs) error {
	for _, attr := range match {
		if !admin.LooksLikePattern(l, attr) {
			continue
		}
		page, err := n.store.Keys(ctx, engine.KeyQuery{Limit: l.Name, Match: engine.Attrs{attr}, Order: engine.ByKey, Count: 1})
		if err != nil {
			return admin.NotApplied(err)
		}
		if page.Total == 0 {
			one := engine.Attrs{attr}
			return &engine.Error{Fault: engine.ErrInvalid, Field: "match", Message: fmt.Sprintf(
				"%s looks like a pattern, and no live key has that value: write %s for all that match it, or %[1]s --exact for a key with that very text",
				show.Arguments(one), show.Selection(nil, one))}
		}
	}
	return nil
}

// mostCompared bounds the overrides that a new one is held against.
const mostCompared = 1000

// overrideWarnings tells of what keeps an override from doing what it seems to.
func (n *Node) overrideWarnings(ctx context.Context, edit admin.OverrideEdit, l engine.Limit) (warnings []string) {
	page, _ := n.rules.Overrides(ctx, engine.OverrideQuery{Limit: l.Name, Match: edit.Match, Like: edit.Like, Count: mostCompared}) // the match was checked
	own := edit.Override
	var narrower []engine.Override
	l.Cap, l.Window = cmp.Or(own.Cap, l.Cap), cmp.Or(own.Window, l.Window)
	for _, o := range page.Overrides {
		wins := !edit.Clear && !own.Block && o.Outranks(own, l) && o.Hides(own)
		if !covers(o, own) {
			if wins {
				narrower = append(narrower, o)
			}
			continue
		}
		l.Cap, l.Window = cmp.Or(l.Cap, o.Cap), cmp.Or(l.Window, o.Window)
		cleared := edit.Clear && covers(own, o)
		switch {
		case cleared && o.InFile:
			warnings = append(warnings, fmt.Sprintf("the policies file has an override for these keys (%s), which stays", show.Effect(o)))
		case !cleared && o.Block && !own.Block:
			warnings = append(warnings, fmt.Sprintf("these keys stay blocked by the override on %s", describeKeys(l.Name, o.Match, o.Like)))
		case wins:
			warnings = append(warnings, "this has no effect for now, since another override wins: "+describeOverride(o))
		}
	}
	if len(narrower) > 0 {
		warnings = append(warnings, fmt.Sprintf("this has no effect on the keys of %s, such as %s",
			show.Plural(int64(len(narrower)), "stronger override"), describeOverride(narrower[0])))
	}
	if l.Off() && (own.Cap != 0 || own.Window != 0) {
		warnings = append(warnings, fmt.Sprintf("%s stays off for these keys until %s above 0", l.Name, missingRates(l)))
	}
	return warnings
}

// covers reports whether wide applies to every key that narrow does. A pattern
// covers another if it matches that one's text.
func covers(wide, narrow engine.Override) bool {
	patterns := slices.DeleteFunc(slices.Clone(wide.Like), func(a engine.Attr) bool { return a.Value == "*" })
	byPattern, _ := patterns.Matcher() // both have been checked
	return narrow.Match.Has(wide.Match) && byPattern(slices.Concat(narrow.Match, narrow.Like))
}

func describeOverride(o engine.Override) string {
	return describeKeys(o.Limit, o.Match, o.Like) + ": " + show.Effect(o)
}

func describeKeys(limit string, match, like engine.Attrs) string {
	return limit + " " + cmp.Or(show.Selection(match, like), "(all keys)")
}
