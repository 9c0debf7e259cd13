package engine

import (
	"sort"

	"github.com/sluice/sluice/engine/stats"
)

// SmallestRate returns the smallest cap, up to most, at which a bucket with this window and
// burst has room for all uses of one tier, or zero if the burst is too small for them.
// The other tiers have the caps given. most must be a power of two.
// A bucket's cap is also how fast it refills, so no single run shows this.
func (Host) SmallestRate(n Numbers, caps []int64, uses []stats.Use, tier uint8, most int64) int64 {
	run := bucketRun{uses: uses, charges: make([]bucketCharge, len(uses))}
	for _, size := range caps {
		n.Cap = size
		run.tiers = append(run.tiers, bucketKind.measure(&n))
	}
	fits := func(rate int64) bool {
		n.Cap = rate
		run.tiers[tier] = bucketKind.measure(&n)
		return run.spares(tier)
	}
	enough := int64(1)
	for ; !fits(enough); enough *= 2 {
		if enough == most {
			return 0
		}
	}
	least := enough/2 + 1
	return least + int64(sort.Search(int(enough-least), func(i int) bool { return fits(least + int64(i)) }))
}

// bucketRun takes one key's bucket through its uses.
type bucketRun struct {
	tiers   []measures
	uses    []stats.Use
	charges []bucketCharge
	bucket  bucket
	// refillsBy is the tier of the last use that was charged.
	refillsBy uint8
	// epoch counts the times that the bucket was found full, as it is at the first use.
	epoch int64
}

// bucketCharge is what a receipt would remember of a use. It is zero for one that was not charged.
type bucketCharge struct{ mark, epoch int64 }

// spares reports whether no use of the tier is denied.
func (r *bucketRun) spares(tier uint8) bool {
	r.bucket = bucket{}
	for i, u := range r.uses {
		if !r.bucket.expire(r.tiers[r.refillsBy].expiry, Time(u.At)) {
			r.epoch++
		}
		r.charges[i] = bucketCharge{}
		terms := &r.tiers[u.Tier]
		isDenied := u.Needs > max(terms.size-r.bucket.missing, 0)
		switch {
		case isDenied && u.Tier == tier:
			return false
		case u.Corrects > 0:
			r.correct(u)
		case u.Units < 0:
			r.add(u.At, u.Units)
		case !terms.off && !u.OnlyChecks && (!isDenied || u.Stands):
			r.refillsBy = u.Tier
			r.charges[i] = bucketCharge{r.add(u.At, u.Units), r.epoch}
		}
	}
	return true
}

func (r *bucketRun) add(at, units int64) (mark int64) {
	missing := max(addSat(r.bucket.missing, units), 0)
	return r.bucket.add(&charge{at: Time(at), units: missing - r.bucket.missing})
}

func (r *bucketRun) correct(u stats.Use) {
	first, charged := r.uses[u.Corrects-1], r.charges[u.Corrects-1]
	if u.Units < first.Units && charged.epoch == r.epoch {
		r.bucket.giveBack(&charge{at: Time(first.At), units: first.Units, stays: u.Units, mark: charged.mark})
	}
	if u.Units > first.Units && charged.epoch != 0 {
		if r.bucket.missing == 0 {
			r.refillsBy = first.Tier
		}
		r.add(u.At, u.Units-first.Units)
	}
}

// ChargedTo returns what [Engine.Charge] would add to a limit. It looks at no key or override.
func (e Host) ChargedTo(limit string, req Request) (units int64) {
	_ = e.eachStep(&req, true, func(s *step) { // a charge that fails adds nothing
		if s.meter.name == limit {
			units = s.units
		}
	})
	return units
}
