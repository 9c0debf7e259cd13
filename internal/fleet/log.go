package fleet

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sluice/sluice/engine"
)

// log is a value in the store: a run of frames, each a length, a payload and a
// stamp. The last stamp is its version.
type log []byte

const emptyFrameBytes = 1 + stampBytes

var errMalformed = errors.New("a value in the store is malformed")

func (l log) version() []byte { return l[max(len(l)-stampBytes, 0):] }

func (l log) endsWith(mark byte) bool { return len(l) > 0 && l[len(l)-1] == mark }

func (l log) eachFrame(visit func(payload []byte, s stamp)) error {
	for len(l) > 0 {
		size, n := binary.Uvarint(l)
		if n <= 0 || size > uint64(len(l)) || n+int(size)+stampBytes > len(l) {
			return errMalformed
		}
		l = l[n:]
		visit(l[:size], stamp(l[size:size+stampBytes]))
		l = l[size+stampBytes:]
	}
	return nil
}

// frames returns the payloads that are not empty, and the latest time in the stamps.
func (l log) frames() (payloads [][]byte, latest engine.Time, err error) {
	err = l.eachFrame(func(payload []byte, s stamp) {
		if len(payload) > 0 {
			payloads = append(payloads, payload)
		}
		latest = max(latest, s.time())
	})
	if err != nil {
		return nil, 0, err
	}
	return payloads, latest, nil
}

// lastPayload returns nil for a log that has none, or is malformed.
func (l log) lastPayload() []byte {
	payloads, _, _ := l.frames()
	if len(payloads) == 0 {
		return nil
	}
	return payloads[len(payloads)-1]
}

// writtenAt returns zero for a log that is empty or malformed.
func (l log) writtenAt() engine.Time {
	_, latest, _ := l.frames()
	return latest
}

// has reports whether a frame with that stamp, or its trace, is in the log.
func (l log) has(wanted stamp) (found bool) {
	_ = l.eachFrame(func(_ []byte, s stamp) { found = found || s.is(wanted) }) // it was checked when loaded
	return found
}

// lastFrames returns a copy of the log's end, which is empty if the log is malformed.
func (l log) lastFrames(count int) log {
	var frames []log
	err := l.eachFrame(func(payload []byte, s stamp) {
		frames = append(frames, slices.Concat(binary.AppendUvarint(nil, uint64(len(payload))), payload, []byte(s)))
	})
	if err != nil {
		return nil
	}
	return slices.Concat(frames[max(len(frames)-count, 0):]...)
}

// outgrown reports whether the log should be rewritten and not appended to.
// Rewriting once it has doubled keeps the work for each append constant.
func (l log) outgrown(slack int) bool {
	for len(l) > 0 && l[0] == 0 {
		l = l[emptyFrameBytes:]
	}
	first, _ := binary.Uvarint(l)
	return len(l) == 0 || uint64(len(l)) > 2*first+uint64(slack)
}

// action is what a swap does to one log. swap.lua has the same numbers.
type action byte

const (
	doNothing action = iota
	doSet
	doAppend
	doDelete
)

// write is one key's part in a swap.
type write struct {
	action action
	frame  log
	// keptFor is how long the cache may expect the key to stay, or zero for as long as before.
	keptFor engine.Duration
}

// after returns the log as the write leaves it.
func (w write) after(l log) log {
	switch w.action {
	case doSet, doDelete:
		return w.frame
	case doAppend:
		return append(l, w.frame...)
	}
	return l
}
