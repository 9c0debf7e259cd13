package replay

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// Report is what the policies would have done.
type Report struct {
	Format string `json:"format"`
	// Calls counts the takes that were replayed, over a time of Covers.
	Calls  int64           `json:"calls"`
	Covers engine.Duration `json:"covers_ms"`
	// Settlements and Charges count the lines of those kinds.
	Settlements int64 `json:"settlements,omitempty"`
	Charges     int64 `json:"charges,omitempty"`
	Outcome
	// Against is the outcome under the second set, if there is one.
	Against *Comparison   `json:"against,omitempty"`
	Limits  []LimitReport `json:"limits"`

	// BadLines were passed to Options.OnBadLine and left out.
	BadLines int64 `json:"bad_lines"`
	// OtherPolicies counts the lines left out by Options.Policy.
	OtherPolicies int64 `json:"other_policies,omitempty"`
	// AboveHeader counts the lines left out because they stand above a CSV header.
	AboveHeader int `json:"above_header,omitempty"`
	// OtherMessages counts the lines of a server's log that tell of no request.
	OtherMessages int64 `json:"other_messages,omitempty"`
	// AddressLists is set if a client was the last of several addresses, with no proxy trusted.
	AddressLists bool `json:"address_lists,omitempty"`
	// Overrides counts those of Options.Overrides.
	Overrides int `json:"overrides,omitempty"`
	// CoarseHolds counts the calls that took a slot for less than a second, in a log whose times are to the second.
	CoarseHolds int64 `json:"coarse_holds,omitempty"`
	// AssumedHolds counts the calls that took a slot for Options.Hold, since
	// the recording does not tell how long they ran.
	AssumedHolds int64 `json:"assumed_holds,omitempty"`
	// AssumedWaits counts the calls that waited here by their limit's wait, though
	// the recording shows that they did not come through the git proxy or forward auth.
	AssumedWaits int64 `json:"assumed_waits,omitempty"`
	// GuessedSettlements counts the calls that were denied when they were recorded,
	// are admitted here, and were settled like their policy's earlier calls.
	GuessedSettlements int64 `json:"guessed_settlements,omitempty"`
	// Unseen may point to a field that needs Options.Map.
	Unseen []UnseenAttr `json:"unseen_attrs,omitempty"`
}

// UnseenAttr is an attribute that a policy looks at, and that none of its lines had.
type UnseenAttr struct {
	Policy string `json:"policy"`
	Attr   string `json:"attr"`
}

// Outcome is the fate of all calls under one set of limits.
type Outcome struct {
	Policies string `json:"policies"`
	Admitted int64  `json:"admitted"`
	Denied   int64  `json:"denied"`
	// Waits are those of the calls that were admitted or denied only after waiting.
	Waits admin.Waits `json:"waits,omitzero"`
	// OverridesLeftOut counts the run-time overrides that fit none of the set's limits.
	OverridesLeftOut int64 `json:"overrides_left_out,omitempty"`
}

// Comparison is the outcome under the second set, and the calls that it treats otherwise.
type Comparison struct {
	Outcome
	NewlyDenied   int64 `json:"newly_denied"`
	NewlyAdmitted int64 `json:"newly_admitted"`
	// PolicyGone counts the calls that the first set admits and whose policy the second lacks.
	// They count as admitted here, but in live traffic they would be errors.
	PolicyGone int64 `json:"policy_gone,omitempty"`
}

// LimitReport is one limit's share. A set that lacks the limit has nil counts.
type LimitReport struct {
	Limit string `json:"limit"`
	*Counts
	Against *Counts     `json:"against,omitempty"`
	Keys    []KeyReport `json:"keys"`
	// KeysAtLeast is set when too many keys were denied to count each exactly.
	KeysAtLeast bool `json:"keys_at_least,omitempty"`
}

// Counts are the admitted calls that a limit applied to, and the denials that
// named it. A shadow limit's Denied includes what it would have denied.
type Counts struct {
	Admitted int64 `json:"admitted"`
	Denied   int64 `json:"denied"`
	// Warnings counts the times that a key crossed warn_at, and Bans those that began.
	Warnings int64 `json:"warnings,omitempty"`
	Bans     int64 `json:"bans,omitempty"`
	Shadow   bool  `json:"shadow,omitempty"`
	// Waits are those that were last for this limit.
	Waits admin.Waits `json:"waits,omitzero"`
}

// KeyReport is one key's denials and bans under each set.
type KeyReport struct {
	Key           engine.Attrs `json:"key"`
	Denied        int64        `json:"denied"`
	DeniedAgainst int64        `json:"denied_against,omitempty"`
	Bans          int64        `json:"bans,omitempty"`
	BansAgainst   int64        `json:"bans_against,omitempty"`
}

func (r *run) finishReport() {
	r.report.Limits = r.limitReports()
	r.report.AddressLists = r.sawAddressLists && len(r.Proxies.Trusted) == 0
	for _, policy := range r.names() {
		r.report.Unseen = append(r.report.Unseen, r.policies[policy].unseen()...)
	}
}

func (r *run) limitReports() []LimitReport {
	for _, p := range r.players {
		p.flushAdmissions()
	}
	var reports []LimitReport
	for _, name := range slices.Sorted(maps.Keys(r.rankings)) {
		ranking := r.rankings[name]
		var counts [maxSets]*Counts
		for set, p := range r.players {
			if limit, ok := p.limits[name]; ok {
				counts[set] = &limit.counts
			}
		}
		reports = append(reports, LimitReport{name, counts[0], counts[1], ranking.top(r.Top, len(r.players) > 1), ranking.forgot})
	}
	return reports
}
