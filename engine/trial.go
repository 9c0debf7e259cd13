package engine

import (
	"cmp"
	"slices"
)

// Trial is a limit that stands in for the one of its name until a time. Of
// several with one name, the first to end is in force. Its end needs no call
// and no write, and holds to the nanosecond however late it is noticed.
type Trial struct {
	// Limit's Overrides are unused.
	Limit Limit
	Until Time
}

// successor takes the place of the limit of its name when a trial ends.
type successor struct {
	at    Time
	limit Limit
}

// schedule returns the limits that are in force now, and what follows them.
func schedule(limits []Limit, trials []Trial, now Time) (inForce []Limit, successors []successor) {
	inForce = slices.Clone(limits)
	lastToEndFirst := func(a, b Trial) int { return cmp.Compare(b.Until, a.Until) }
	for _, t := range slices.SortedStableFunc(slices.Values(trials), lastToEndFirst) {
		i := slices.IndexFunc(inForce, func(l Limit) bool { return l.Name == t.Limit.Name })
		if i >= 0 && t.Until > now {
			successors = append(successors, successor{t.Until, inForce[i].bare()})
			inForce[i] = t.Limit
		}
	}
	slices.Reverse(successors)
	return inForce, successors
}

// await notes the limits that the successors will give the meter.
func (m *meter) await(successors []successor) {
	m.upcoming = nil
	for i := range successors {
		if successors[i].limit.Name != ownerOf(m.name) {
			continue
		}
		for _, l := range withCompanions(successors[i].limit) {
			if m.limit.SharesUsage(l) {
				m.upcoming = append(m.upcoming, l)
			}
		}
	}
}

func (e *Engine) trialIsOver(r *rules, now Time) bool {
	return now >= r.trialEnd && r.trialEnd != never && !e.isReplica
}

// endTrials ends those that are over. No lock may be held.
func (e *Engine) endTrials() { e.exclusively(func(Time) {}) }

// endTrialsBy needs everything locked.
func (e *Engine) endTrialsBy(now Time) {
	now = max(now, e.lastChange.at) // another node's clock may be a moment ahead
	for d := e.rules.Load().definitions; len(d.successors) > 0 && d.successors[0].at <= now; {
		at, limits := d.successors[0].at, d.limits()
		for len(d.successors) > 0 && d.successors[0].at == at {
			next := d.successors[0].limit
			if i := slices.IndexFunc(limits, func(l Limit) bool { return l.Name == next.Name }); i >= 0 {
				limits[i] = next
			}
			d.successors = d.successors[1:]
		}
		d = e.redefine(d, limits, moment{at: at})
		e.install(d)
	}
}
