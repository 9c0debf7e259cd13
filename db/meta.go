package db

import (
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/sluice/sluice/internal/boltfile"
)

const noFreelist = 1<<64 - 1

// bbolt would sync before and after it writes a meta. Here a commit is synced once, and
// then confirmed, before anyone is answered, by copying its meta to the other
// page. A power cut during the sync can leave a meta without all of its pages,
// but then the other meta still names the commit before, which is whole. Once
// the two are the same there is nothing to fall back to, so a commit that does
// not verify is damage. The copy needs no sync of its own.

func writeBothMetas(file *os.File, m boltfile.Meta) error {
	write := func(slot uint64) error {
		return binary.Write(io.NewOffsetWriter(file, boltfile.MetaOffset(slot)), boltfile.Native, m)
	}
	return errors.Join(write(0), write(1))
}

// confirm copies the meta of a transaction that bbolt has just committed.
func confirm(file *os.File, transaction uint64) (boltfile.Meta, error) {
	var data [boltfile.MetaSize]byte
	if _, err := file.ReadAt(data[:], boltfile.MetaOffset(transaction)); err != nil {
		return boltfile.Meta{}, err
	}
	m, sound := boltfile.ParseMeta(data[:])
	if !sound || m.Transaction != transaction {
		return boltfile.Meta{}, errors.New("the commit does not read back")
	}
	_, err := file.WriteAt(data[:], boltfile.MetaOffset(transaction+1))
	return m, err
}

// confirmNewest finishes a file that nobody else has seen yet.
func confirmNewest(file *os.File) (boltfile.Meta, error) {
	newest, _, err := readMetas(file, 2*pageSize, false)
	if err != nil {
		return newest, err
	}
	return newest, writeBothMetas(file, newest)
}

var errOneMeta = &flaw{"is damaged: one of its two header pages fails its checksum",
	"`sluice doctor --repair` mends it from the other. Or put a backup in its place with `sluice restore FILE`"}

// readMetas returns both metas. With oneWillDo, a sound one stands in for a bad one.
func readMetas(file io.ReaderAt, size int64, oneWillDo bool) (newer, older boltfile.Meta, err error) {
	if size == 0 {
		return newer, older, &flaw{"is empty: it has lost its content, or was made by something else", restoreOrStartOver}
	}
	start := make([]byte, 2*pageSize)
	if _, err := file.ReadAt(start[:min(size, 2*pageSize)], 0); err != nil {
		return newer, older, err
	}
	first, firstSound := boltfile.ParseMeta(start[boltfile.MetaOffset(0):])
	second, secondSound := boltfile.ParseMeta(start[boltfile.MetaOffset(1):])
	switch {
	case first.Magic != boltfile.Magic && second.Magic != boltfile.Magic:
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
