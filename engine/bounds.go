package engine

import "cmp"

// Bounds and defaults. Input past a bound is refused with ErrInvalid.
const (
	MaxValueBytes   = 1024    // an attribute value, an id, a note or a reason
	MaxBatch        = 1000    // requests in one batch
	MaxParts        = 64      // parts of a [Joint]
	MaxPolicyLimits = 64      // limits of one policy
	MaxPage         = 100_000 // keys, overrides, events or changes on one page
	DefaultPage     = 100
	DefaultQueue    = 100         // requests that may wait for one key of a limit without a Queue
	IDLifetime      = 10 * Minute // how long an admitted id without a lease is remembered
)

const (
	maxAttrs      = 64
	maxCosts      = 16
	maxPer        = 8
	maxNameBytes  = 128
	maxConditions = 8      // attributes in one when or unless
	maxPatterns   = 10_000 // for one attribute there
	maxTiers      = 64
)

// PageSize checks the bounds of a query and returns its count, or the default.
func PageSize(offset, count int) (int, error) {
	if offset < 0 || offset > 1<<30 || count < 0 || count > MaxPage {
		return 0, Errorf(ErrInvalid, "a page starts at 0 or later and has at most %d rows", MaxPage)
	}
	return cmp.Or(count, DefaultPage), nil
}

// CheckText refuses an id, a note, a name or a reason that is too long or not UTF-8.
func CheckText(what, text string) error {
	if flaw := textFlaw(text); flaw != "" {
		return Errorf(ErrInvalid, "%s %s", what, flaw)
	}
	return nil
}
