package engine

import (
	"cmp"

	"github.com/sluice/sluice/engine/stats"
)

// What a limit's Counts can be, other than the name of a cost.
const (
	CountsCost  = "cost"  // the request's Cost, which is the default
	CountsCalls = "calls" // one for each request
)

// Costs are a request's named costs, such as tokens and cents. One may be 0,
// for "not known yet".
type Costs map[string]int64

func (c Costs) validate() error {
	if len(c) > maxCosts {
		return Errorf(ErrInvalid, "%d named costs are more than the limit of %d", len(c), maxCosts)
	}
	for name, n := range c {
		switch {
		case name == CountsCost || name == CountsCalls:
			return Errorf(ErrInvalid, "a cost cannot be named %q: give the plain cost without a name, and calls are counted by themselves", name)
		case name == "" || len(name) > maxNameBytes || !isSound(name):
			return Errorf(ErrInvalid, "%.140q is not the name of a cost, which has 1 to %d bytes of UTF-8", name, maxNameBytes)
		case n < 0:
			return Errorf(ErrInvalid, "cost %.140q cannot be negative", name)
		}
	}
	return nil
}

// Unit returns what the limit counts: CountsCost, CountsCalls or the name of a cost.
func (l Limit) Unit() string {
	if spec := l.Kind.spec(); spec != nil && !spec.countsCost {
		return CountsCalls
	}
	return cmp.Or(l.Counts, CountsCost)
}

// Unit is [Limit.Unit] for a limit in force, and CountsCalls for any other. It takes no lock.
func (e Host) Unit(limit string) string {
	if p := e.plannerOf(limit); p != nil {
		return p.meter.unit
	}
	return CountsCalls
}

// amount is one named cost in a receipt.
type amount struct {
	name string
	n    int64
}

// Settlement states the real costs of an admitted request. Those that it does not name stay.
type Settlement struct {
	ID    string `json:"id"`
	Cost  Count  `json:"cost,omitzero"`
	Costs Costs  `json:"costs,omitempty"`
	// WithRequest asks an engine for the answer's Policy and Attrs.
	WithRequest bool `json:"-"`
}

func (s *Settlement) validate() error {
	if s.Cost.N < 0 {
		return Errorf(ErrInvalid, "cost cannot be negative")
	}
	return s.Costs.validate()
}

// stated returns the costs that are given, the plain one among them.
func (s *Settlement) stated(into []amount) []amount {
	if s.Cost.Present {
		into = append(into, amount{CountsCost, s.Cost.N})
	}
	for name, n := range s.Costs {
		into = append(into, amount{name, n})
	}
	return into
}

func (s *Settlement) of(unit string) (n int64, given bool) {
	if unit == CountsCost {
		return s.Cost.N, s.Cost.Present
	}
	n, given = s.Costs[unit]
	return n, given
}

// Recorded answers a settlement or a charge, neither of which is ever denied.
type Recorded struct {
	// Replayed is set if the same had been recorded under this id before, so nothing changed.
	Replayed bool `json:"replayed,omitempty"`
	// Limits is how many limits counted one of the given costs. It is zero if replayed.
	Limits int `json:"limits"`
	// Remaining is the smallest room that is left among those that are enforced.
	Remaining Count     `json:"remaining,omitzero"`
	Warnings  []Warning `json:"warnings,omitempty"`
	// Policy and Attrs are those of the request, if its settlement asked for them.
	// Attrs has only what the policy's limits look at.
	Policy string `json:"-"`
	Attrs  Attrs  `json:"-"`
	// Changes are there for such a settlement, and for a charge that asked for a trace.
	Changes []stats.CostChange `json:"-"`
}
