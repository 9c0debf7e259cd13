package fleet

import (
	"encoding/binary"
	"slices"

	"github.com/valkey-io/valkey-go"
)

// swap is one group for swap.lua: all of its writes happen, or none.
type swap struct {
	purpose purpose
	changes []change
	// reservation, if set, is appended to the logs when one of them has a newer version.
	reservation log
	// short is set if reading the logs whole should cost less than a command for each.
	short bool

	outcome outcome
	// newer goes with outdated, and err with every outcome after it.
	newer []newerLog
	err   error
}

// change is a write to a key, to be made only if its log still ends as known does.
type change struct {
	key   string
	known log
	write
}

// purpose decides whether a swap waits for replicas, and whether a full store takes it.
type purpose int

const (
	// toRead promises nothing, so it does not wait.
	toRead purpose = iota
	// toCharge is refused at maxmemory.
	toCharge
	// toMaintain passes maxmemory: it edits the rules, gives back or renews use,
	// or confirms an answer that rests on an earlier write.
	toMaintain
)

// outcome is what became of a swap.
type outcome int

const (
	// stored: it went through, and no failover loses it.
	stored outcome = iota
	// outdated: nothing was written, since a log has a newer version.
	outdated
	// postponed: nothing was written, since its keys are moving between masters.
	postponed
	// refused: nothing was written.
	refused
	// unconfirmed: the master has it, but a failover may lose it.
	unconfirmed
	// unknown: it may or may not have been written, so it is never repeated.
	unknown
)

// newerLog is what a swap that found a newer version tells about one log.
type newerLog struct {
	whole bool
	log   log
}

// changesState is false for a tail that only begins or ends reservations.
func (n newerLog) changesState() bool {
	payloads, _, _ := n.log.frames() // a damaged one is reported when it is loaded
	return n.whole || len(payloads) > 0
}

// swapOne is a swap of one key, which passes maxmemory and waits for replicas.
func swapOne(key string, known log, w write) *swap {
	return &swap{purpose: toMaintain, changes: []change{{key, known, w}}}
}

// appendTo packs the swap as swap.lua reads it.
func (s *swap) appendTo(b []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(len(s.changes)))
	b = append(b, byte(len(s.reservation)))
	b = append(b, s.reservation...)
	for _, c := range s.changes {
		version := c.known.version()
		b = append(b, byte(len(version)))
		b = append(b, version...)
		b = binary.BigEndian.AppendUint32(b, uint32(len(c.known)))
		b = append(b, byte(c.action))
		b = binary.BigEndian.AppendUint32(b, uint32(len(c.frame)))
		b = append(b, c.frame...)
	}
	return b
}

func (s *swap) end(o outcome, err error) { s.outcome, s.err = o, err }

// read takes in the script's result. waitErr is why replicas did not confirm it.
func (s *swap) read(result valkey.ValkeyMessage, waitErr error) {
	if result.IsInt64() {
		s.end(stored, nil)
		if waitErr != nil {
			s.end(unconfirmed, waitErr)
		}
		return
	}
	texts, err := result.AsStrSlice()
	switch {
	case err != nil || len(texts) != len(s.changes) || slices.Contains(texts, ""):
		s.end(unknown, errMalformed)
	case waitErr != nil:
		s.end(refused, waitErr)
	default:
		s.end(outdated, nil)
		for _, text := range texts {
			s.newer = append(s.newer, newerLog{whole: text[0] == '=', log: log(text[1:])})
		}
	}
}
