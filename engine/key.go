package engine

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine/persist"
)

// A key is its values joined by zero bytes, then the length of each but the
// last in two bytes. The lengths keep any two keys apart whatever they hold,
// and standing last they leave keys in alphabetical order. A single value is
// its own key.
func appendKey(buf []byte, values []string) []byte {
	for i, value := range values {
		if i > 0 {
			buf = append(buf, 0)
		}
		buf = append(buf, value...)
	}
	for _, value := range values[:max(len(values)-1, 0)] {
		buf = binary.BigEndian.AppendUint16(buf, uint16(len(value)))
	}
	return buf
}

// splitKey appends the n values of a key to into, or none if it is malformed.
func splitKey(into []string, key string, n int) []string {
	if n == 0 || len(key) < 2*(n-1) {
		return into
	}
	values, joined, lengths := into, key[:len(key)-2*(n-1)], key[len(key)-2*(n-1):]
	for ; lengths != ""; lengths = lengths[2:] {
		size := int(lengths[0])<<8 | int(lengths[1])
		if size >= len(joined) {
			return into
		}
		values, joined = append(values, joined[:size]), joined[size+1:]
	}
	return append(values, joined)
}

func keyAttrs(names []string, key string) Attrs {
	attrs := make(Attrs, 0, len(names))
	for i, value := range splitKey(nil, key, len(names)) {
		attrs = append(attrs, Attr{names[i], value})
	}
	return attrs
}

// keyOf returns the key that attrs have under the given names.
func keyOf(attrs Attrs, names []string) string {
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = attrs.Get(name)
	}
	return string(appendKey(nil, values))
}

// shardCount leaves one part for the rules.
const shardCount = persist.Parts - 1

// place says where a key is kept. The seed keeps strangers from choosing keys
// that all land in one place.
type place uint64

func placeOf(key string, seed uint64) place { return place(xxh3.HashStringSeed(key, seed)) }

func (p place) shard() int   { return int(p % shardCount) }
func (p place) hash() uint32 { return uint32(p >> 32) }

// shardOf returns the shard that holds a key, an id, a note or an override's match.
func (e *Engine) shardOf(key string) int { return placeOf(key, e.seed).shard() }
