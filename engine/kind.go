package engine

import (
	"slices"

	"github.com/sluice/sluice/internal/codec"
)

// Kind is the way in which a limit counts.
type Kind string

// The kinds.
const (
	Window   Kind = "window"   // so much cost in a fixed window, which opens at a key's first admitted call
	Ring     Kind = "ring"     // so much cost in any stretch of time as long as the window, exactly
	Bucket   Kind = "bucket"   // a steady rate of cost, with bursts
	Quota    Kind = "quota"    // so much cost in each period of the calendar
	Cooldown Kind = "cooldown" // one call, and then none for a window
	Slots    Kind = "slots"    // so many calls at once, each with a lease until it is released or runs out
)

// kinds is in the order in which a denial names them.
var kinds = []*kindSpec{&quotaKind, &cooldownKind, &windowKind, &ringKind, &bucketKind, &slotsKind}

// kindSpec is all that the rest of the engine knows about a kind.
type kindSpec struct {
	kind Kind
	// fields names those that not every kind has.
	fields []string
	// measure works out what some numbers mean.
	measure func(n *Numbers) measures
	// lifetime returns a time within which all use has run out, under any mix of some numbers.
	lifetime func(x extremes) Duration
	// lasting keeps the numbers that bear on how long use lasts.
	lasting func(n *Numbers) Numbers
	// fillDefaults, if set, fills in the numbers that were left out.
	fillDefaults func(n *Numbers)
	newTable     func() usageTable

	// countsCost is false for kinds that count each call as one.
	countsCost bool
	// uncapped kinds have no room to speak of: only a time at which they next admit.
	uncapped bool
	// gradual is set if use runs out at a rate, and not by its age.
	gradual bool
	// keepsPlace is set if the usage's oldest moves up to the time of each expire.
	keepsPlace bool
	// leases is set if use is held under a request's id. Its usage is a leaseHolder.
	leases bool
	// listLike kinds keep something for each charge. Their state can be large,
	// so the journal gets each charge and not the whole. Their usage is a list.
	listLike bool
}

// cappedFields are those of every kind that has a cap.
var cappedFields = []string{"cap", "tier", "caps", "warn_at"}

// measures are what a kind makes of some numbers.
type measures struct {
	// size is the most that a key may have in use.
	size int64
	// off is set if nothing is counted.
	off    bool
	expiry expiry
	// fixedWait, unless zero, is suggested to a denied caller in place of the
	// time until there is room.
	fixedWait Duration
}

// expiry is how use runs out: after length, or rate units in each length, or
// with a calendar at the end of its period, which is at most length away.
type expiry struct {
	length   Duration
	rate     int64
	calendar *calendar
}

// known is false under the numbers of a limit that is off or removed.
func (x expiry) known() bool { return x.length > 0 && x.rate > 0 }

// usage is what one key has used of one limit. Its zero value is no use at all.
type usage interface {
	// expire drops what has run out by now and reports whether anything is
	// left. If nothing is, the usage is zero again. A now from before the use
	// changes nothing.
	expire(x expiry, now Time) bool
	// oldest is no later than the oldest use that expire would look at.
	oldest() Time
	used() int64
	// fallsTo returns when used will be down to target, which is below it or zero.
	fallsTo(target int64, x expiry) Time
	// add records a charge and returns a mark by which giveBack knows it.
	add(c *charge) (mark int64)
	// giveBack takes out whatever the charge still occupies.
	giveBack(c *charge)
	// encode and decode use the tags from 8 up, which belong to the stored format.
	encode(buf []byte) []byte
	decode(r *codec.Reader)
}

// describer is a usage with more to show than a count.
type describer interface {
	describe(row *Usage, x expiry, now Time)
}

// list is the usage of a listLike kind.
type list interface {
	// heapBytes is about what the usage holds outside its cell.
	heapBytes() int64
	// dropLast takes out the latest n charges if it can, and reports whether it did.
	dropLast(n int) bool
}

// leaseHolder is the usage of a kind with leases.
type leaseHolder interface {
	// lease returns the charge that holds a lease, and when that ends.
	lease(id string, x expiry) (c charge, end Time, held bool)
	// nextEnd is no later than the end of any lease, and is cheap.
	nextEnd(x expiry) Time
}

// charge is one request's use of one key.
type charge struct {
	at    Time
	units int64
	mark  int64
	// stays is how much of units is not to be given back.
	stays int64
	// calendar is that of the key's expiry.
	calendar *calendar
	// The rest is for leases.
	id, note string
	since    Time
	shorten  Duration
}

func (c *charge) returned() int64 { return c.units - c.stays }

// byWindow and the two below it serve the kinds whose use runs out one window after it began.
func byWindow(n *Numbers) measures {
	return measures{size: n.Cap, off: n.Cap == 0 || n.Window == 0, expiry: expiry{length: n.Window, rate: 1}}
}

func longestWindow(x extremes) Duration { return x.longest }
func windowOnly(n *Numbers) Numbers     { return Numbers{Window: n.Window} }

// Kinds lists every kind.
func Kinds() []Kind {
	all := make([]Kind, len(kinds))
	for i, spec := range kinds {
		all[i] = spec.kind
	}
	return all
}

// Leases reports whether the kind holds use under a request's id until it is released.
func (k Kind) Leases() bool {
	spec := k.spec()
	return spec != nil && spec.leases
}

func (k Kind) spec() *kindSpec {
	if i := slices.IndexFunc(kinds, func(s *kindSpec) bool { return s.kind == k }); i >= 0 {
		return kinds[i]
	}
	return nil
}

// HasCap reports whether limits of the kind have a cap.
func (k Kind) HasCap() bool {
	spec := k.spec()
	return spec != nil && !spec.uncapped
}
