// Package archive keeps compressed blocks of recorded traffic within a size and
// an age, and remembers which stretches it has lost. It does not know what is
// in a block.
package archive

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/sluice/sluice/internal/codec"
)

// Kind tells what a block holds. The numbers are stored.
type Kind uint8

const (
	// Any is for a [Gap] in every kind.
	Any Kind = iota
	// Calls holds every call, and Denials the merged denials with their
	// evidence. Those of a key beyond its first few in a minute are in Surplus.
	Calls
	Surplus
	Denials
	// Seconds, Minutes and Hours hold the same totals, at these steps.
	Seconds
	Minutes
	Hours
	// Notes is the one block with the settings and the gaps.
	Notes
)

// Times are Unix milliseconds.
const (
	Second int64 = 1000
	Minute       = 60 * Second
	Hour         = 60 * Minute
	Day          = 24 * Hour
)

// Period numbers the stretch that holds a time. No block spans two.
func (k Kind) Period(at int64) int64 {
	switch k {
	case Minutes:
		return at / Day
	case Hours:
		return at / (32 * Day)
	}
	return at / Hour
}

// KeptFor is for totals. The age of calls and denials is a setting.
func (k Kind) KeptFor() int64 {
	switch k {
	case Seconds:
		return 8 * Day
	case Minutes:
		return 35 * Day
	}
	return 366 * Day
}

// Key names a block, and tells all that is needed to find it or let it go.
type Key struct {
	Kind Kind
	// First and Last are the times of its oldest and newest content.
	First int64
	// ID orders the blocks of one process, and tells those of two apart.
	ID   uint64
	Last int64
	// Size is that of the block, and Raw that of its content before compression.
	Size, Raw uint32
}

// Bytes sort as [Key.Compare] does.
func (k Key) Bytes() []byte {
	buf := append(make([]byte, 0, KeyBytes), byte(k.Kind))
	for _, n := range [...]uint64{uint64(k.First), k.ID, uint64(k.Last), uint64(k.Size)<<32 | uint64(k.Raw)} {
		buf = binary.BigEndian.AppendUint64(buf, n)
	}
	return buf
}

// KeyBytes is the length of [Key.Bytes], and SizeOffset the place of the Size in them.
const (
	KeyBytes   = 33
	SizeOffset = 25
)

// ParseKey is the reverse of [Key.Bytes].
func ParseKey(b []byte) (k Key, ok bool) {
	if len(b) != KeyBytes {
		return k, false
	}
	order := binary.BigEndian
	k = Key{Kind(b[0]), int64(order.Uint64(b[1:])), order.Uint64(b[9:]), int64(order.Uint64(b[17:])), order.Uint32(b[SizeOffset:]), order.Uint32(b[29:])}
	return k, k.Kind != Any && k.First <= k.Last
}

// Compare orders keys by kind and then by time.
func (k Key) Compare(other Key) int {
	if k.Kind != other.Kind {
		return cmp.Compare(k.Kind, other.Kind)
	}
	return cmp.Or(cmp.Compare(k.First, other.First), cmp.Compare(k.ID, other.ID))
}

// Block is a checksum and some columns, each compressed on its own.
type Block struct {
	Key
	Data []byte
}

// ErrDamaged means that a block is not what was stored.
var ErrDamaged = errors.New("a block of the record is damaged")

const (
	checksumBytes = 4
	// A shorter column is left as it is, so that a one-shot command needs no compressor.
	minCompressed  = 256
	maxColumnBytes = 256 << 20
)

var (
	checksumTable = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
	encoder       = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), // valid options
			zstd.WithWindowSize(256<<10), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecoderMaxMemory(maxColumnBytes)) // valid options
		return d
	})
)

// Pack makes a block, which has no ID yet. It adds the columns' sizes to the key's Raw.
func Pack(key Key, columns [][]byte) Block { return pack(key, columns, byZstd) }

// PackQuickly is [Pack] in a third of the time, for a block about twice as large.
func PackQuickly(key Key, columns [][]byte) Block { return pack(key, columns, byS2) }

// Each column starts with one of these.
const (
	asItIs = iota
	byZstd
	byS2
)

// buffers hold a block while it is packed, so that only its final size is allocated.
var buffers = sync.Pool{New: func() any { return new([2][]byte) }}

func pack(key Key, columns [][]byte, compression byte) Block {
	buffer := buffers.Get().(*[2][]byte)
	defer buffers.Put(buffer)
	data, compressed := append(buffer[0][:0], make([]byte, checksumBytes)...), buffer[1]
	for _, column := range columns {
		key.Raw += uint32(len(column))
		switch {
		case len(column) < minCompressed:
			data = codec.BareString(append(data, asItIs), codec.View(column))
			continue
		case compression == byS2:
			compressed = s2.Encode(compressed[:cap(compressed)], column)
		default:
			compressed = encoder().EncodeAll(column, compressed[:0])
		}
		data = codec.BareString(append(data, compression), codec.View(compressed))
	}
	*buffer = [2][]byte{data, compressed}
	key.Size = uint32(len(data))
	b := Block{key, slices.Clone(data)}
	binary.BigEndian.PutUint32(b.Data, b.checksum())
	return b
}

// checksum also vouches for the key, but for its ID.
func (b Block) checksum() uint32 {
	b.ID = 0
	return crc32.Update(crc32.Checksum(b.Bytes(), checksumTable()), checksumTable(), b.Data[checksumBytes:])
}

func (b Block) isSound() bool {
	return len(b.Data) >= checksumBytes && binary.BigEndian.Uint32(b.Data) == b.checksum()
}

// Column gives one column. One that the block lacks is empty, so that a new column needs no new format.
func (b Block) Column(number int) (string, error) {
	r := codec.NewReader(codec.View(b.Data[checksumBytes:]))
	for i := 0; r.Left() > 0; i++ {
		compression, stored := r.BareInt(), r.BareString()
		if r.Bad() {
			return "", ErrDamaged
		}
		if i == number {
			return decompress(compression, stored)
		}
	}
	return "", nil
}

func decompress(compression int64, stored string) (string, error) {
	if compression == asItIs {
		return stored, nil
	}
	var column []byte
	data, err := []byte(stored), ErrDamaged
	if compression == byZstd {
		column, err = decoder().DecodeAll(data, nil)
	} else if size, _ := s2.DecodedLen(data); compression == byS2 && size <= maxColumnBytes {
		column, err = s2.Decode(nil, data)
	}
	if err != nil {
		return "", ErrDamaged
	}
	return codec.View(column), nil
}
