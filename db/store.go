package db

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/engine"
)

// commit is what one transaction stores.
type commit struct {
	segment   engine.Segment
	snapshots []partSnapshot
	// covered is the position below which no snapshot needs the journal.
	covered engine.Position
	head    head
}

// store is the open bbolt file.
type store struct {
	file      *os.File
	bolt      *bolt.DB
	interrupt func(step string) error

	// ruined is set once the file can never be written again.
	ruined atomic.Pointer[error]
	// transaction is the number of the newest commit that bbolt can see.
	transaction uint64
	// doubtful holds the two meta pages as a failed commit left them.
	doubtful []byte
}

var (
	errDeleted     = errors.New("it was deleted or replaced while in use; save it with `sluice backup FILE`, stop sluice, and restore that")
	errOverwritten = errors.New("another program changed it while in use; stop sluice and run `sluice doctor`")
)

func boltOptions() *bolt.Options {
	return &bolt.Options{
		PageSize: pageSize,
		// Free pages are found on opening, which reads the whole tree anyway.
		NoFreelistSync: true,
		FreelistType:   bolt.FreelistMapType,
		NoStatistics:   true,
	}
}

// openStore takes over a file that is locked and verified.
func openStore(file *os.File, transaction uint64, interrupt func(string) error) (*store, error) {
	options := boltOptions()
	options.InitialMmapSize = initialMapSize
	options.OpenFile = func(string, int, os.FileMode) (*os.File, error) { return file, nil }
	b, err := bolt.Open(file.Name(), fileMode, options)
	if err != nil {
		return nil, err
	}
	return &store{file: file, bolt: b, interrupt: interrupt, transaction: transaction}, nil
}

// commit stores c and syncs it. After a failure, all of c or none of it is in
// the file, and the next commit must start its segment at the same position.
func (s *store) commit(c *commit) (err error) {
	if ruined := s.ruined.Load(); ruined != nil {
		return *ruined
	}
	// bbolt faults or panics when its file is cut or overwritten under it.
	defer func() {
		if p := recover(); p != nil {
			err = s.ruin(fmt.Errorf("%w (%v)", errOverwritten, p))
		}
	}()
	if err := s.settle(); err != nil {
		return err
	}
	tx, err := s.bolt.Begin(true)
	if err != nil {
		return err
	}
	if uint64(tx.ID()) != s.transaction+1 {
		return s.ruin(errOverwritten)
	}
	// bbolt would grow the smallest file by 16 MiB at a time.
	s.bolt.AllocSize = int(min(max(tx.Size()/8, 64<<10), 16<<20))
	if err := s.write(tx, c); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	if err = tx.Commit(); err == nil {
		err = s.interrupt("sync")
	}
	if err != nil {
		s.doubt()
		return err
	}
	s.transaction++
	return nil
}

func (s *store) write(tx *bolt.Tx, c *commit) error {
	root := rootOf(tx)
	if len(c.segment.Data) > 0 {
		if err := errors.Join(putRecord(root, journalKey(c.segment.From), c.segment.Data), s.interrupt("journal")); err != nil {
			return err
		}
	}
	for _, snapshot := range c.snapshots {
		err := putRecord(root.Bucket(snapshotsKey), snapshotKey(snapshot.part), encodeSnapshot(snapshot.Snapshot))
		if err := errors.Join(err, s.interrupt("snapshot")); err != nil {
			return err
		}
	}
	for _, from := range coveredSegments(root, c.covered) {
		if err := errors.Join(root.DeleteBucket(journalKey(from)), s.interrupt("trim")); err != nil {
			return err
		}
	}
	return errors.Join(putHead(tx, c.head), s.interrupt("head"))
}

// coveredSegments lists the journal records that are followed by one that
// starts at or before covered. Deleting under the cursor would skip some.
func coveredSegments(root *bolt.Bucket, covered engine.Position) []engine.Position {
	if covered == 0 {
		return nil
	}
	var starts []engine.Position
	cursor := root.Cursor()
	for key, _ := cursor.Seek(journalKey(0)); ; key, _ = cursor.Next() {
		from, ok := parseJournalKey(key)
		if !ok || from > covered {
			return starts[:max(len(starts)-1, 0)]
		}
		starts = append(starts, from)
	}
}

// doubt notes a failed commit. If it was the last sync that failed, bbolt goes
// on from the new meta page and reuses the pages of the commit before, while
// the kernel may have dropped that write for good. A power cut would then find
// the old meta page and not its tree. So settle writes the page again first.
func (s *store) doubt() {
	s.doubtful = make([]byte, 2*pageSize)
	if _, err := s.file.ReadAt(s.doubtful, 0); err != nil {
		_ = s.ruin(fmt.Errorf("%w; restart sluice once the disk works", err))
		return
	}
	for _, page := range [][]byte{s.doubtful, s.doubtful[pageSize:]} {
		if m, sound := parseMeta(page); sound {
			s.transaction = max(s.transaction, m.Transaction)
		}
	}
}

func (s *store) settle() error {
	if s.doubtful == nil {
		return nil
	}
	if _, err := s.file.WriteAt(s.doubtful, 0); err != nil {
		return err
	}
	if err := errors.Join(s.bolt.Sync(), s.interrupt("settle")); err != nil {
		return err
	}
	s.doubtful = nil
	return nil
}

func (s *store) ruin(err error) error {
	s.ruined.Store(&err)
	return err
}

// checkDeleted reports whether it just found that the file has lost its name.
// Commits would go on succeeding, and be gone with the process.
func (s *store) checkDeleted() bool {
	info, err := s.file.Stat()
	return err == nil && isDeleted(info) && s.ruined.CompareAndSwap(nil, &errDeleted)
}

// usable reports whether bbolt may still be called. After a fault it holds its locks.
func (s *store) usable() bool {
	ruined := s.ruined.Load()
	return ruined == nil || !errors.Is(*ruined, errOverwritten)
}

func (s *store) close() error {
	if !s.usable() {
		// The memory map keeps the file open, and with it the lock.
		return errors.Join(unlock(s.file), s.file.Close())
	}
	return s.bolt.Close()
}
