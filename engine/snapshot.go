package engine

import (
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/codec"
)

// Snapshot appends one part of the state to buf. It holds up only the calls
// that need that part, and leaves out what has run out.
func (e Host) Snapshot(part int, buf []byte) (s persist.Snapshot) {
	e.Sweep(part)
	take := func(r *rules, _ Time) {
		if e.journal != nil {
			s.At = e.journal.Append(nil)
		}
		if part == rulesPart {
			s.Data = appendRules(buf, &r.definitions, moment{})
		} else {
			s.Data = e.appendOverridesAndNotes(e.appendUsages(buf, part), part)
		}
	}
	if part == rulesPart {
		e.readRules(take)
	} else {
		e.inShard(part, take)
	}
	return s
}

func (e *Engine) appendUsages(buf []byte, shard int) []byte {
	for _, m := range e.rules.Load().meters {
		buf = m.appendTable(buf, shard)
	}
	e.filterReceipts(shard, func(id string, sealed sealedReceipt) bool {
		buf = appendReceipt(buf, shard, id, sealed)
		return true
	})
	return buf
}

func (m *meter) appendTable(buf []byte, shard int) []byte {
	t := m.tables[shard]
	if t == nil {
		return buf
	}
	buf, entryStart := beginEntry(buf, shard, opTable)
	buf = codec.Int(codec.Int(buf, tagMeter, m.id), tagCount, t.size())
	m.filter(shard, func(key string, h *head, u usage) bool {
		var start int
		buf, start = codec.Begin(buf, tagValue)
		buf = codec.End(u.encode(m.appendCell(buf, key, h)), start)
		return true
	})
	return codec.End(buf, entryStart)
}

func (e *Engine) appendOverridesAndNotes(buf []byte, shard int) []byte {
	e.eachStack(shard, func(limit string, g *overrideGroup, key string, s *stack) {
		buf = appendStack(buf, shard, limit, keyAttrs(g.names, key), s, moment{})
	})
	for key, value := range e.shards[shard].notes {
		buf = appendNote(buf, shard, key, value)
	}
	return buf
}
