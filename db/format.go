package db

import (
	"encoding/binary"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/engine/persist"
)

// formatVersion is that of the files that this package writes, and the newest
// that it reads. It covers the engine's records too.
const formatVersion = 2

// Every record is a bbolt bucket with one value. bbolt rewrites a leaf's other
// values whenever it changes one; a large value in a bucket of its own is
// written once, and a small bucket is stored inline.
//
// The journal lies in the root, and the head sorts right after its newest
// record, so that a commit dirties a single path of the tree.
var (
	identityKey  = []byte("format.sluice")
	headKey      = []byte("last")
	logKey       = []byte("log")
	snapshotsKey = []byte("snapshots")
	valueKey     = []byte("v")
)

const journalPrefix = 'j'

var order = binary.BigEndian

func journalKey(from persist.Position) []byte {
	return order.AppendUint64(append(make([]byte, 0, 9), journalPrefix), uint64(from))
}

func parseJournalKey(key []byte) (from persist.Position, ok bool) {
	if len(key) != 9 || key[0] != journalPrefix {
		return 0, false
	}
	return persist.Position(order.Uint64(key[1:])), true
}

func snapshotKey(part int) []byte { return order.AppendUint16(nil, uint16(part)) }

// identity starts with the version in every format, present and future.
type identity struct {
	Version uint32
	Seed    uint64
}

// head is rewritten by every commit.
type head struct {
	// Transaction is bbolt's number for that commit. It tells the present head
	// from an old one on a free page, to which a damaged pointer could lead.
	Transaction uint64
	End         persist.Position
	Clocks      clocks
	Schedule    snapshotSchedule
}

var headSize = binary.Size(head{})

func encodeFixed(v any) []byte {
	data, err := binary.Append(make([]byte, 0, 64), order, v)
	if err != nil {
		panic(err) // only a type without a fixed size can fail
	}
	return data
}

func decodeFixed(data []byte, v any) bool {
	n, err := binary.Decode(data, order, v)
	return err == nil && n == len(data)
}

func encodeSnapshot(s persist.Snapshot) []byte { return order.AppendUint64(s.Data, uint64(s.At)) }

func decodeSnapshot(data []byte) (persist.Snapshot, bool) {
	n := len(data) - 8
	if n < 0 {
		return persist.Snapshot{}, false
	}
	return persist.Snapshot{At: persist.Position(order.Uint64(data[n:])), Data: data[:n:n]}, true
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The checksum covers the key, so a record cannot pass for another.
func checksum(key, payload []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, payload)
}

func unseal(key, value []byte) (payload []byte, ok bool) {
	n := len(value) - crc32.Size
	if n < 0 || order.Uint32(value[n:]) != checksum(key, value[:n]) {
		return nil, false
	}
	return value[:n:n], true
}

// putRecord may use the spare capacity of payload, which must then stay as it
// is until the transaction ends.
func putRecord(parent *bolt.Bucket, key, payload []byte) error {
	record, err := parent.CreateBucketIfNotExists(key)
	if err != nil {
		return err
	}
	return record.Put(valueKey, order.AppendUint32(payload, checksum(key, payload)))
}

// putHead adds the page of the log only if later commits may be there.
func putHead(tx *bolt.Tx, h head, logPage uint64) error {
	h.Transaction = uint64(tx.ID())
	payload := encodeFixed(h)
	if logPage != 0 {
		payload = order.AppendUint64(payload, logPage)
	}
	return putRecord(rootOf(tx), headKey, payload)
}

// headRecord is valid until the transaction ends.
func headRecord(tx *bolt.Tx) []byte {
	bucket := tx.Bucket(headKey)
	if bucket == nil {
		return nil
	}
	return bucket.Get(valueKey)
}

func decodeHead(payload []byte) (h head, logPage uint64, ok bool) {
	if len(payload) == headSize+8 {
		logPage = order.Uint64(payload[headSize:])
		payload = payload[:headSize]
	}
	ok = decodeFixed(payload, &h) && h.Schedule.Next < persist.Parts && h.Clocks.Engine > 0
	return h, logPage, ok
}

func rootOf(tx *bolt.Tx) *bolt.Bucket {
	root := tx.Cursor().Bucket()
	root.FillPercent = 1 // the journal only grows at its end
	return root
}
