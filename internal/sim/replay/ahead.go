package replay

import (
	"errors"
	"io"
	"iter"
	"unsafe"
)

const (
	// blockBytes is enough for a handover to cost little, and little enough to stay in a processor's cache.
	blockBytes = 256 << 10
	// One block is filled while one is used, and the others even out their paces.
	blocksInUse = 4
	fieldBytes  = int(unsafe.Sizeof(field{}))
)

// A block is some consecutive rows, each with what its reader returned. They lie in the block's own memory.
type block struct {
	rows   []row
	errs   []error
	memory row
}

// readAhead yields the rows up to the end, or up to an error that ends the reading. It splits them
// on another processor, since for a proxy's long lines that takes as long as all the rest.
// A loop that ends early does not wait for that, which may be reading from a pipe.
func readAhead(next rowReader) iter.Seq2[*row, error] {
	return func(yield func(*row, error) bool) {
		empty, full := make(chan *block, blocksInUse), make(chan *block, blocksInUse)
		defer close(empty)
		for range blocksInUse {
			empty <- &block{memory: row{fields: make(fields, 0, blockBytes/fieldBytes), text: make([]byte, 0, blockBytes)}}
		}
		go fillBlocks(next, empty, full)
		for b := range full {
			for i, err := range b.errs {
				if !yield(&b.rows[i], err) {
					return
				}
			}
			empty <- b
		}
	}
}

func fillBlocks(next rowReader, empty <-chan *block, full chan<- *block) {
	defer close(full)
	for b := range empty {
		more := b.fill(next)
		full <- b
		if !more {
			return
		}
	}
}

func (b *block) fill(next rowReader) (more bool) {
	b.rows, b.errs = b.rows[:0], b.errs[:0]
	r := b.memory
	for size := 0; size < blockBytes; size += r.size() {
		// Each row starts where the last has ended. One that does not fit gets memory of its own.
		r = row{fields: r.fields[len(r.fields):], text: r.text[len(r.text):]}
		err := next(&r)
		if errors.Is(err, io.EOF) {
			return false
		}
		b.rows, b.errs = append(b.rows, r), append(b.errs, err)
		if endsReading(err) {
			return false
		}
	}
	return true
}

// size is about that of the row's memory. The cells of CSV are not in its text.
func (r *row) size() int {
	size := fieldBytes*(1+len(r.fields)) + len(r.text)
	if len(r.text) == 0 {
		for i := range r.fields {
			size += len(r.fields[i].value)
		}
	}
	return size
}
