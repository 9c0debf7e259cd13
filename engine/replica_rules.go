package engine

import (
	"slices"
	"sync"
)

// RuleChanges returns the log of what Apply has changed. The update may have
// neither a reset nor a release, since those concern cells.
func (r *Replica) RuleChanges() []byte {
	log := r.changes.log
	r.changes.log = nil
	return log
}

// ForgetPast drops the earlier numbers and removed limits that no use is left
// under, which shortens lifetimes. It reports whether there were any.
func (r *Replica) ForgetPast() bool {
	before := r.rules.Load()
	r.Sweep(rulesPart)
	return r.rules.Load() != before
}

// RulesLog returns the shortest log that gives the limits, overrides and notes.
func (r *Replica) RulesLog() (log []byte) {
	for shard := range shardCount {
		r.Sweep(shard)
	}
	r.locked(0, func() { log = appendRules(nil, r.rules.Load()) })
	for shard := range shardCount {
		r.locked(shard, func() { log = r.appendAdmin(log, shard) })
	}
	return log
}

// LoadRules applies the next logs of limits, overrides and notes, or with
// whole set replaces them.
func (r *Replica) LoadRules(logs [][]byte, whole bool) error {
	r.lockAll()
	defer r.unlockAll()
	defer r.rankings.clear()
	if whole {
		r.books = map[string]*book{}
		for i := range r.shards {
			r.shards[i].notes = nil
		}
		if len(logs) == 0 {
			r.rules.Store(indexRules(nil, 0))
		}
		r.bindShapes()
	}
	var entries []string
	for _, log := range logs {
		if err := eachEntry(log, func(_, _ int, entry string) { entries = append(entries, entry) }); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		// The parts in the log are those of the node that wrote it.
		part := rulesPart
		if op(entry[0]) != opRules {
			part = placeOf((&reader{rest: entry[1:]}).string(), r.seed).shard()
		}
		if err := r.loadPart(part, []string{entry}, new(sync.Mutex)); err != nil {
			return err
		}
	}
	return nil
}

// Scope is the keys of a meter that match.
type Scope struct {
	Meter Meter
	Match Attrs
}

// Prolonged returns the keys whose use may last longer than it did with the
// meters before, given the log of changes since.
func (r *Replica) Prolonged(before []Meter, log []byte) (scopes []Scope) {
	meters := slices.DeleteFunc(r.Meters(), func(m Meter) bool { return m.Retired })
	for _, m := range meters {
		i := slices.IndexFunc(before, func(old Meter) bool { return old.ID == m.ID })
		if i < 0 {
			continue
		}
		spec, old := m.Limit.Kind.spec(), before[i]
		was, is := spec.pace(&old.Limit.Numbers), spec.pace(&m.Limit.Numbers)
		if old.Retired || is.length > was.length || is.rate != was.rate {
			scopes = append(scopes, Scope{Meter: m})
		}
	}
	_ = eachEntry(log, func(_, _ int, entry string) { // it was loaded, so it is well formed
		if op(entry[0]) != opStack {
			return
		}
		limit, match, stack := decodeStack(&reader{rest: string([]byte(entry[1:]))})
		setsPace := func(l layer) bool { return r.rules.Load().setsPace(limit, &l) }
		for _, m := range meters {
			if m.Limit.Name == limit && m.Limit.validateMatch(match) == nil && slices.ContainsFunc(stack, setsPace) {
				scopes = append(scopes, Scope{m, match})
			}
		}
	})
	return scopes
}
