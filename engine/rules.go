package engine

import (
	"slices"
	"strings"
)

// definitions are what is stored of the limits.
type definitions struct {
	// meters has those in force first, in the order given, then the retired.
	meters []*meter
	// lastID only grows: stored usage must never meet another meter with its id.
	lastID int64
	// successors are in the order of their times.
	successors []successor
	source     string
	// recorded is the moment of the last update of the limits. The ends of
	// trials since then follow from it, and are not in the journal.
	recorded moment
}

// rules is an index of the definitions. It is replaced, never changed, so a
// call can make its plan before it holds any lock.
type rules struct {
	definitions
	byID     map[int64]*meter
	byName   map[string]*meter
	policies map[string]*policy
	// trialEnd is when the next trial ends, or never.
	trialEnd Time
}

// install puts definitions in force. Everything must be locked.
func (e *Engine) install(d definitions) {
	r := &rules{d, map[int64]*meter{}, map[string]*meter{}, map[string]*policy{}, never}
	inForce := map[string]*meter{}
	for _, m := range d.meters {
		r.byID[m.id] = m
		m.await(d.successors)
		if !m.retired {
			inForce[m.name] = m
		}
	}
	policies := map[string][]*meter{}
	for _, m := range d.meters {
		m.companions = companions{}
		if !m.retired && !isCompanion(m.name) {
			m.companions = companions{inForce[m.name+strikesEnding], inForce[m.name+banEnding], inForce[m.name+warnedEnding]}
			r.byName[m.name] = m
			policies[m.limit.Policy()] = append(policies[m.limit.Policy()], m)
		}
	}
	for name, meters := range policies {
		r.policies[name] = r.compilePolicy(name, meters)
	}
	if len(d.successors) > 0 {
		r.trialEnd = d.successors[0].at
	}
	e.rules.Store(r)
	e.bindOverrides()
	e.rankings.clear()
}

// redefine returns the definitions with these limits in force from the moment
// at, and changes the meters to match.
func (e *Engine) redefine(d definitions, limits []Limit, at moment) definitions {
	byName := map[string][]*meter{}
	for _, m := range d.meters {
		byName[m.name] = append(byName[m.name], m)
	}
	others := slices.Clone(d.meters)
	meterOf := func(l Limit) *meter {
		for _, m := range byName[l.Name] {
			if m.limit.SharesUsage(l) {
				return m
			}
		}
		d.lastID++
		m := e.newMeter(d.lastID, l)
		byName[l.Name] = append(byName[l.Name], m)
		others = append(others, m)
		return m
	}
	d.meters = nil
	inForce, firstNew := map[*meter]bool{}, d.lastID+1
	var wanted []Limit
	for _, l := range limits {
		wanted = append(wanted, withCompanions(l)...)
	}
	for _, l := range wanted {
		m := meterOf(l)
		if m.id >= firstNew {
			m.set(l, false) // it has no use that its past could bear on
		}
		m.define(l, false, at)
		d.meters = append(d.meters, m)
		inForce[m] = true
	}
	// A trial's end is not recorded, so it must not have to give out an id.
	for _, s := range d.successors {
		for _, l := range withCompanions(s.limit) {
			meterOf(l)
		}
	}
	for _, m := range others {
		if !inForce[m] {
			m.define(m.limit, true, at)
			d.meters = append(d.meters, m)
		}
	}
	return d
}

// meter returns the meter of a limit that is in force.
func (e *Engine) meter(limit string) (m *meter, err error) {
	e.readRules(func(r *rules, _ Time) { m, err = r.meter(limit) })
	return m, err
}

func (r *rules) meter(limit string) (*meter, error) {
	if m := r.byName[limit]; m != nil {
		return m, nil
	}
	return nil, unknownName("limit", "limits", limit, r.byName)
}

func unknownName[V any](noun, plural, name string, known map[string]V) error {
	names := sortedKeys(known)
	if len(names) > 20 {
		names = append(names[:20], "...")
	}
	return Errorf(ErrNotFound, "unknown %s %.140q; the %s are: %s", noun, name, plural, strings.Join(names, ", "))
}

// definition returns the meter's limit to one who holds no lock. It must not be changed.
func (m *meter) definition() (l Limit) {
	m.engine.readRules(func(*rules, Time) { l = m.limit })
	return l
}

func (m *meter) selector(match, like Attrs) (selector, error) {
	return m.definition().selector(match, like)
}

func (d *definitions) limits() (limits []Limit) {
	for _, m := range d.meters {
		if !m.retired && !isCompanion(m.name) {
			limits = append(limits, m.limit.bare())
		}
	}
	return limits
}

// Limits returns the limits in force, without their overrides.
func (e *Engine) Limits() (limits []Limit) {
	e.readRules(func(r *rules, _ Time) { limits = r.limits() })
	return limits
}

// Limit returns one limit, without its overrides.
func (e Host) Limit(name string) (Limit, error) {
	m, err := e.meter(name)
	if err != nil {
		return Limit{}, err
	}
	l := m.definition()
	return l.bare(), nil
}

// Source returns the [Update.Source] of the limits in force.
func (e Host) Source() string { return e.rules.Load().source }

// Key returns the attributes that make up a request's key under a limit.
func (e Host) Key(limit string, attrs Attrs) Attrs {
	if p := e.plannerOf(limit); p != nil {
		return p.limit.Key(attrs)
	}
	return nil
}

func (e *Engine) plannerOf(limit string) *planner {
	if pol := e.rules.Load().policies[Limit{Name: limit}.Policy()]; pol != nil {
		for _, p := range pol.limits {
			if p.limit.Name == limit {
				return p
			}
		}
	}
	return nil
}
