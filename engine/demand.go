package engine

import (
	"sort"

	"github.com/sluice/sluice/engine/stats"
)

// SmallestRate returns the smallest cap, up to most, at which a bucket with this window and
// burst has room for all uses of one tier, or zero if the burst is too small for them.
// most must be a power of two. A bucket's cap is also how fast it refills, so no single run shows this.
func (Host) SmallestRate(n Numbers, uses []stats.Use, tier int32, most int64) int64 {
	charges := make([]bucketCharge, len(uses))
	fits := func(rate int64) bool {
		n.Cap = rate
		return bucketFits(bucketKind.measure(&n), uses, tier, charges)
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

// bucketCharge is what a receipt would remember of a use. The epoch counts the times that the bucket was full again.
type bucketCharge struct{ mark, epoch int64 }

func bucketFits(m measures, uses []stats.Use, tier int32, charges []bucketCharge) bool {
	var b bucket
	var epoch int64
	for i, u := range uses {
		if !b.expire(m.expiry, Time(u.At)) {
			epoch++
		}
		switch {
		case u.Tier == tier && u.Needs > max(m.size-b.missing, 0):
			return false
		case u.Lowers == 0:
			units := max(addSat(b.missing, u.Units), 0) - b.missing
			charges[i] = bucketCharge{b.add(&charge{at: Time(u.At), units: units}), epoch}
		case charges[u.Lowers-1].epoch == epoch:
			first := uses[u.Lowers-1]
			b.giveBack(&charge{at: Time(first.At), units: first.Units, stays: u.Units, mark: charges[u.Lowers-1].mark})
		}
	}
	return true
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
