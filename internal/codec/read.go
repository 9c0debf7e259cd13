package codec

import (
	"iter"
	"strings"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// Reader reads a record. After the first malformed value it returns zeros, so
// callers check Bad once, at the end. Its strings point into the record.
type Reader struct {
	rest string
	bad  bool
}

// NewReader returns a reader at the start of a record.
func NewReader(record string) Reader { return Reader{rest: record} }

// Bad reports whether anything was malformed.
func (r *Reader) Bad() bool { return r.bad }

// Left returns the number of bytes that are not read yet.
func (r *Reader) Left() int { return len(r.rest) }

// Require marks the record as malformed unless ok.
func (r *Reader) Require(ok bool) {
	if !ok {
		*r = Reader{bad: true}
	}
}

// bytes is for protowire, which only reads them.
func (r *Reader) bytes() []byte { return unsafe.Slice(unsafe.StringData(r.rest), len(r.rest)) }

// advance takes a size from protowire, which is negative for an error.
func (r *Reader) advance(size int) {
	if size < 0 {
		r.Require(false)
		return
	}
	r.rest = r.rest[size:]
}

// BareBits reads a varint that may use all 64 bits.
func (r *Reader) BareBits() uint64 {
	if rest := r.rest; rest != "" && rest[0] < 0x80 {
		r.rest = rest[1:]
		return uint64(rest[0])
	}
	n, size := protowire.ConsumeVarint(r.bytes())
	r.advance(size)
	return n
}

// BareInt reads a varint that cannot be negative.
func (r *Reader) BareInt() int64 { return r.notNegative(r.BareBits()) }

func (r *Reader) notNegative(bits uint64) int64 {
	r.Require(int64(bits) >= 0)
	return max(int64(bits), 0)
}

// BareString reads a length and that much text.
func (r *Reader) BareString() string {
	if rest := r.rest; rest != "" && rest[0] < 0x80 && int(rest[0]) < len(rest) {
		r.rest = rest[1+rest[0]:]
		return rest[1 : 1+rest[0]]
	}
	text, size := protowire.ConsumeBytes(r.bytes())
	r.advance(size)
	return View(text)
}

// Text reads text whose length is kept elsewhere.
func (r *Reader) Text(length int64) string {
	r.Require(length <= int64(len(r.rest)))
	text := r.rest[:min(length, int64(len(r.rest)))]
	r.rest = r.rest[len(text):]
	return text
}

// BareFixed64 reads eight bytes.
func (r *Reader) BareFixed64() int64 {
	n, size := protowire.ConsumeFixed64(r.bytes())
	r.advance(size)
	return r.notNegative(n)
}

// Rest reads all that is left.
func (r *Reader) Rest() string {
	rest := r.rest
	r.rest = ""
	return rest
}

// seek skips the fields before tag. If that one is next, it moves to its value.
func (r *Reader) seek(tag Tag) (_ protowire.Type, found bool) {
	// Most often the field is next, or absent, and one byte says so.
	if r.rest != "" && r.rest[0] < 0x80 && Tag(r.rest[0]>>3) >= tag {
		first := r.rest[0]
		if Tag(first>>3) > tag {
			return 0, false
		}
		r.rest = r.rest[1:]
		return protowire.Type(first & 7), true
	}
	for r.rest != "" {
		next, wireType, size := protowire.ConsumeTag(r.bytes())
		if next > tag {
			break
		}
		r.advance(size)
		if next == tag {
			return wireType, true
		}
		r.Require(wireType != protowire.StartGroupType) // which could nest without end
		r.advance(protowire.ConsumeFieldValue(next, wireType, r.bytes()))
	}
	return 0, false
}

// Bits reads a number that may use all 64 bits.
func (r *Reader) Bits(tag Tag) uint64 {
	wireType, found := r.seek(tag)
	if !found {
		return 0
	}
	n, size := uint64(0), -1
	switch wireType {
	case protowire.VarintType:
		n, size = protowire.ConsumeVarint(r.bytes())
	case protowire.Fixed64Type:
		n, size = protowire.ConsumeFixed64(r.bytes())
	case protowire.Fixed32Type:
		var short uint32
		short, size = protowire.ConsumeFixed32(r.bytes())
		n = uint64(short)
	}
	r.advance(size)
	return n
}

// Int reads a number that cannot be negative.
func (r *Reader) Int(tag Tag) int64 { return r.notNegative(r.Bits(tag)) }

// Bool reads a field that is true if it is there.
func (r *Reader) Bool(tag Tag) bool { return r.Bits(tag) != 0 }

func (r *Reader) text(tag Tag) (_ string, found bool) {
	wireType, found := r.seek(tag)
	if !found {
		return "", false
	}
	r.Require(wireType == protowire.BytesType)
	text := r.BareString()
	return text, !r.bad
}

// String reads a text.
func (r *Reader) String(tag Tag) string {
	text, _ := r.text(tag)
	return text
}

// Copy is String for a text that must outlive the record.
func (r *Reader) Copy(tag Tag) string { return strings.Clone(r.String(tag)) }

// Copies reads what [Strings] wrote.
func (r *Reader) Copies(tag Tag) (texts []string) {
	for range r.Each(tag) {
		texts = append(texts, strings.Clone(r.Rest()))
	}
	return texts
}

// Each runs a loop's body for each field with this tag. Meanwhile r reads only
// what that field holds.
func (r *Reader) Each(tag Tag) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		for {
			inner, found := r.text(tag)
			if !found {
				return
			}
			outer := r.rest
			r.rest = inner
			goOn := yield(struct{}{})
			if !r.bad {
				r.rest = outer
			}
			if !goOn {
				return
			}
		}
	}
}
