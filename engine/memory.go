package engine

import (
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/engine/stats"
)

// Each limit's keys, and each policy's ids, are counted in an account. An
// account may grow only while it holds less than a multiple of what is still
// free. So one that grows without end stops at 8/9 of the bound, the next at
// 8/9 of the rest, and the small ones always find room.
const (
	newKeysUpTo = 8
	// The rings and slots of the keys that an account has may grow further.
	oldKeysUpTo = 32
)

// The bounds for which [Options] give none.
const (
	defaultMaxKeys   = 10_000_000
	defaultMaxMemory = 2 << 30
)

// memory is the count of all accounts together.
type memory struct {
	maxKeys, maxBytes int64
	bytes             atomic.Int64
}

type account struct {
	total        *memory
	count, bytes atomic.Int64
}

func (a *account) grow(bytes int64) {
	if bytes != 0 {
		a.bytes.Add(bytes)
		a.total.bytes.Add(bytes)
	}
}

func (a *account) outgrows(multiple int64) bool {
	free := a.total.maxBytes - a.total.bytes.Load()
	return a.bytes.Load()/multiple >= free
}

// full reports whether the account is refused another key or id.
func (a *account) full() bool { return a.count.Load() >= a.total.maxKeys || a.outgrows(newKeysUpTo) }

// refusal says why the account is full.
func (a *account) refusal(owner, items string) error {
	if a.count.Load() >= a.total.maxKeys {
		return Errorf(ErrFull, "%s already has %d %s, the most that --max-keys allows", owner, a.total.maxKeys, items)
	}
	const mebibyte = 1 << 20
	return Errorf(ErrFull, "the %s of %s take %.1f MiB, which is their share of the %.1f MiB that --max-memory allows, since %.1f MiB are in use in all",
		items, owner, float64(a.bytes.Load())/mebibyte, float64(a.total.maxBytes)/mebibyte, float64(a.total.bytes.Load())/mebibyte)
}

// lacksRoom reports whether charging the step would make a full account grow.
func (s *step) lacksRoom() bool {
	if !s.charges || s.units == 0 || s.usage != nil && !s.meter.spec.listLike {
		return false
	}
	a := &s.meter.memory
	return s.usage == nil && a.full() || a.outgrows(oldKeysUpTo)
}

// skipFullShadows comes before checkRoom, since a limit that is only being tried must turn nobody away.
func (c *call) skipFullShadows(pol *policy) {
	if !c.grows {
		return
	}
	for i := range c.plan {
		if s := &c.plan[i]; s.meter.limit.Shadow && (s.lacksRoom() || s.meter.spec.leases && pol.ids.full()) {
			s.charges = false
		}
	}
}

// checkRoom refuses a request that would make a full account grow. Calls in
// other shards may pass at the same moment, each by one request.
func (c *call) checkRoom(pol *policy, needsID bool) error {
	for i := range c.plan {
		if s := &c.plan[i]; s.lacksRoom() {
			return s.meter.memory.refusal("limit "+s.meter.name, "keys")
		}
	}
	if needsID && pol.ids.full() {
		return pol.ids.refusal("policy "+pol.name, "ids")
	}
	return nil
}

// idAccount returns the account of a policy's ids. Ids outlive their policy, so accounts are kept by name.
func (e *Engine) idAccount(policy string) *account {
	a, found := e.idAccounts.Load(policy)
	if !found {
		a, _ = e.idAccounts.LoadOrStore(strings.Clone(policy), &account{total: &e.memory})
	}
	return a.(*account)
}

// LimitsWithKeys names the limits, removed ones too, that have any key as [Host.Counts] counts them.
func (e Host) LimitsWithKeys() (names []string) {
	e.readRules(func(r *rules, _ Time) {
		for _, m := range r.meters {
			if m.keys() > 0 && !isCompanion(m.name) {
				names = append(names, m.name)
			}
		}
	})
	return names
}

// Counts returns the sizes of the state.
func (e Host) Counts() (n stats.Counts) {
	e.readRules(func(r *rules, _ Time) {
		for _, m := range r.meters {
			n.Keys += m.keys()
		}
		for _, set := range e.overrides {
			for _, g := range set.groups {
				n.Overrides += int64(g.count)
			}
		}
	})
	for _, a := range e.idAccounts.Range {
		n.IDs += a.(*account).count.Load()
	}
	return n
}

// Memory returns about how many bytes keys and ids take, and the bound on that.
func (e Host) Memory() (used, most int64) { return e.memory.bytes.Load(), e.memory.maxBytes }
