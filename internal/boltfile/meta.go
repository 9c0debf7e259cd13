// Package boltfile reads a bbolt file with every offset checked.
//
// bbolt trusts its file. It follows pointers into a memory map, partly on goroutines
// of its own where a fault cannot be recovered. A bad page number can make it loop, or
// allocate without end. So a file is first read here, and bbolt gets only sound ones.
package boltfile

import (
	"encoding/binary"
	"hash/fnv"
)

// Native is the byte order in which bbolt writes.
var Native = binary.NativeEndian

const (
	// PageSize is that of sluice's files, on any machine.
	PageSize = 4096
	// HeaderSize is that of a page's header, of one of its elements, and of a bucket's header.
	HeaderSize = 16
	// MetaSize is that of a [Meta].
	MetaSize = 64
	// Magic starts a [Meta].
	Magic = 0xED0CDAED
)

// Meta is what follows the header on each of the first two pages. A commit
// writes its pages to free space, and its meta over the older of the two.
type Meta struct {
	Magic, Version, PageSize, Flags uint32
	Root, Sequence, Freelist        uint64
	Pages, Transaction, Checksum    uint64
}

// MetaOffset is where a transaction writes its meta.
func MetaOffset(transaction uint64) int64 { return int64(transaction%2*PageSize + HeaderSize) }

// ParseMeta needs [MetaSize] bytes.
func ParseMeta(data []byte) (m Meta, sound bool) {
	_, err := binary.Decode(data, Native, &m)
	sum := fnv.New64a()
	sum.Write(data[:MetaSize-8])
	return m, err == nil && m.Magic == Magic && m.Version == 2 && m.Checksum == sum.Sum64()
}
