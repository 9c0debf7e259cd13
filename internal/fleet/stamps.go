package fleet

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/engine"
)

// stamp ends a frame: eight bytes of time, four that name the writer, three
// that count its frames, and a mark. No two are alike, not even after a failover.
type stamp []byte

const (
	stampBytes   = 16
	markWrite    = '.'
	markReserved = '!'
	// markSeed is on the frame that puts the first rules in an empty store.
	markSeed = '^'
	// markTrace is on an empty frame that stands for one which a rewrite has dropped.
	markTrace = '~'

	// maxTraces is the number of other writers whose last stamp a rewrite keeps.
	maxTraces = 16
)

func (s stamp) time() engine.Time { return engine.Time(binary.BigEndian.Uint64(s)) }
func (s stamp) writer() uint32    { return binary.BigEndian.Uint32(s[8:]) }

// is also holds for a stamp and its trace.
func (s stamp) is(other stamp) bool { return bytes.Equal(s[:stampBytes-1], other[:stampBytes-1]) }

// stamper holds the second half of the last stamp that this node made.
type stamper struct{ last atomic.Uint64 }

// rename makes this node another writer, whose stamps do not displace its earlier ones.
func (s *stamper) rename() { s.last.Store(rand.Uint64() << 8) }

func (s *stamper) appendFrame(l log, payload []byte, now engine.Time, mark byte) log {
	l = binary.AppendUvarint(l, uint64(len(payload)))
	l = append(l, payload...)
	l = binary.BigEndian.AppendUint64(l, uint64(now))
	return binary.BigEndian.AppendUint64(l, s.last.Add(1<<8)|uint64(mark))
}

// frame returns a log of one frame, written now.
func (s *Store) frame(payload []byte) log {
	return s.stamps.appendFrame(nil, payload, s.replica.Now(), markWrite)
}

// rewrite returns a log that holds only the payload. It begins with a trace of
// each other writer's last frame, in case that writer never got its reply.
func (s *stamper) rewrite(old log, payload []byte, now engine.Time) log {
	self := uint32(s.last.Load() >> 32)
	kept := make([]stamp, 0, maxTraces+1)
	_ = old.eachFrame(func(_ []byte, next stamp) { // it was checked when loaded
		if next.writer() == self || now.Sub(next.time()) > takeBackWithin {
			return
		}
		kept = slices.DeleteFunc(kept, func(earlier stamp) bool { return earlier.writer() == next.writer() })
		kept = append(kept, next)
		if len(kept) > maxTraces {
			kept = slices.Delete(kept, 0, 1)
		}
	})
	l := make(log, 0, len(kept)*emptyFrameBytes+binary.MaxVarintLen32+len(payload)+stampBytes)
	for _, trace := range kept {
		l = append(l, 0) // the length of no payload
		l = append(l, trace[:stampBytes-1]...)
		l = append(l, markTrace)
	}
	return s.appendFrame(l, payload, now, markWrite)
}
