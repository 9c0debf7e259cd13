// Package stats has what an engine tells the metrics and the record of calls, beyond its decisions.
package stats

import (
	"iter"
	"math/bits"
)

// Counts are the sizes of an engine's state, including what is idle but not yet swept.
type Counts struct {
	Keys, IDs int64
	// Overrides counts the matches that have any.
	Overrides int64
}

// Fullness counts a limit's live keys. Near includes Full.
type Fullness struct {
	Limit            string
	Keys, Near, Full int64
}

// CostChange is what a charge or a settlement adds to the cost that one limit
// has been told of. By is negative for a settlement below its estimate.
type CostChange struct {
	Limit, Unit string
	By          int64
}

// Applied is the set of limits that applied to a request. It can be the key of
// a map: equal sets are equal values, until the rules change.
type Applied struct {
	// Names are those of the policy's limits, and Bits has one set for each that applied.
	Names *[]string
	Bits  uint64
}

// Limits yields their names.
func (a Applied) Limits() iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := a.Bits; rest != 0; rest &= rest - 1 {
			if !yield((*a.Names)[bits.TrailingZeros64(rest)]) {
				return
			}
		}
	}
}

// Use is one thing that a key did to a bucket, from which an engine can tell the rate that it needed.
type Use struct {
	// At is by the engine's clock.
	At int64
	// Needs is the room without which it is denied, and Units what it is charged or, if negative, gives back.
	Needs, Units int64
	// Corrects, unless zero, numbers an earlier use from 1, whose charge becomes Units.
	Corrects int32
	// Tier is the number of the call's tier.
	Tier uint8
	// OnlyChecks marks a use that is never charged, and Stands one that is charged even without room.
	OnlyChecks, Stands bool
}
