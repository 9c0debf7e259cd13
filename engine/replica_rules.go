package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/codec"
)

// Meters lists the meters, retired ones too.
func (r *Replica) Meters() (meters []Meter) {
	r.readRules(func(rules *rules, _ Time) {
		for _, m := range rules.meters {
			meters = append(meters, Meter{m.id, m.limit, m.retired, m.upcoming})
		}
	})
	return meters
}

// MetersAfter returns the meters as an update would leave them, and changes nothing.
func (r *Replica) MetersAfter(u Update) ([]Meter, error) {
	var log []byte
	r.readRules(func(rules *rules, _ Time) { log = appendRules(nil, &rules.definitions, moment{}) })
	limits := slices.Clone(u.Limits)
	for i := range limits {
		limits[i].Overrides = nil
	}
	scratch := NewReplica(r.clock, nil)
	if err := scratch.LoadRules([][]byte{log}, true); err != nil {
		return nil, err
	}
	_, err := scratch.Apply(context.Background(), Update{Limits: limits, Trials: u.Trials})
	return scratch.Meters(), err
}

// RuleChanges returns the log of what Apply has changed. The update may have
// neither a reset nor a release, since those concern cells.
func (r *Replica) RuleChanges() []byte {
	log := r.changes.log
	r.changes.log = nil
	return log
}

// EndTrials ends those that are over, and reports whether there were any. A
// replica leaves that to its owner, so that a call's cells hold still.
func (r *Replica) EndTrials() bool {
	end := r.rules.Load().trialEnd
	over := end != never && r.Now() >= end
	if over {
		r.endTrials()
	}
	return over
}

// ForgetPast drops the earlier numbers and removed limits that no use is left
// under, which shortens lifetimes. It reports whether the rules changed.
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
	r.readRules(func(rules *rules, _ Time) { log = appendRules(nil, &rules.definitions, moment{}) })
	for shard := range shardCount {
		r.inShard(shard, func(*rules, Time) { log = r.appendOverridesAndNotes(log, shard) })
	}
	return log
}

// LoadRules applies the next logs of limits, overrides and notes, or with
// whole set replaces them.
func (r *Replica) LoadRules(logs [][]byte, whole bool) (err error) {
	var entries []entry
	for _, log := range logs {
		if err := eachEntry(log, func(_ int, e entry, _, _ int) { entries = append(entries, e) }); err != nil {
			return err
		}
	}
	r.exclusively(func(now Time) {
		if whole {
			r.forgetRules(len(logs) == 0)
		}
		l := loader{e: r.Engine, overrides: new(sync.Mutex)}
		for i := 0; i < len(entries) && err == nil; i++ {
			l.part = r.partOf(entries[i])
			err = l.load(entries[i])
		}
		r.endTrialsBy(now)
	})
	r.readDebts()
	r.rankings.clear()
	if len(entries) > 0 {
		r.wakeAll()
	}
	return err
}

// forgetRules leaves the meters to the next entry of the limits, unless none is coming.
func (r *Replica) forgetRules(limitsToo bool) {
	r.overrides = map[string]*overrideSet{}
	r.lastChange = moment{}
	for i := range r.shards {
		r.shards[i].notes = nil
		r.shards[i].summaries = nil
	}
	if limitsToo {
		r.install(definitions{})
	}
	r.bindOverrides()
}

// partOf is needed because the parts in a log are those of the node that wrote it.
func (r *Replica) partOf(e entry) int {
	if e.op == opRules {
		return rulesPart
	}
	in := codec.NewReader(e.fields)
	return r.shardOf(in.String(tagKey))
}

// LongestLease returns a time within which any lease ends unless it is renewed.
func (r *Replica) LongestLease() (longest Duration) {
	r.readRules(func(rules *rules, _ Time) {
		for _, m := range rules.meters {
			if m.spec.leases {
				longest = max(longest, r.lifetime(m.name))
			}
		}
	})
	return longest
}
