package db

import (
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/engine/persist"
)

// commit is what one sync stores, in a transaction or in the log.
type commit struct {
	segment   persist.Segment
	snapshots []partSnapshot
	// covered is the position below which no snapshot needs the journal.
	covered persist.Position
	head    head
	// isLast leaves nothing in the log, since the file is about to be closed.
	isLast bool
	// logPage, unless zero, lets the commits after this transaction use the log.
	logPage uint64
}

func (c *commit) clone() *commit {
	cloned := *c
	cloned.segment.Data = slices.Clone(c.segment.Data)
	return &cloned
}

func (c *commit) putIn(tx *bolt.Tx, interrupt func(step string) error) error {
	root := rootOf(tx)
	if len(c.segment.Data) > 0 {
		if err := errors.Join(putRecord(root, journalKey(c.segment.From), c.segment.Data), interrupt("journal")); err != nil {
			return err
		}
	}
	for _, snapshot := range c.snapshots {
		err := putRecord(root.Bucket(snapshotsKey), snapshotKey(snapshot.part), encodeSnapshot(snapshot.Snapshot))
		if err := errors.Join(err, interrupt("snapshot")); err != nil {
			return err
		}
	}
	for _, from := range coveredSegments(root, c.covered) {
		if err := errors.Join(root.DeleteBucket(journalKey(from)), interrupt("trim")); err != nil {
			return err
		}
	}
	return errors.Join(putHead(tx, c.head, c.logPage), interrupt("head"))
}

// coveredSegments lists the journal records that are followed by one that
// starts at or before covered. Deleting under the cursor would skip some.
func coveredSegments(root *bolt.Bucket, covered persist.Position) []persist.Position {
	if covered == 0 {
		return nil
	}
	var starts []persist.Position
	cursor := root.Cursor()
	for key, _ := cursor.Seek(journalKey(0)); ; key, _ = cursor.Next() {
		from, ok := parseJournalKey(key)
		if !ok || from > covered {
			return starts[:max(len(starts)-1, 0)]
		}
		starts = append(starts, from)
	}
}
