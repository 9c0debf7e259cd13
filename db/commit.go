package db

import (
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/engine/persist"
)

// commit is what one sync stores, in a transaction or in the log.
type commit struct {
	// logged is the journal before segment that only the log has so far.
	logged    []persist.Segment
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
	cloned.logged = nil
	for _, segment := range c.logged {
		cloned.logged = append(cloned.logged, persist.Segment{From: segment.From, Data: slices.Clone(segment.Data)})
	}
	return &cloned
}

// addLogged takes in an entry of the log. It keeps the journal's records to a few pages: bbolt reuses
// free pages only if they lie in a row, so large records would grow a file of which much is free.
func (c *commit) addLogged(h head, data []byte) {
	const room = maxLoggedData - recordOverhead
	from := c.head.End
	c.head = h
	if len(data) == 0 {
		return
	}
	if len(c.logged) == 0 || len(c.logged[len(c.logged)-1].Data)+len(data) > room {
		c.logged = append(c.logged, persist.Segment{From: from, Data: make([]byte, 0, maxLoggedData)})
	}
	last := &c.logged[len(c.logged)-1]
	last.Data = append(last.Data, data...)
}

func (c *commit) putIn(tx *bolt.Tx, interrupt func(step string) error) error {
	root := rootOf(tx)
	for _, segment := range append(slices.Clip(c.logged), c.segment) {
		if len(segment.Data) == 0 {
			continue
		}
		if err := errors.Join(putRecord(root, journalKey(segment.From), segment.Data), interrupt("journal")); err != nil {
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
