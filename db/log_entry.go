package db

import (
	"hash/crc32"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/boltfile"
)

// The seed is in an entry's checksum, so that a caller's key on one of its later pages cannot pass for an entry.
func logEntryKey(seed uint64) []byte { return order.AppendUint64(nil, seed) }

func appendLogEntry(entry []byte, seed uint64, h head, data []byte) []byte {
	entry = order.AppendUint32(entry, uint32(len(data)))
	entry = append(entry, encodeFixed(h)...)
	entry = append(entry, data...)
	return order.AppendUint32(entry, checksum(logEntryKey(seed), entry))
}

// parseLogEntry reads the entry at the start of pages. Its size is zero if there is none.
func parseLogEntry(pages []byte, seed uint64) (h head, data []byte, size int) {
	const lengthSize = 4
	length := order.Uint32(pages)
	size = lengthSize + headSize + int(min(length, logBytes)) + crc32.Size
	if size > len(pages) {
		return head{}, nil, 0
	}
	payload, ok := unseal(logEntryKey(seed), pages[:size])
	if !ok {
		return head{}, nil, 0
	}
	h, _, ok = decodeHead(payload[lengthSize:][:headSize])
	if !ok {
		return head{}, nil, 0
	}
	return h, payload[lengthSize+headSize:], size
}

// findLog returns the content of the log's bucket, and the page at which that starts.
func findLog(pages *boltfile.Pages, bucket boltfile.Entry) (log []byte, page uint64, err error) {
	values, err := collect(pages.Bucket(bucket, wholePages))
	if err != nil {
		return nil, 0, err
	}
	page = bucket.Root() + 1
	if len(values) != 1 || len(values[0].Value) != logPadding+logBytes || uint64(values[0].Offset)+logPadding != page*pageSize {
		return nil, 0, damaged("its log is malformed")
	}
	return values[0].Value[logPadding:], page, nil
}

// readLog returns what a log adds to the transaction that has this head.
func readLog(log []byte, seed uint64, stored head) (*commit, error) {
	held := &commit{head: stored}
	hasEnded := false
	for len(log) > 0 {
		h, data, size := parseLogEntry(log, seed)
		if size == 0 || h.Transaction != stored.Transaction {
			hasEnded = true
			log = log[pageSize:]
			continue
		}
		// An entry is written only after the sync of the one before.
		if hasEnded || h.End != held.head.End+persist.Position(len(data)) {
			return nil, damaged("its log has a gap after position %d", held.head.End)
		}
		held.addLogged(h, data)
		log = log[inWholePages(size):]
	}
	return held, nil
}
