package db

import "os"

// prefillBytes is written at a time. It slows one sync in about sixty.
const prefillBytes = 256 << 10

var zeros [prefillBytes]byte

// prefill writes zeros to the pages that the next commits will use.
//
// bbolt grows its file with a hole. The first sync of a page in a hole also has
// to store where the file system has put it, which takes as long again.
type prefill struct {
	// end is where the hole starts.
	end int64
}

// keepAhead is told how much of the file is in use.
func (p *prefill) keepAhead(file *os.File, used int64) {
	if p.end-used >= prefillBytes/4 {
		return
	}
	info, err := file.Stat()
	if err != nil {
		return
	}
	start := max(p.end, used)
	if size := min(info.Size()-start, prefillBytes); size > 0 {
		_, _ = file.WriteAt(zeros[:size], start) // without them, commits are only slower
		p.end = start + size
	}
}
