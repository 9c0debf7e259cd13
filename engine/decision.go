package engine

import "cmp"

// Request asks a policy for room.
type Request struct {
	Policy string `json:"policy"`
	Attrs  Attrs  `json:"attrs"`
	// Cost must be at least 1, unless there are Costs. On the command line and
	// over HTTP it is 1 when left out.
	Cost int64 `json:"cost"`
	// Costs must have each that an applying limit counts. Others are ignored.
	Costs Costs `json:"costs,omitempty"`
	// ID names the request, so that it can be repeated safely, settled and refunded.
	ID string `json:"id,omitempty"`
	// Lease shortens the lease of any slots that the request takes.
	Lease Duration `json:"lease_ms,omitempty"`
	// Note is shown beside the lease, such as the repository being cloned.
	Note string `json:"note,omitempty"`
	// Wait is how long the request may wait for room, first come, first served. With
	// LimitsWait it may also wait for as long as the limits that have no room allow.
	Wait       Duration `json:"wait_ms,omitempty"`
	LimitsWait bool     `json:"limits_wait,omitempty"`
	// WaitedBefore is the part of that wait which the request has spent in another limiter's line.
	WaitedBefore Duration `json:"-"`
	// SlotsOnly leaves out every limit without leases, for work that has paid for those before.
	// It goes ahead of the requests that wait to begin.
	SlotsOnly bool `json:"slots_only,omitempty"`
	// Unclear names attributes that are not absent, but cannot be told. An engine's Plan refuses the request if its policy looks at one.
	Unclear []string `json:"-"`
	// WithRooms asks for the decision's Rooms.
	WithRooms bool `json:"-"`
	// WithTrace asks an engine for the decision's Trace.
	WithTrace bool `json:"-"`
	// OnWait, if set, is called by Take when the request begins to wait.
	OnWait func(Waiting) `json:"-"`
}

// plainCost is the Cost of a take.
func (r *Request) plainCost() int64 { return max(r.Cost, 1) }

func (r *Request) validate(charging bool) error {
	if len(r.Costs) > 0 {
		if err := r.Costs.validate(); err != nil {
			return err
		}
	} else if r.Cost == 0 && charging {
		return Errorf(ErrInvalid, "a charge needs a cost of at least 1, or a named cost")
	}
	if r.Cost < 0 || r.Cost == 0 && len(r.Costs) == 0 {
		return Errorf(ErrInvalid, "cost must be at least 1, not %d", r.Cost)
	}
	if r.Lease|r.Wait < 0 {
		return Errorf(ErrInvalid, "a lease or a wait cannot be negative")
	}
	if r.ID != "" && !isSound(r.ID) || r.Note != "" && !isSound(r.Note) {
		return Errorf(ErrInvalid, "an id or note %s", cmp.Or(textFlaw(r.ID), textFlaw(r.Note)))
	}
	return r.Attrs.Validate()
}

// Code says why a limit denies: CodeCost, CodeBlocked, CodeBanned or the limit's [Kind].
type Code string

// The codes that are not the name of a kind.
const (
	CodeCost    Code = "cost"
	CodeBlocked Code = "blocked"
	CodeBanned  Code = "banned"
)

// Denial is one limit's refusal.
type Denial struct {
	Code    Code   `json:"code,omitempty"`
	Limit   string `json:"limit,omitempty"`
	Message string `json:"message,omitempty"`
	// RetryAfter is zero when waiting cannot help.
	RetryAfter Duration `json:"retry_after_ms,omitempty"`
}

// Decision is the answer to a [Request].
type Decision struct {
	Allowed bool `json:"allowed"`
	// Replayed marks the first answer, given again for a repeated id.
	Replayed bool `json:"replayed,omitempty"`
	// Denial is empty when the request is allowed. Its RetryAfter is the
	// longest wait among all limits that deny.
	Denial
	// Remaining is the smallest room, after any charge, among the enforced
	// limits other than cooldowns.
	Remaining Count  `json:"remaining,omitzero"`
	ID        string `json:"id,omitempty"`
	// Lease is how long the request's slots are held without a renewal. It is
	// zero when the request holds none.
	Lease Duration `json:"lease_ms,omitempty"`
	// Waited is how long the request waited for this answer.
	Waited Duration `json:"waited_ms,omitempty"`
	// WouldWait is set by Batch and Peek, which never wait, on the denial of a
	// request that Take would have let wait. Such a denial is no strike.
	WouldWait *Waiting `json:"would_wait,omitempty"`
	// Shadow lists what shadow limits would have denied.
	Shadow []Denial `json:"shadow,omitempty"`
	// Warnings lists the limits of which the key has used their WarnAt.
	Warnings []Warning `json:"warnings,omitempty"`
	// Rooms has each enforced limit that applied, if the request asked for them.
	// It feeds the RateLimit headers, and is empty on a replayed answer.
	Rooms []Room `json:"-"`
	// Trace is nil unless the request asked for it.
	Trace *Trace `json:"-"`
}

// Count is a number that may be absent.
type Count struct {
	N       int64
	Present bool
}

