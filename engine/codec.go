package engine

import (
	"encoding/binary"
	"strings"
	"unsafe"
)

// Stored values are varints, 8-byte little-endian times and length-prefixed strings.

func appendInt(buf []byte, n int64) []byte { return binary.AppendUvarint(buf, uint64(n)) }
func appendTime(buf []byte, t Time) []byte { return binary.LittleEndian.AppendUint64(buf, uint64(t)) }

func appendInts(buf []byte, ns ...int64) []byte {
	for _, n := range ns {
		buf = appendInt(buf, n)
	}
	return buf
}

func appendString(buf []byte, s string) []byte { return append(appendInt(buf, int64(len(s))), s...) }

func appendBool(buf []byte, b bool) []byte {
	if b {
		return append(buf, 1)
	}
	return append(buf, 0)
}

func appendAttrs(buf []byte, attrs Attrs) []byte {
	buf = appendInt(buf, int64(len(attrs)))
	for _, attr := range attrs {
		buf = appendString(appendString(buf, attr.Name), attr.Value)
	}
	return buf
}

// view returns b as a string without copying. It is valid until b is changed.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// reader decodes stored values. After the first malformed one it returns
// zeros, so callers check bad once, at the end.
type reader struct {
	rest string
	bad  bool
}

func (r *reader) require(ok bool) {
	if !ok {
		*r = reader{bad: true}
	}
}

// bits reads a varint that may use all 64 bits.
func (r *reader) bits() int64 {
	n, size := binary.Uvarint(unsafe.Slice(unsafe.StringData(r.rest), len(r.rest)))
	if r.require(size > 0); r.bad {
		return 0
	}
	r.rest = r.rest[size:]
	return int64(n)
}

func (r *reader) int() int64 {
	n := r.bits()
	r.require(n >= 0)
	return max(n, 0)
}

// count reads the length of a list, which cannot exceed the bytes that are left.
func (r *reader) count() int {
	n := r.int()
	if r.require(n <= int64(len(r.rest))); r.bad {
		return 0
	}
	return int(n)
}

func (r *reader) bool() bool { return r.int() != 0 }

func (r *reader) time() Time {
	if r.require(len(r.rest) >= 8); r.bad {
		return 0
	}
	t := Time(binary.LittleEndian.Uint64([]byte(r.rest[:8])))
	r.rest = r.rest[8:]
	r.require(t >= 0)
	return max(t, 0)
}

// string returns a view into the input; ownString returns a copy.
func (r *reader) string() string {
	n := r.count()
	s := r.rest[:n]
	r.rest = r.rest[n:]
	return s
}

func (r *reader) ownString() string { return strings.Clone(r.string()) }

func (r *reader) attrs(into Attrs) Attrs {
	for range r.count() {
		into = append(into, Attr{r.string(), r.string()})
	}
	return into
}
