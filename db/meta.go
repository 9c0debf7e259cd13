package db

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
)

const (
	boltMagic  = 0xED0CDAED
	noFreelist = 1<<64 - 1
	metaSize   = 64
)

// meta is what follows the header on each of bbolt's first two pages. A commit
// writes its pages to free space, and its meta over the older of the two.
//
// bbolt would sync before and after the meta. Here a commit is synced once, and
// then confirmed, before anyone is answered, by copying its meta to the other
// page. A power cut during the sync can leave a meta without all of its pages,
// but then the other meta still names the commit before, which is whole. Once
// the two are the same there is nothing to fall back to, so a commit that does
// not verify is damage. The copy needs no sync of its own.
type meta struct {
	Magic, Version, PageSize, Flags uint32
	Root, Sequence, Freelist        uint64
	Pages, Transaction, Checksum    uint64
}

func metaOffset(slot uint64) int64 { return int64(slot%2*pageSize + headerSize) }

func parseMeta(data []byte) (m meta, sound bool) {
	_, err := binary.Decode(data, native, &m)
	sum := fnv.New64a()
	sum.Write(data[:metaSize-8])
	return m, err == nil && m.Magic == boltMagic && m.Version == 2 && m.Checksum == sum.Sum64()
}

func (m meta) writeToBoth(file *os.File) error {
	write := func(slot uint64) error { return binary.Write(io.NewOffsetWriter(file, metaOffset(slot)), native, m) }
	return errors.Join(write(0), write(1))
}

// confirm copies the meta of a transaction that bbolt has just committed.
func confirm(file *os.File, transaction uint64) (meta, error) {
	var data [metaSize]byte
	if _, err := file.ReadAt(data[:], metaOffset(transaction)); err != nil {
		return meta{}, err
	}
	m, sound := parseMeta(data[:])
	if !sound || m.Transaction != transaction {
		return meta{}, errors.New("the commit does not read back")
	}
	_, err := file.WriteAt(data[:], metaOffset(transaction+1))
	return m, err
}

// confirmNewest finishes a file that nobody else has seen yet.
func confirmNewest(file *os.File) error {
	newest, _, err := readMetas(file, 2*pageSize, false)
	if err != nil {
		return err
	}
	return newest.writeToBoth(file)
}

var errOneMeta = &flaw{"is damaged: one of its two header pages fails its checksum",
	"`sluice doctor --repair` mends it from the other. Or put a backup in its place with `sluice restore FILE`"}

// readMetas returns both metas. With oneWillDo, a sound one stands in for a bad one.
func readMetas(file io.ReaderAt, size int64, oneWillDo bool) (newer, older meta, err error) {
	if size == 0 {
		return newer, older, &flaw{"is empty: it has lost its content, or was made by something else", restoreOrStartOver}
	}
	start := make([]byte, 2*pageSize)
	if _, err := file.ReadAt(start[:min(size, 2*pageSize)], 0); err != nil {
		return newer, older, err
	}
	first, firstSound := parseMeta(start[metaOffset(0):])
	second, secondSound := parseMeta(start[metaOffset(1):])
	switch {
	case first.Magic != boltMagic && second.Magic != boltMagic:
		err = foreign("it does not begin like one")
	case firstSound && first.PageSize != pageSize:
		err = foreign("it is the bbolt file of another program")
	case size < 2*pageSize:
		err = damaged("it is cut short, to %d bytes", size)
	case !firstSound && !secondSound:
		err = damaged("both of its header pages fail their checksums")
	case firstSound != secondSound && !oneWillDo:
		err = errOneMeta
	case !firstSound:
		first = second
	case !secondSound:
		second = first
	case second.Transaction > first.Transaction:
		first, second = second, first
	}
	return first, second, err
}
