package db

import (
	"os"

	bolt "go.etcd.io/bbolt"
)

// bytesPerFill bounds the memory that writing a large image takes.
const bytesPerFill = 16 << 20

// fill writes the image to an empty file, and syncs it.
func (im *image) fill(file *os.File, opts Options) error {
	type record struct {
		key, payload []byte
		isSnapshot   bool
	}
	records := []record{{key: identityKey, payload: encodeFixed(identity{im.version, im.seed})}}
	for part, s := range im.snapshots {
		records = append(records, record{snapshotKey(part), encodeSnapshot(s), true})
	}
	for _, s := range im.segments {
		records = append(records, record{key: journalKey(s.From), payload: s.Data})
	}
	var done, total int64
	for _, r := range records {
		total += int64(len(r.payload))
	}

	b, err := openUnseen(file)
	if err != nil {
		return err
	}
	defer b.Close()
	for len(records) > 0 {
		err := b.Update(func(tx *bolt.Tx) error {
			snapshots, err := tx.CreateBucketIfNotExists(snapshotsKey)
			if err != nil {
				return err
			}
			snapshots.FillPercent = 1
			// bbolt inserts into one unsplit node, so many small records count too.
			for budget := bytesPerFill; len(records) > 0 && budget > 0; records = records[1:] {
				r := records[0]
				parent := rootOf(tx)
				if r.isSnapshot {
					parent = snapshots
				}
				if err := putRecord(parent, r.key, r.payload); err != nil {
					return err
				}
				budget -= len(r.payload) + 1024
				done += int64(len(r.payload))
			}
			return putHead(tx, im.head, 0)
		})
		if err != nil {
			return err
		}
		opts.Progress("writing", done, total)
	}
	if _, err := confirmNewest(file); err != nil {
		return err
	}
	return file.Sync()
}

// openUnseen opens a file that nobody sees until it is whole. Closing bbolt leaves the file open.
func openUnseen(file *os.File) (*bolt.DB, error) {
	options := boltOptions()
	options.NoGrowSync = true
	options.OpenFile = func(string, int, os.FileMode) (*os.File, error) { return duplicate(file) }
	return bolt.Open(file.Name(), fileMode, options)
}
