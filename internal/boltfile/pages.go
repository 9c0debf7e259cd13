package boltfile

import (
	"fmt"
	"io"
	"math"
	"slices"
)

// The kinds of pages.
const (
	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
)

// Flaw is an error in a file's content.
type Flaw struct {
	text string
	// HidesNothing is set if no entry is lost to it.
	HidesNothing bool
}

func (f *Flaw) Error() string { return f.text }

func flawf(format string, args ...any) *Flaw { return &Flaw{text: fmt.Sprintf(format, args...)} }

// Pages reads those of one transaction, each at most once.
type Pages struct {
	file io.ReaderAt
	seen []bool
	// OnRead, if set, is told the size of each page that is read.
	OnRead func(bytes int64)
}

// NewPages takes a file that has so many pages.
func NewPages(file io.ReaderAt, count uint64) *Pages {
	return &Pages{file: file, seen: make([]bool, count)}
}

// Claim reports whether some pages exist, and belong to nothing else.
func (p *Pages) Claim(first, count uint64) bool {
	if first < 2 || first >= uint64(len(p.seen)) || count > uint64(len(p.seen))-first {
		return false
	}
	pages := p.seen[first : first+count]
	if slices.Contains(pages, true) {
		return false
	}
	for i := range pages {
		pages[i] = true
	}
	return true
}

// Read claims a page with its overflow, and gives at most its first bytes, and its whole size.
func (p *Pages) Read(id uint64, atMost int64) (page []byte, size int64, err error) {
	if id >= uint64(len(p.seen)) {
		return nil, 0, flawf("it points to page %d, which it does not have", id)
	}
	page = make([]byte, min(atMost, PageSize))
	if _, err := p.file.ReadAt(page, int64(id)*PageSize); err != nil {
		return nil, 0, err
	}
	count := 1 + uint64(Native.Uint32(page[12:]))
	if Native.Uint64(page) != id || !p.Claim(id, count) {
		return nil, 0, flawf("page %d has a bad header, or is used twice", id)
	}
	size = int64(count) * PageSize
	if more := min(size, atMost) - PageSize; more > 0 {
		page = append(page, make([]byte, more)...)
		if _, err := p.file.ReadAt(page[PageSize:], int64(id+1)*PageSize); err != nil {
			return nil, 0, err
		}
	}
	if p.OnRead != nil {
		p.OnRead(size)
	}
	return page, size, nil
}

func kindAndCount(page []byte) (kind uint16, count int) {
	if len(page) < HeaderSize {
		return 0, 0
	}
	return Native.Uint16(page[8:]), int(Native.Uint16(page[10:]))
}

// ClaimFree reports whether a page lists free pages, none of which is in use.
func (p *Pages) ClaimFree(id uint64) bool {
	page, _, _ := p.Read(id, int64(len(p.seen))*8+PageSize)
	kind, count := kindAndCount(page)
	if kind != freelistPage {
		return false
	}
	ids := page[HeaderSize:]
	if count == math.MaxUint16 { // too many for the header
		count = int(min(Native.Uint64(ids), uint64(len(ids))))
		ids = ids[8:]
	}
	for i := range count {
		if (i+1)*8 > len(ids) || !p.Claim(Native.Uint64(ids[i*8:]), 1) {
			return false
		}
	}
	return true
}

// IsLeafOfOne reports whether the start of a page is that of a leaf with just one plain entry, of these sizes.
func IsLeafOfOne(start []byte, keySize, valueSize uint32) bool {
	var element []byte
	for _, n := range [...]uint32{0, HeaderSize, keySize, valueSize} {
		element = Native.AppendUint32(element, n)
	}
	kind, count := kindAndCount(start)
	return kind == leafPage && count == 1 && len(start) >= 2*HeaderSize && slices.Equal(start[HeaderSize:2*HeaderSize], element)
}