// Room is what one limit has left for a request's key.
type Room struct {
	Limit string `json:"limit"`
	Kind  Kind   `json:"kind"`
	// Unit is as [Limit.Unit] gives it.
	Unit      string `json:"unit"`
	Size      int64  `json:"size"`
	Remaining int64  `json:"remaining"`
	// Window is that of the limit, or the length of its present period.
	Window Duration `json:"window_ms,omitempty"`
	// Period is set for a quota, and PeriodEndsIn is what is left of the present one.
	Period       Period   `json:"-"`
	PeriodEndsIn Duration `json:"-"`
	// ResetsIn is the time until all of the key's use has run out.
	ResetsIn Duration `json:"resets_in_ms,omitempty"`
	// Denies is set if the limit refused the request, whatever it has left.
	Denies bool `json:"denies,omitempty"`
}

// Result is the outcome of one request of a batch: a decision or an error.
type Result struct {
	Decision Decision
	Err      error
}

// Explanation is the decision that Take would give, with the reasons for it.
type Explanation struct {
	Decision
	// Limits are those that apply, and LeftOut the policy's others.
	Limits  []Verdict `json:"limits"`
	LeftOut []LeftOut `json:"left_out,omitempty"`
}

// Verdict is what one limit has to say about a request.
type Verdict struct {
	Usage
	// Denial is nil if this limit lets the request pass.
	Denial *Denial `json:"denial,omitempty"`
	// Sources tells where each of the numbers in force comes from, and any
	// block or exemption.
	Sources []Source `json:"sources"`
}

// Source tells where one field in force for a key comes from.
type Source struct {
	// Field is the name of a [Field], "block" or "exempt".
	Field string `json:"field"`
	// Override is nil when the value is the limit's own.
	Override *Override `json:"override,omitempty"`
	// Tier is set for a cap that is the tier's.
	Tier string `json:"tier,omitempty"`
	// Revision is the one that last changed the limit. A bare engine leaves it zero.
	Revision int64 `json:"revision,omitempty"`
	// TrialEndsIn is set when the value comes from a trial.
	TrialEndsIn Duration `json:"trial_ends_in_ms,omitempty"`
}

// Usage is the state of one key under one limit.
type Usage struct {
	Limit string `json:"limit"`
	Kind  Kind   `json:"kind"`
	Key   Attrs  `json:"key"`
	// Numbers are those in force for this key, with defaults filled in.
	Numbers
	// Unit is what is counted, as [Limit.Unit] gives it.
	Unit string `json:"unit"`
	// Tier is that of the key's last admitted call, or in a [Verdict] the
	// request's. It is empty unless it has a cap of its own.
	Tier string `json:"tier,omitempty"`
	// Used can be above Size after a settlement or a charge, or a lower cap.
	Used int64 `json:"used"`
	// Size is what Used counts against: the cap, a bucket's burst, or 1 for a cooldown.
	Size       int64 `json:"size"`
	Off        bool  `json:"off,omitempty"`
	Shadow     bool  `json:"shadow,omitempty"`
	Exempt     bool  `json:"exempt,omitempty"`
	Blocked    bool  `json:"blocked,omitempty"`
	Overridden bool  `json:"overridden,omitempty"`
	// Warned is set while the key has used its limit's WarnAt.
	Warned bool `json:"warned,omitempty"`
	// BannedFor is how much longer a ban lasts, and Strikes counts towards the next.
	BannedFor Duration `json:"banned_for_ms,omitempty"`
	Strikes   int64    `json:"strikes,omitempty"`
	// RunsOutIn is set if, at its pace so far, the key will use up a quota before that resets.
	RunsOutIn Duration `json:"runs_out_in_ms,omitempty"`
	// OpensIn is the time until there is room for one more, zero if there is
	// now. For slots it is when enough leases end unless they are renewed.
	OpensIn Duration `json:"opens_in_ms,omitempty"`
	// ResetsIn is the time until all use has run out.
	ResetsIn Duration `json:"resets_in_ms,omitempty"`
	// Entries are a ring's, oldest first. A large ring is summed up in at most
	// 128 entries, each for a stretch of the window.
	Entries []Entry `json:"entries,omitempty"`
	// Leases are the oldest held slots, at most 128.
	Leases []Lease `json:"leases,omitempty"`
	// Waiting counts the requests that wait for the key, and Queued has the first 128.
	Waiting int64    `json:"waiting,omitempty"`
	Queued  []Queued `json:"queued,omitempty"`
}

// Room returns how much more fits now.
func (u Usage) Room() int64 { return max(u.Size-u.Used, 0) }

// Debt returns how much is in use beyond the size.
func (u Usage) Debt() int64 { return max(u.Used-u.Size, 0) }

// Entry is one admitted call in a ring.
type Entry struct {
	Age  Duration `json:"age_ms"`
	Cost int64    `json:"cost"`
}

// Lease is one held slot.
type Lease struct {
	ID        string   `json:"id"`
	Age       Duration `json:"age_ms"`
	ExpiresIn Duration `json:"expires_in_ms"`
	Note      string   `json:"note,omitempty"`
}
