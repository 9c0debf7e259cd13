package boltfile

import (
	"bytes"
	"iter"
)

const (
	bucketFlag = 0x01
	maxDepth   = 16
)

// Entry is one key of a bucket.
type Entry struct {
	Key, Value []byte
	IsBucket   bool
	// Offset is the value's place in the file.
	Offset int64
}

// Root is the page at which a bucket's tree starts, or zero if that follows its header inline.
func (e Entry) Root() uint64 { return Native.Uint64(e.Value) }

// Tree yields in order the entries under a page, reading at most so many bytes of each page.
// It goes on past an error, which is a [Flaw] or the file's.
func (p *Pages) Tree(id uint64, atMost int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		w := walk{Pages: p, atMost: atMost, yield: yield}
		w.tree(id, 0)
	}
}

// Bucket is [Pages.Tree] for what an entry holds.
func (p *Pages) Bucket(e Entry, atMost int64) iter.Seq2[Entry, error] {
	if e.IsBucket && e.Root() != 0 {
		return p.Tree(e.Root(), atMost)
	}
	return func(yield func(Entry, error) bool) {
		w := walk{yield: yield}
		malformed := flawf("entry %.40q is not a bucket", e.Key)
		inline := e.Value[min(HeaderSize, len(e.Value)):]
		if kind, _ := kindAndCount(inline); e.IsBucket && kind == leafPage && Native.Uint64(inline) == 0 {
			w.leaf(inline, e.Offset+HeaderSize, malformed)
		} else {
			w.tell(Entry{}, malformed)
		}
	}
}

type walk struct {
	*Pages
	atMost  int64
	yield   func(Entry, error) bool
	stopped bool
	lastKey []byte
}

func (w *walk) tell(e Entry, err error) { w.stopped = w.stopped || !w.yield(e, err) }

// tree returns the first key under a page.
func (w *walk) tree(id uint64, depth int) (first []byte) {
	page, _, err := w.Read(id, w.atMost)
	if err != nil {
		w.tell(Entry{}, err)
		return nil
	}
	malformed := flawf("page %d is malformed", id)
	kind, count := kindAndCount(page)
	if kind == leafPage && (count > 0 || depth == 0) {
		return w.leaf(page, int64(id)*PageSize, malformed)
	}
	if kind != branchPage || count == 0 || depth == maxDepth || (count+1)*HeaderSize > len(page) {
		w.tell(Entry{}, malformed)
		return nil
	}
	for i := 0; i < count && !w.stopped; i++ {
		element := page[(i+1)*HeaderSize:]
		key, fits := within(element, uint64(Native.Uint32(element)), Native.Uint32(element[4:]))
		// bbolt finds a child in its parent by this key when it rewrites them.
		if child := w.tree(Native.Uint64(element[8:]), depth+1); !fits || !bytes.Equal(key, child) {
			w.tell(Entry{}, &Flaw{malformed.text, true})
		}
		if i == 0 {
			first = key
		}
	}
	return first
}

// leaf takes a page that is at an offset in the file, and returns its first key.
func (w *walk) leaf(page []byte, offset int64, malformed error) (first []byte) {
	_, count := kindAndCount(page)
	if (count+1)*HeaderSize > len(page) {
		w.tell(Entry{}, malformed)
		return nil
	}
	for i := range count {
		start := (i + 1) * HeaderSize
		element := page[start:]
		flags, keyAt := Native.Uint32(element), uint64(Native.Uint32(element[4:]))
		key, keyFits := within(element, keyAt, Native.Uint32(element[8:]))
		valueAt := keyAt + uint64(len(key))
		value, valueFits := within(element, valueAt, Native.Uint32(element[12:]))
		if i == 0 {
			first = key
		}
		isKnown := flags == 0 || flags == bucketFlag && len(value) >= HeaderSize
		if !keyFits || !valueFits || !isKnown || bytes.Compare(w.lastKey, key) >= 0 {
			w.tell(Entry{}, malformed)
			continue
		}
		w.lastKey = key
		w.tell(Entry{key, value, flags == bucketFlag, offset + int64(start) + int64(valueAt)}, nil)
	}
	return first
}

func within(data []byte, at uint64, size uint32) (_ []byte, fits bool) {
	end := at + uint64(size)
	if end > uint64(len(data)) {
		return nil, false
	}
	return data[at:end:end], true
}
