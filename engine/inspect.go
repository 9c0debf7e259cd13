package engine

import "time"

// Status is a limiter's limits, traffic and health.
type Status struct {
	// Attached is the address of the process that answered, empty when embedded.
	Attached string `json:"attached,omitempty"`
	// ReadOnly is set when the asker may not change anything.
	ReadOnly bool `json:"read_only,omitempty"`
	// Node is set when several nodes share the store. Traffic figures, events
	// and previews are then this node's alone.
	Node     string `json:"node,omitempty"`
	Revision int64  `json:"revision"`
	// Policies is the path of the policies file.
	Policies string `json:"policies"`
	// PoliciesError says why the file's present content is not in force.
	PoliciesError  string        `json:"policies_error,omitempty"`
	ReloadFailures int64         `json:"reload_failures"`
	Store          StoreHealth   `json:"store"`
	Uptime         Duration      `json:"uptime_ms"`
	Limits         []LimitStatus `json:"limits"`
	Trials         []Trial       `json:"trials,omitempty"`
	// IDs is the number of remembered request ids.
	IDs int64 `json:"ids"`
	// Total counts decisions since the process started.
	Total Tally `json:"total"`
	// Seconds has one tally for each whole second of the last five minutes, or
	// of the uptime if that is shorter, oldest first.
	Seconds []Tally `json:"seconds"`
}

// StoreHealth describes where the state is kept.
type StoreHealth struct {
	// Location is a path or a URL without its password, and empty in memory.
	Location string `json:"location,omitempty"`
	Bytes    int64  `json:"bytes"`
	// SyncEvery is zero when each answer waits for its sync.
	SyncEvery Duration `json:"sync_every_ms,omitempty"`
	// SyncP99Micros is over recent commits, and zero before the first.
	SyncP99Micros int64 `json:"sync_p99_us"`
	// Error is set while the store is failing.
	Error string `json:"error,omitempty"`
}

// Tally counts decisions. Shadow counts those a shadow limit would have denied.
type Tally struct {
	Allowed int64 `json:"allowed"`
	Denied  int64 `json:"denied"`
	Shadow  int64 `json:"shadow,omitempty"`
}

// LimitStatus is one limit as it is in force, trials included. Its Overrides
// are left out; [Inspector.Overrides] pages through them.
type LimitStatus struct {
	Limit
	IsOff bool `json:"off,omitempty"`
	// Revision is the one that last changed this limit.
	Revision int64 `json:"revision"`
	// Keys can include idle keys that have not been swept yet.
	Keys int64 `json:"keys"`
	// InFlight is the number of held slots.
	InFlight      int64 `json:"in_flight,omitempty"`
	OverrideCount int64 `json:"override_count"`
	// Total counts the policy's admitted calls, and the denials that named
	// this limit, since the process started. Recent covers the last ten seconds.
	Total  Tally `json:"total"`
	Recent Tally `json:"recent"`
}

// Trial is an edit that reverts unless it is confirmed.
type Trial struct {
	Limit  string   `json:"limit"`
	Fields Attrs    `json:"fields"`
	EndsIn Duration `json:"ends_in_ms"`
	Author
}

// KeyOrder is an order of keys. Ties go by key.
type KeyOrder string

// The orders of keys.
const (
	ByPressure KeyOrder = "pressure" // fullest first; for cooldowns, longest left first
	ByUsed     KeyOrder = "used"     // most used first
	ByReset    KeyOrder = "reset"    // latest to run out first
	ByKey      KeyOrder = "key"      // alphabetical
)

// Bounds on a page of keys, overrides, events or changes.
const (
	DefaultPage = 100
	MaxPage     = 100_000
)

// KeyQuery asks for one page of a limit's live keys.
type KeyQuery struct {
	Limit string `json:"limit"`
	// Match keeps the keys with exactly these values.
	Match Attrs `json:"match,omitempty"`
	// Search keeps the keys with a value that contains it, ignoring case.
	Search string `json:"search,omitempty"`
	// Order defaults to ByPressure.
	Order   KeyOrder `json:"order,omitempty"`
	Reverse bool     `json:"reverse,omitempty"`
	Offset  int      `json:"offset,omitempty"`
	Count   int      `json:"count,omitempty"`
	// Follow asks for this key's row as well, wherever it ranks.
	Follow Attrs `json:"follow,omitempty"`
	// Live is for views that ask again and again: the ranking may come from an
	// earlier scan, while each row's figures are current.
	Live bool `json:"live,omitempty"`
}

// KeyPage answers a [KeyQuery].
type KeyPage struct {
	Keys []Usage `json:"keys"`
	// Total is the number of keys that passed the filters.
	Total int `json:"total"`
	// Followed has nothing used if its key has run out.
	Followed *Usage `json:"followed,omitempty"`
	// RankedAgo is the age of the scan behind the order and the total.
	RankedAgo Duration `json:"ranked_ago_ms,omitempty"`
}

