package engine

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/pattern"
)

// Override gives other numbers, a block or an exemption to the keys that match.
type Override struct {
	Limit string `json:"limit,omitempty"`
	// Match has exact values, and Like patterns, for any subset of the limit's Per.
	Match Attrs `json:"match"`
	Like  Attrs `json:"like,omitempty"`
	Numbers
	Block  bool `json:"block,omitempty"`
	Exempt bool `json:"exempt,omitempty"`
	// For is how much longer the override lasts. Zero is permanent.
	For    Duration `json:"for_ms,omitempty"`
	Reason string   `json:"reason,omitempty"`
	By     string   `json:"by,omitempty"`
	// InFile marks, on reading back, an override from the policies file.
	InFile bool `json:"in_file,omitempty"`
}

// Validate checks that o makes sense for the limit.
func (o Override) Validate(l Limit) error {
	if _, err := l.selector(o.Match, o.Like); err != nil {
		return err
	}
	numbered := o.Numbers != Numbers{}
	switch {
	case o.Exempt && o.Block:
		return fieldError("exempt", "an override cannot both block and exempt")
	case o.Exempt && numbered:
		return fieldError("exempt", "an exempt key is not counted, so it cannot have numbers too")
	case !o.Exempt && !o.Block && !numbered:
		return fieldError("match", "the override changes nothing: give it numbers, a block or an exemption")
	case o.For < 0 || o.For > maxDuration:
		return fieldError("for", "an override can last up to 100 years")
	case len(o.Reason) > MaxValueBytes:
		return fieldError("reason", "reason is longer than %d bytes", MaxValueBytes)
	}
	return (&Limit{Kind: l.Kind, Numbers: o.Numbers}).validateFields()
}

// OverrideStack is all run-time overrides with one Match and Like, weakest first.
type OverrideStack struct {
	Limit string `json:"limit"`
	Match Attrs  `json:"match"`
	Like  Attrs  `json:"like,omitempty"`
	// At is the time from which each override's For counts.
	At        Time       `json:"at"`
	Overrides []Override `json:"overrides"`
}

// With returns the stack after adding o. A timed override goes on top, in
// place of any that it hides for good. A permanent one is merged into the
// permanent one below, so that setting a cap never lifts a block by accident.
func (s OverrideStack) With(o Override) OverrideStack {
	s.Overrides = slices.Clone(s.Overrides)
	switch {
	case o.For > 0:
		s.Overrides = append(slices.DeleteFunc(s.Overrides, o.supersedes), o)
	case len(s.Overrides) == 0 || s.Overrides[0].For > 0:
		s.Overrides = slices.Insert(s.Overrides, 0, o)
	default:
		s.Overrides[0] = o.mergedInto(s.Overrides[0])
	}
	return s
}

func (o Override) mergedInto(old Override) Override {
	if !o.Exempt {
		o.layOver(&old.Numbers)
		o.Numbers = old.Numbers
	}
	o.Exempt = o.Exempt || old.Exempt && o.Numbers == Numbers{}
	o.Block = o.Block || old.Block
	o.Reason = cmp.Or(o.Reason, old.Reason)
	return o
}

// supersedes reports whether a timed override will never show again from under o.
func (o Override) supersedes(under Override) bool {
	outlasts := under.For > 0 && under.For <= o.For
	o.layOver(&under.Numbers)
	return outlasts && under.Numbers == o.Numbers && (o.Block || !under.Block) && (o.Exempt || !under.Exempt)
}

// validate refuses a match that no key could have. It lets the rest of an
// override pass, since one that was valid when made must stay restorable.
func (s OverrideStack) validate() error {
	names := sortedNames(slices.Concat(s.Match, s.Like))
	if len(names) > maxPer {
		return Errorf(ErrInvalid, "an override matches at most %d attributes", maxPer)
	}
	for _, o := range s.Overrides {
		for _, f := range numberFields {
			if err := f.validate(&Limit{Numbers: o.Numbers}); err != nil {
				return err
			}
		}
	}
	_, err := Limit{Name: s.Limit, Per: names}.selector(s.Match, s.Like)
	return err
}

// Outranks reports whether o's numbers win over those of a new override, on the
// keys of a limit that both match.
func (o Override) Outranks(added Override, l Limit) bool {
	ours, theirs := sortedByName(o.Match.JoinLike(o.Like)), sortedByName(added.Match.JoinLike(added.Like))
	a, _ := newGroup(sortedNames(ours)).bind(l.Per)
	b, _ := newGroup(sortedNames(theirs)).bind(l.Per)
	order := strongerFirst(a, b)
	for i := 0; order == 0 && i < len(a.likes); i++ {
		p, ourErr := parsePattern(ours[a.likes[i]].Value)
		q, theirErr := parsePattern(theirs[a.likes[i]].Value)
		if ourErr == nil && theirErr == nil {
			order = pattern.NarrowerFirst(p, q)
		}
	}
	return order < 0 || order == 0 && o.For > 0 && added.For == 0
}

// Hides reports whether none of the numbers, or the exemption, of a weaker override shows through o.
func (o Override) Hides(under Override) bool {
	if o.Exempt || under.Exempt {
		return o.Exempt || o.Numbers != Numbers{}
	}
	o.layOver(&under.Numbers)
	return under.Numbers == o.Numbers
}
