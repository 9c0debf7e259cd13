package engine

import (
	"bytes"
	"strings"
)

func (e *Engine) setNote(key string, value []byte) {
	s := &e.shards[placeOf(key, e.seed).shard()]
	if value == nil {
		delete(s.notes, key)
		return
	}
	if s.notes == nil {
		s.notes = map[string][]byte{}
	}
	s.notes[strings.Clone(key)] = bytes.Clone(value)
}

// Note returns what an [Update] stored under key, or nil. It must not be changed.
func (e *Engine) Note(key string) (value []byte) {
	shard := placeOf(key, e.seed).shard()
	e.locked(shard, func() { value = e.shards[shard].notes[key] })
	return value
}
