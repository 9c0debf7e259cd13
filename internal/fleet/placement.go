package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"

	json "github.com/go-json-experiment/json/v1"
)

const placementNote = "fleet/placement"

// placement holds, by a meter's id, the attributes that choose the hash slots of its keys.
type placement map[int64][]placer

// placer is one such attribute. If the limits of a policy count it by networks
// of different sizes, the keys go by the widest of those, whose lengths it has.
type placer struct {
	name    string
	widens  bool
	lengths engine.PrefixLengths
}

// MarshalText gives "name" or "name/24/56".
func (p placer) MarshalText() ([]byte, error) {
	if !p.widens {
		return []byte(p.name), nil
	}
	return fmt.Appendf(nil, "%s/%d/%d", p.name, p.lengths[0], p.lengths[1]), nil
}

func (p *placer) UnmarshalText(text []byte) (err error) {
	name, lengths, widens := strings.Cut(string(text), "/")
	*p = placer{name: name, widens: widens}
	if widens {
		_, err = fmt.Sscanf(lengths, "%d/%d", &p.lengths[0], &p.lengths[1])
	}
	return err
}

func (p *placer) widen(to engine.PrefixLengths) {
	if p.widens {
		to = engine.PrefixLengths{min(to[0], p.lengths[0]), min(to[1], p.lengths[1])}
	}
	p.widens = true
	p.lengths = to
}

// asLimit returns a limit whose key is what chooses a hash slot.
func asLimit(placers []placer) engine.Limit {
	l := engine.Limit{Prefix: map[string]engine.PrefixLengths{}}
	for _, p := range placers {
		l.Per = append(l.Per, p.name)
		if p.widens {
			l.Prefix[p.name] = p.lengths
		}
	}
	return l
}

func readPlacement(r *engine.Replica) (p placement) {
	_ = json.Unmarshal(r.Note(placementNote), &p) // there is none on a single server
	return p
}

// place works out the placement of the meters after an edit, and returns the
// meters whose keys move. It holds for the ends of trials too, which no node publishes.
func place(meters []engine.Meter, old placement) (next placement, moved []engine.Meter) {
	next = placement{}
	policies := map[string][]engine.Meter{}
	for _, m := range meters {
		if m.Retired && len(m.Upcoming) == 0 {
			next[m.ID] = old[m.ID]
		} else {
			policies[m.Limit.Policy()] = append(policies[m.Limit.Policy()], m)
		}
	}
	for _, policy := range policies {
		var shared []placer
		for _, name := range slices.Sorted(slices.Values(policy[0].Limit.Per)) {
			if p, is := sharedBy(policy, name, old); is {
				shared = append(shared, p)
			}
		}
		for _, m := range policy {
			if before, placed := old[m.ID]; placed && !slices.Equal(before, shared) {
				moved = append(moved, m)
			}
			next[m.ID] = shared
		}
	}
	return next, moved
}

// sharedBy reports whether an attribute can place a policy's keys. It never
// places them more finely than before, since that would move them for no need.
func sharedBy(policy []engine.Meter, name string, old placement) (_ placer, is bool) {
	shared := placer{name: name}
	// ways has each way in which a limit counts the attribute.
	ways := map[placer]bool{}
	for _, m := range policy {
		before, placed := old[m.ID]
		i := slices.IndexFunc(before, func(p placer) bool { return p.name == name })
		if placed && i < 0 || !slices.Contains(m.Limit.Per, name) {
			return placer{}, false
		}
		if placed && before[i].widens {
			shared.widen(before[i].lengths)
		}
		for _, l := range ownLimits(m) {
			lengths, byNetwork := l.Prefix[name]
			ways[placer{name, byNetwork, lengths}] = true
		}
	}
	if len(ways) == 1 && !shared.widens {
		return shared, true
	}
	for way := range ways {
		if way.widens {
			shared.widen(way.lengths)
		}
	}
	return shared, true
}

// ownLimits returns those that make a meter's keys, now or after a trial. A companion gets its owner's keys.
func ownLimits(m engine.Meter) []engine.Limit {
	switch {
	case m.Owner() != m.Limit.Name:
		return nil
	case m.Retired:
		return m.Upcoming
	}
	return append([]engine.Limit{m.Limit}, m.Upcoming...)
}

// checkMoves refuses limits that would put keys in use into other hash slots,
// where their usage would not be found.
func (s *Store) checkMoves(ctx context.Context, u engine.Update) error {
	if !s.cluster || u.Limits == nil {
		return nil
	}
	meters, err := s.replica.MetersAfter(u)
	if err != nil {
		return err
	}
	_, moved := place(meters, readPlacement(s.replica))
	for _, next := range moved {
		m := s.currentLayout().meters[next.ID]
		if m == nil {
			continue
		}
		inUse, err := s.countLive(ctx, m)
		if err != nil {
			return err
		}
		if inUse == 0 {
			continue
		}
		if m.Retired {
			return engine.Errorf(engine.ErrConflict, "nothing was changed: on a cluster this would bring back %d keys of %s in other hash slots, and lose their usage. Repeat it once that has run out", inUse, m.Owner())
		}
		return engine.Errorf(engine.ErrConflict, "nothing was changed: on a cluster this would move the %d keys that %s has in use to other hash slots, and lose their usage. "+
			"Give the limit the attributes and prefix that the policy's limits share, put it in a policy of its own, or first run: sluice reset %[2]s --all", inUse, m.Owner())
	}
	return nil
}
