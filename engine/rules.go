package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// rules is an index of the meters. It is replaced, never changed, so a call
// can work out which shards it needs before it holds any lock.
type rules struct {
	// meters has those in force first, in the order given, then the retired.
	meters   []*meter
	byID     map[int64]*meter
	byName   map[string]*meter
	policies map[string]*policy
	// lastID only grows: stored usage must never meet another meter with its id.
	lastID int64
}

type policy struct {
	name string
	// meters is in the order in which a denial names them.
	meters []*meter
	// attrs names every attribute that the limits need.
	attrs  []string
	leases bool
}

func indexRules(meters []*meter, lastID int64) *rules {
	r := &rules{meters, map[int64]*meter{}, map[string]*meter{}, map[string]*policy{}, lastID}
	for _, m := range meters {
		r.byID[m.id] = m
		if m.retired {
			continue
		}
		r.byName[m.name] = m
		p := r.policies[m.limit.Policy()]
		if p == nil {
			p = &policy{name: m.limit.Policy()}
			r.policies[m.limit.Policy()] = p
		}
		p.meters, p.leases = append(p.meters, m), p.leases || m.spec.leases
		for _, name := range m.per {
			if !slices.Contains(p.attrs, name) {
				p.attrs = append(p.attrs, name)
			}
		}
	}
	for _, p := range r.policies {
		slices.SortFunc(p.meters, func(a, b *meter) int {
			return cmp.Or(slices.Index(kinds, a.spec)-slices.Index(kinds, b.spec), cmp.Compare(a.name, b.name))
		})
	}
	return r
}

func (r *rules) meter(limit string) (*meter, error) {
	if m := r.byName[limit]; m != nil {
		return m, nil
	}
	return nil, unknownName("limit", "limits", limit, r.byName)
}

func unknownName[V any](noun, plural, name string, known map[string]V) error {
	names := slices.Sorted(maps.Keys(known))
	if len(names) > 20 {
		names = append(names[:20], "...")
	}
	return Errorf(ErrNotFound, "unknown %s %.140q; the %s are: %s", noun, name, plural, strings.Join(names, ", "))
}

// copyLimit returns a limit that its receiver is free to change.
func (m *meter) copyLimit() Limit {
	l := m.limit
	l.Per = append([]string{}, l.Per...)
	return l
}

// Limits returns the limits in force, without their overrides.
func (e *Engine) Limits() (limits []Limit) {
	e.locked(0, func() {
		for _, m := range e.rules.Load().meters {
			if !m.retired {
				limits = append(limits, m.copyLimit())
			}
		}
	})
	return limits
}

// Limit returns one limit, without its overrides.
func (e *Engine) Limit(name string) (l Limit, err error) {
	e.locked(0, func() {
		var m *meter
		if m, err = e.rules.Load().meter(name); err == nil {
			l = m.copyLimit()
		}
	})
	return l, err
}

// Key returns the attributes that make up a request's key under a limit.
func (e *Engine) Key(limit string, attrs Attrs) Attrs {
	if m := e.rules.Load().byName[limit]; m != nil {
		return attrs.Pick(m.per)
	}
	return nil
}