// OverrideQuery asks for one page of overrides, sorted by limit and match.
type OverrideQuery struct {
	// Limit may be empty for all limits.
	Limit string `json:"limit,omitempty"`
	// Match keeps the overrides that could apply to a key with these values.
	Match  Attrs `json:"match,omitempty"`
	Offset int   `json:"offset,omitempty"`
	Count  int   `json:"count,omitempty"`
}

// OverridePage answers an [OverrideQuery].
type OverridePage struct {
	Overrides []Override `json:"overrides"`
	Total     int        `json:"total"`
}

// Action is a call that the traffic record holds.
type Action string

// The recorded calls.
const (
	ActionTake    Action = "take"
	ActionRenew   Action = "renew"
	ActionRelease Action = "release"
	ActionRefund  Action = "refund"
)

// Event is one recorded call. Other than for ActionTake, only its ID is set.
// The ID of a take is that of its decision, so a later release can be matched.
type Event struct {
	Seq    uint64    `json:"seq"`
	Time   time.Time `json:"time"`
	Action Action    `json:"action"`
	Policy string    `json:"policy,omitempty"`
	Attrs  Attrs     `json:"attrs,omitempty"`
	Cost   int64     `json:"cost,omitempty"`
	ID     string    `json:"id,omitempty"`
	// Lease is the one that the request asked for.
	Lease    Duration  `json:"lease_ms,omitempty"`
	Decision *Decision `json:"decision,omitempty"`
}

// EventQuery reads the bounded record of recent traffic. Readers poll it, so a
// slow one loses events and never holds up a decision.
type EventQuery struct {
	// From is the Next of an earlier page. Zero asks for the newest events.
	From   uint64 `json:"from,omitempty"`
	Policy string `json:"policy,omitempty"`
	Match  Attrs  `json:"match,omitempty"`
	// Denied keeps only denials, real or shadow.
	Denied bool `json:"denied,omitempty"`
	Count  int  `json:"count,omitempty"`
}

// EventPage answers an [EventQuery], oldest event first.
type EventPage struct {
	Events []Event `json:"events"`
	// Next is the From that continues after this page. It is never zero.
	Next uint64 `json:"next"`
	// Lost counts the events, matching or not, that left the record unread.
	Lost uint64 `json:"lost,omitempty"`
}

// DenialQuery asks who has been denied in the last minute.
type DenialQuery struct {
	// Count is the number of keys wanted for each limit.
	Count int `json:"count,omitempty"`
}

// DenialRanking answers a [DenialQuery], most denials first.
type DenialRanking struct {
	// Covers is the stretch of traffic counted. Heavy traffic shortens it.
	Covers Duration       `json:"covers_ms"`
	Limits []LimitDenials `json:"limits"`
}

// LimitDenials tells one noisy key from many: compare DeniedKeys with Keys,
// and the first of Top with Denied.
type LimitDenials struct {
	Limit  string `json:"limit"`
	Shadow bool   `json:"shadow,omitempty"`
	Calls  int64  `json:"calls"`
	Denied int64  `json:"denied"`
	// Keys is the number of keys that called, DeniedKeys of those refused.
	Keys       int64        `json:"keys"`
	DeniedKeys int64        `json:"denied_keys"`
	Top        []KeyDenials `json:"top"`
}

// KeyDenials counts one key's calls and denials.
type KeyDenials struct {
	Key    Attrs `json:"key"`
	Calls  int64 `json:"calls"`
	Denied int64 `json:"denied"`
}

// Preview compares two runs of the engine, each from empty state, over the
// recorded traffic of the edited policy: with the limits as they are, and as
// they would be.
type Preview struct {
	// Diff is the change to the policies file, as a unified diff.
	Diff string `json:"diff"`
	// Warnings are those that the edit's [Change] would carry.
	Warnings []string `json:"warnings,omitempty"`
	// Covers and Calls say how much traffic the record holds.
	Covers       Duration `json:"covers_ms"`
	Calls        int64    `json:"calls"`
	DeniedBefore int64    `json:"denied_before"`
	DeniedAfter  int64    `json:"denied_after"`
	// NewlyLimited counts the keys denied only after, Freed those only before.
	NewlyLimited int64 `json:"newly_limited"`
	Freed        int64 `json:"freed"`
	// Keys are the 20 whose denials change most.
	Keys []PreviewKey `json:"keys"`
}

// PreviewKey is the effect of an edit on one key.
type PreviewKey struct {
	Key          Attrs `json:"key"`
	Calls        int64 `json:"calls"`
	DeniedBefore int64 `json:"denied_before"`
	DeniedAfter  int64 `json:"denied_after"`
}
