package engine

import (
	"runtime"
	"strings"
)

// minSweepInserts keeps a small shard from being swept for every new key.
const minSweepInserts = 16

// Sweep drops one part's idle keys and ids, and rules that no longer matter.
// It changes no decision and writes nothing. Adding keys sweeps too, so an
// owner needs to call it only to get memory back when traffic stops.
func (e Host) Sweep(part int) {
	if part == rulesPart {
		e.pruneMeters()
		return
	}
	if !e.isReplica {
		e.sweepUsage(part)
	}
	e.pruneOverrides(part)
}

// sweepUsage returns how many keys and ids it kept.
func (e *Engine) sweepUsage(shard int) (kept int64) {
	var leases []string
	e.inShard(shard, func(r *rules, now Time) {
		for _, m := range r.meters {
			kept += m.eachLive(shard, now, func(*keyState) {})
		}
		kept += e.filterReceipts(shard, func(id string, sealed sealedReceipt) bool {
			header := sealed.header()
			if header.leased {
				leases = append(leases, strings.Clone(id))
			}
			return header.leased || now.Sub(header.at) < IDLifetime
		})
		e.shards[shard].sweepIn = kept / 2
	})
	// Whether a lease is still held is known in the shards of its keys.
	c := e.begin()
	defer c.end()
	for _, id := range leases {
		if !c.lockReceipt(id) && !c.holdsLease() {
			e.removeReceipt(id)
		}
		c.unlock()
	}
	return kept
}

// eachLive visits the meter's live keys in a locked shard, drops the others,
// and returns how many there are.
func (m *meter) eachLive(shard int, now Time, visit func(*keyState)) int64 {
	if m.tables[shard] == nil {
		return 0
	}
	k := keyState{meter: m, place: place(shard)}
	return m.filter(shard, func(key string, h *head, u usage) bool {
		k.key, k.head, k.usage = key, h, u
		k.refresh(now)
		if k.live {
			visit(&k)
		}
		return k.live
	})
}

// scan is eachLive for all shards, of which it locks one at a time.
func (m *meter) scan(visit func(*keyState)) {
	for shard := 0; shard < shardCount && m.keys() > 0; shard++ {
		if !m.occupies(shard) {
			continue
		}
		m.engine.inShard(shard, func(_ *rules, now Time) { m.eachLive(shard, now, visit) })
		if m.keys() > smallScan {
			runtime.Gosched() // decisions come first
		}
	}
}

// makeRoom sweeps a bounded number of keys when the engine is at a bound, in
// case idle ones are in the way. It reports whether any went. So that a flood
// of new keys is refused quickly, it does so once in a millisecond at most.
func (e *Engine) makeRoom() bool {
	last, now := e.roomMadeAt.Load(), e.Now()
	if now.Sub(Time(last)) < Millisecond || !e.roomMadeAt.CompareAndSwap(last, int64(now)) {
		return false
	}
	before := e.Host().Counts()
	var visited int64
	for n := 0; visited < 2048 && n < shardCount; n++ {
		visited += e.sweepUsage(int(e.sweepNext.Add(1) % shardCount))
	}
	after := e.Host().Counts()
	return after.Keys < before.Keys || after.IDs < before.IDs
}
