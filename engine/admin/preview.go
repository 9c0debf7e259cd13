package admin

import "github.com/sluice/sluice/engine"

// Preview compares two runs of the engine, each from empty state, over the
// recorded traffic of the edited policy: with the limits as they are, and as
// they would be.
type Preview struct {
	// Diff is the change to the policies file, as a unified diff.
	Diff string `json:"diff"`
	// Warnings are those that the edit's [Change] would carry, and what the figures cannot show.
	Warnings []string `json:"warnings,omitempty"`
	Basis
	DeniedBefore int64 `json:"denied_before"`
	DeniedAfter  int64 `json:"denied_after"`
	// ShadowBefore and ShadowAfter count the admitted calls that an edited limit in shadow mode would have denied.
	ShadowBefore int64 `json:"shadow_before,omitempty"`
	ShadowAfter  int64 `json:"shadow_after,omitempty"`
	// NewlyLimited counts the keys denied only after, Freed those only before.
	NewlyLimited int64 `json:"newly_limited"`
	Freed        int64 `json:"freed"`
	WaitsBefore  Waits `json:"waits_before,omitzero"`
	WaitsAfter   Waits `json:"waits_after,omitzero"`
	// Patch makes the edit with git apply or patch -p1. It is given if the policies file
	// is read-only. Unlike Diff it takes no notice of trials.
	Patch string `json:"patch,omitempty"`
	// Keys are the 20 whose denials change most.
	Keys []PreviewKey `json:"keys"`
	// Demand is that on the edited limit as it would be, with the tiers whose
	// cap changes first. It is absent unless the edit names a limit with a cap.
	Demand *Demand `json:"demand,omitempty"`
}

// MostReplayed bounds the calls that a [Preview] or a [Suggestion] rests on.
const MostReplayed = 10_000_000

// Basis says how much recorded traffic some figures rest on.
type Basis struct {
	Covers engine.Duration `json:"covers_ms"`
	// Calls counts only takes, denied ones included.
	Calls int64 `json:"calls"`
	// Shortened is set if the range has older calls, which were left out to bound the time and memory.
	Shortened bool `json:"shortened,omitempty"`
	// Gaps are the stretches whose calls the record lacks.
	Gaps []Gap `json:"gaps,omitempty"`
}

// PreviewKey is the effect of an edit on one key.
type PreviewKey struct {
	Key          engine.Attrs `json:"key"`
	Calls        int64        `json:"calls"`
	DeniedBefore int64        `json:"denied_before"`
	DeniedAfter  int64        `json:"denied_after"`
}
