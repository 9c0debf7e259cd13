package recordfile

import (
	"errors"
	"io"
	"math"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/boltfile"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// bbolt only ever writes, to a file whose tree has been walked here. The walk reads no
// more of a block than its first bytes, goes on past damage, and needs no lock.

const (
	pageSize = boltfile.PageSize
	// valueOffset is where a block starts in its page: after the header, one element and valueName.
	valueOffset = 2*boltfile.HeaderSize + 1
	// maxTreePage is far more than the root's small entries need.
	maxTreePage = 16 * pageSize
)

var valueName = []byte{'v'}

// readMeta gives the newer of the sound metas, as bbolt does, and how many are sound.
func readMeta(file io.ReaderAt) (newest boltfile.Meta, sound int) {
	for slot := range uint64(2) {
		var data [boltfile.MetaSize]byte
		_, _ = file.ReadAt(data[:], boltfile.MetaOffset(slot)) // what is missing fails the checksum
		if m, ok := boltfile.ParseMeta(data[:]); ok && m.PageSize == pageSize {
			sound++
			if m.Transaction >= newest.Transaction {
				newest = m
			}
		}
	}
	return newest, sound
}

// place is where a block's bytes are. One that has a page of its own starts at that.
type place struct {
	offset      int64
	page, pages uint64
}

// walk finds the blocks. Each is a bucket in the root, with one value, so that
// adding a block never rewrites a large neighbour.
type walk struct {
	// known has what an earlier walk found, if only this process has written since.
	known map[archive.Key]place

	keys    []archive.Key
	places  map[archive.Key]place
	damaged bool
	// lostAt has, for each piece of damage that hides blocks, the number of keys before it.
	lostAt []int
}

func (w *walk) run(file io.ReaderAt, m boltfile.Meta, size int64) {
	count := min(m.Pages, uint64(size/pageSize))
	pages := boltfile.NewPages(file, count)
	w.places = make(map[archive.Key]place, len(w.known))
	for entry, err := range pages.Tree(m.Root, maxTreePage) {
		if key, ok := archive.ParseKey(entry.Key); ok && entry.IsBucket {
			w.addBlock(pages, key, entry)
			continue
		}
		w.damaged = true
		if flaw, ok := errors.AsType[*boltfile.Flaw](err); !ok || !flaw.HidesNothing {
			w.lostAt = append(w.lostAt, len(w.keys))
		}
	}
	w.damaged = w.damaged || count < m.Pages || !pages.ClaimFree(m.Freelist)
}

func (w *walk) addBlock(pages *boltfile.Pages, key archive.Key, bucket boltfile.Entry) {
	holdsBlock := func(start []byte, size int64) bool {
		return valueOffset+int64(key.Size) <= size && boltfile.IsLeafOfOne(start, uint32(len(valueName)), key.Size)
	}
	p := place{page: bucket.Root()}
	var ok bool
	switch known := w.known[key]; p.page {
	case 0:
		inline := bucket.Value[boltfile.HeaderSize:]
		p.offset, ok = bucket.Offset+boltfile.HeaderSize+valueOffset, holdsBlock(inline, int64(len(inline)))
	case known.page:
		p, ok = known, pages.Claim(known.page, known.pages)
	default:
		start, size, _ := pages.Read(p.page, valueOffset) // what cannot be read holds no block
		p.offset, p.pages = int64(p.page)*pageSize+valueOffset, uint64(size/pageSize)
		ok = holdsBlock(start, size)
	}
	w.keys = append(w.keys, key)
	if ok {
		w.places[key] = p
	}
	w.damaged = w.damaged || !ok
}

// lost tells what damage has hidden: in each kind, all between the sound keys around it.
func (w *walk) lost() (gaps []archive.Gap) {
	for _, i := range w.lostAt {
		before, after := archive.Key{Kind: archive.Calls}, archive.Key{Kind: archive.Notes}
		if i > 0 {
			before = w.keys[i-1]
		}
		if i < len(w.keys) {
			after = w.keys[i]
		}
		for kind := before.Kind; kind <= min(after.Kind, archive.Hours); kind++ {
			g := archive.Gap{Kind: kind, Last: math.MaxInt64, Cause: admin.GapDamaged}
			if kind == before.Kind {
				g.First = before.Last
			}
			if kind == after.Kind {
				g.Last = after.First
			}
			gaps = append(gaps, g)
		}
	}
	for _, key := range w.keys {
		if _, sound := w.places[key]; !sound {
			gaps = append(gaps, archive.GapOf(key, admin.GapDamaged))
		}
	}
	return gaps
}
