package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// batchBytes is how much of packed calls is sorted in memory.
const batchBytes = 4 << 20

// A place orders calls by their start, and those of one instant as the file does.
type place struct {
	at int64
	// row counts the rows that were read, of which a line of JSON may have several.
	row  int64
	line int
}

func (a place) compare(b place) int {
	if a.at != b.at {
		return cmp.Compare(a.at, b.at)
	}
	return cmp.Compare(a.row, b.row)
}

// A sorter puts any number of calls in order, in little memory. A log that is written when
// requests end has a long one any number of lines below its place, so no look ahead would do.
// Each batch is sorted and written to a temporary file, and the batches are then merged.
type sorter struct {
	packed []byte
	index  []indexEntry
	file   *os.File
	// written is the size of the file, and sorted the batch that goes there next.
	written int64
	sorted  []byte
	batches batches
	calls   int64
}

type indexEntry struct {
	place
	start, end int32
}

// headerBytes are those of a call's place and size in a sorted batch.
const headerBytes = 28

func (s *sorter) add(c *call) error {
	start := len(s.packed)
	s.packed = c.appendTo(s.packed)
	s.index = append(s.index, indexEntry{c.place, int32(start), int32(len(s.packed))})
	s.calls++
	if len(s.packed)+headerBytes*len(s.index) < batchBytes {
		return nil
	}
	if err := s.writeBatch(); err != nil {
		return fmt.Errorf("a long recording is sorted in a temporary file; TMPDIR can name another folder for it: %w", err)
	}
	return nil
}

func (s *sorter) sortBatch() {
	slices.SortFunc(s.index, func(a, b indexEntry) int { return a.compare(b.place) })
	s.sorted = s.sorted[:0]
	for _, e := range s.index {
		for _, n := range [...]int64{e.at, e.row, int64(e.line)} {
			s.sorted = binary.LittleEndian.AppendUint64(s.sorted, uint64(n))
		}
		s.sorted = binary.LittleEndian.AppendUint32(s.sorted, uint32(e.end-e.start))
		s.sorted = append(s.sorted, s.packed[e.start:e.end]...)
	}
	s.packed, s.index = s.packed[:0], s.index[:0]
}

func (s *sorter) writeBatch() (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "sluice-replay")
		if err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that no crash leaves it behind; Windows has to wait for close
	}
	s.sortBatch()
	n, err := s.file.Write(s.sorted)
	s.batches = append(s.batches, &batch{text: bufio.NewReaderSize(io.NewSectionReader(s.file, s.written, int64(n)), 16<<10)})
	s.written += int64(n)
	return err
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
		_ = os.Remove(s.file.Name())
	}
}

// each visits the packed calls in order.
func (s *sorter) each(visit func(place, []byte) error) error {
	s.sortBatch()
	if len(s.sorted) > 0 {
		s.batches = append(s.batches, &batch{text: bufio.NewReader(bytes.NewReader(s.sorted))})
	}
	for _, b := range s.batches {
		if err := b.advance(); err != nil {
			return err
		}
	}
	heap.Init(&s.batches)
	for len(s.batches) > 0 {
		first := s.batches[0]
		if err := visit(first.place, first.packed); err != nil {
			return err
		}
		switch err := first.advance(); {
		case errors.Is(err, io.EOF):
			heap.Pop(&s.batches)
		case err != nil:
			return err
		default:
			heap.Fix(&s.batches, 0)
		}
	}
	return nil
}

// A batch is being read, and has its next call at hand.
type batch struct {
	text *bufio.Reader
	place
	packed []byte
}

func (b *batch) advance() error {
	header, err := b.text.Peek(headerBytes)
	if err != nil {
		return err
	}
	number := func(i int) int64 { return int64(binary.LittleEndian.Uint64(header[8*i:])) }
	b.place = place{number(0), number(1), int(number(2))}
	size := int(binary.LittleEndian.Uint32(header[headerBytes-4:]))
	_, _ = b.text.Discard(headerBytes) // it is in the buffer
	b.packed = slices.Grow(b.packed[:0], size)[:size]
	_, err = io.ReadFull(b.text, b.packed)
	return err
}

type batches []*batch

func (h batches) Len() int           { return len(h) }
func (h batches) Less(i, j int) bool { return h[i].compare(h[j].place) < 0 }
func (h batches) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *batches) Push(x any)        { *h = append(*h, x.(*batch)) }

func (h *batches) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
