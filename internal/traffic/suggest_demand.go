package traffic

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/engine/stats"
)

// boundless is the cap of a limit that is being measured.
const boundless = 1 << 60

// demand is a run in which one limit never denies, so that its keys use all that they ask for.
//
// Until its first denial a key has the same usage under any cap, so it is spared by
// just those caps that hold the most that it needs here. A bucket refills by its
// cap, so there the key's uses are kept, and tried against several.
type demand struct {
	*run
	limit engine.Limit
	// tiers are the names of the limit's caps, with "" first, and caps their sizes.
	tiers []string
	caps  []int64
	keys  keyCounter[keyDemand]
	// correctable has a bucket's uses by the hashes of their ids.
	correctable map[uint64]placeOfUse
	// refusedByOthers counts the calls that are no demand, since another rule denies them.
	refusedByOthers int64
	// assumedHolds counts the denied calls that hold a slot here.
	assumedHolds int64
}

type keyDemand struct {
	// peaks has the tiers that the key has called in.
	peaks      []tierPeak
	overridden bool
	// An override may give a bucket another window.
	window engine.Duration
	uses   []stats.Use
}

type tierPeak struct {
	tier        uint8
	peak, calls int64
}

type placeOfUse struct {
	key *keyDemand
	// number counts from 1.
	number int32
}

// HasDemand reports whether a cap is all that a limit needs in order to count.
func HasDemand(l engine.Limit) bool {
	l.Cap = boundless
	return l.Kind.HasCap() && !l.Off()
}

// newDemand returns nil unless one of the limits has that name, and [HasDemand].
func newDemand(ctx context.Context, limits []engine.Limit, name string, known *presets) (d *demand, err error) {
	i := slices.IndexFunc(limits, func(l engine.Limit) bool { return l.Name == name && HasDemand(l) })
	if i < 0 {
		return nil, nil
	}
	d = &demand{limit: limits[i], correctable: map[uint64]placeOfUse{}}
	d.keys.shape = KeyShape{d.limit.Per, d.limit.Prefix}
	d.tiers, d.caps = []string{""}, []int64{d.limit.Cap}
	for _, tier := range slices.Sorted(maps.Keys(d.limit.Caps)) {
		d.tiers = append(d.tiers, tier)
		d.caps = append(d.caps, d.limit.Caps[tier])
	}
	limits = slices.Clone(limits)
	l := &limits[i]
	l.Cap, l.Burst, l.Tier, l.Caps = boundless, 0, "", nil
	l.Shadow, l.WarnAt = false, 0
	d.run, err = newRun(ctx, limits, known)
	if err != nil {
		return nil, err
	}
	d.isDetailed = true
	if d.isBucket() {
		d.corrected = d.correct
	}
	return d, nil
}

func (d *demand) isBucket() bool { return d.limit.Kind == engine.Bucket }

func (d *demand) play(ctx context.Context, e *event) {
	if !e.isAsked() {
		if d.repeat(ctx, e) && d.isBucket() {
			d.noteCharge(e)
		}
		return
	}
	if e.part.Of > 0 {
		d.playPart(ctx, e)
		return
	}
	key, tier := &d.keys.own(e.Attrs).counts, d.tierNumber(e.Attrs)
	units, wasDenied := d.unitsOf(&e.Request), !e.decision.Allowed
	isFirstAdmission := e.decision.Allowed && !e.decision.Replayed
	waitedForRoom := isFirstAdmission && e.decision.Waited > 0
	d.take(ctx, e, func(answer *engine.Decision) {
		if answer.Replayed && isFirstAdmission {
			d.noteRetry(answer.ID)
		}
		if d.noteTake(key, tier, units, waitedForRoom, answer) && wasDenied && d.limit.Kind.Leases() {
			d.assumedHolds++
		}
	})
}

func (d *demand) tierNumber(attrs engine.Attrs) uint8 {
	tier, _ := slices.BinarySearch(d.tiers, tierOf(&d.limit, attrs))
	return uint8(tier)
}

func (d *demand) unitsOf(req *engine.Request) int64 {
	switch unit := d.limit.Unit(); unit {
	case engine.CountsCalls:
		return 1
	case engine.CountsCost:
		return max(req.Cost, 1)
	default:
		return req.Costs[unit]
	}
}

// noteTake reports whether the limit was charged. stands is as in [stats.Use].
func (d *demand) noteTake(key *keyDemand, tier uint8, units int64, stands bool, answer *engine.Decision) bool {
	if answer.Replayed || !d.appliesTo(answer) {
		return false
	}
	i := slices.IndexFunc(answer.Rooms, func(r engine.Room) bool { return r.Limit == d.limit.Name })
	if i < 0 || answer.Rooms[i].Size != boundless || answer.Limit == d.limit.Name && answer.Code == engine.CodeBlocked {
		key.overridden = true
		return false
	}
	room := &answer.Rooms[i]
	// Whoever denies a call, it is a strike towards this limit's ban if there is no room here.
	if !answer.Allowed && (room.Denies || d.limit.Ban == (engine.Ban{})) {
		d.refusedByOthers++
		return false
	}
	use := stats.Use{At: int64(d.Now()), Needs: max(units, 1), Tier: tier, OnlyChecks: !answer.Allowed, Stands: stands}
	if answer.Allowed {
		use.Units = units
	}
	usedBefore := room.Size - room.Remaining - use.Units
	p := key.peakIn(tier)
	p.calls++
	p.peak = max(p.peak, usedBefore+min(use.Needs, boundless))
	if d.isBucket() {
		key.window = room.Window
		d.addUse(key, use, answer.ID)
	}
	return answer.Allowed
}

func (d *demand) appliesTo(answer *engine.Decision) bool {
	if answer.Trace == nil {
		return false
	}
	for name := range answer.Trace.Applied.Limits() {
		if name == d.limit.Name {
			return true
		}
	}
	return false
}

func (k *keyDemand) peakIn(tier uint8) *tierPeak {
	i := slices.IndexFunc(k.peaks, func(p tierPeak) bool { return p.tier == tier })
	if i < 0 {
		i = len(k.peaks)
		k.peaks = append(k.peaks, tierPeak{tier: tier})
	}
	return &k.peaks[i]
}

func (d *demand) addUse(key *keyDemand, use stats.Use, id string) {
	key.uses = append(key.uses, use)
	if id != "" {
		d.correctable[hashOf(id)] = placeOfUse{key, int32(len(key.uses))}
	}
}

// noteRetry is for a call that got in at a later try, but here at its first.
func (d *demand) noteRetry(id string) {
	if first, known := d.correctable[hashOf(id)]; known {
		first.key.uses[first.number-1].Stands = true
	}
}

func (d *demand) noteCharge(e *event) {
	if units := d.ChargedTo(d.limit.Name, e.Request); units > 0 {
		d.addUse(&d.keys.own(e.Attrs).counts, stats.Use{At: int64(d.Now()), Units: units, Tier: d.tierNumber(e.Attrs)}, e.ID)
	}
}

// correct adds what a settlement or a refund does to a bucket.
func (d *demand) correct(s engine.Settlement, action admin.Action) {
	place, known := d.correctable[hashOf(s.ID)]
	delete(d.correctable, hashOf(s.ID))
	actual, given := s.Costs[d.limit.Unit()]
	if d.limit.Unit() == engine.CountsCost {
		actual, given = s.Cost.N, s.Cost.Present
	}
	if !known || !given && action != admin.ActionRefund {
		return
	}
	if actual != place.key.uses[place.number-1].Units {
		d.addUse(place.key, stats.Use{At: int64(d.Now()), Units: actual, Corrects: place.number}, "")
	}
}
