package db

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/internal/boltfile"
)

// store is the open bbolt file.
type store struct {
	// file holds the lock.
	file      *os.File
	interrupt func(step string) error
	// unwritable is set once the file can never be written again.
	unwritable atomic.Pointer[error]
	// synced is the meta of the last transaction that is known to be on disk.
	synced boltfile.Meta
	// syncedHead is that transaction's head, as it is stored.
	syncedHead []byte
	// inDoubt is set while the file may name a later commit than that.
	inDoubt bool
	log     commitLog

	// committing lets a backup begin between two commits.
	committing sync.Mutex
	// swapping keeps a backup and the closing of bbolt apart.
	swapping sync.RWMutex
	bolt     *bolt.DB
	boltFile *os.File
}

var (
	errDeleted     = errors.New("it was deleted or replaced while in use; save it with `sluice backup FILE`, stop sluice, and restore that")
	errOverwritten = errors.New("another program changed it while in use; stop sluice and run `sluice doctor`")
)

func boltOptions() *bolt.Options {
	return &bolt.Options{
		PageSize: pageSize,
		NoSync:   true, // see meta
		// Free pages are found on opening, which reads the whole tree anyway.
		NoFreelistSync: true,
		FreelistType:   bolt.FreelistMapType,
		NoStatistics:   true,
	}
}

// openStore takes over a locked file, from which im was read.
func openStore(file *os.File, im *image, interrupt func(string) error) (s *store, err error) {
	s = &store{file: file, interrupt: interrupt, synced: im.meta, log: commitLog{seed: im.seed, held: im.fromLog}}
	if im.confirmed && im.fromLog == nil {
		err = s.openBolt()
	} else {
		err = file.Sync() // the last process may have died before its sync
		if err == nil {
			err = s.rewind()
		}
	}
	if err == nil {
		err = s.bolt.View(func(tx *bolt.Tx) error {
			s.syncedHead = bytes.Clone(headRecord(tx))
			return nil
		})
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *store) openBolt() (err error) {
	options := boltOptions()
	options.InitialMmapSize = initialMapSize()
	options.OpenFile = func(string, int, os.FileMode) (*os.File, error) {
		s.boltFile, err = duplicate(s.file)
		return s.boltFile, err
	}
	s.bolt, err = bolt.Open(s.file.Name(), fileMode, options)
	return err
}

// closeBolt keeps the lock, which bbolt would give up if its handle were still open.
func (s *store) closeBolt() {
	s.boltFile.Close()
	if s.bolt != nil && !s.overwritten() { // after a fault it holds its mutexes
		s.bolt.Close()
	}
	s.bolt = nil
}

// commit stores c and syncs it. After a failure the next commit must start its
// segment at the same position.
func (s *store) commit(c *commit) (err error) {
	if unwritable := s.unwritable.Load(); unwritable != nil {
		return *unwritable
	}
	s.committing.Lock()
	defer s.committing.Unlock()
	// bbolt faults or panics when its file is cut or overwritten under it.
	defer func() {
		if p := recover(); p != nil {
			err = s.markUnwritable(fmt.Errorf("%w (%v)", errOverwritten, p))
		}
	}()
	if s.inDoubt {
		if err := s.rewind(); err != nil {
			return err
		}
	}
	tx, err := s.bolt.Begin(true)
	if err != nil {
		return err
	}
	if !s.isAsLeft(tx) {
		return s.markUnwritable(errOverwritten)
	}
	if !s.log.fits(c) {
		return s.transact(tx, *c)
	}
	_ = tx.Rollback() // it has changed nothing
	if err := s.writeToLog(*c); err != nil {
		_ = s.rewind() // the next commit tries again, as a transaction
		return err
	}
	return nil
}

// isAsLeft tells the file from a copy that was written over it. The number of the transaction
// is not enough: the log goes on under one number, and a backup takes the next for itself.
func (s *store) isAsLeft(tx *bolt.Tx) bool {
	return uint64(tx.ID()) == s.synced.Transaction+1 && bytes.Equal(headRecord(tx), s.syncedHead) && s.log.hasLastEntry(tx)
}

func (s *store) writeToLog(c commit) error {
	c.head.Transaction = s.synced.Transaction
	if err := errors.Join(s.log.write(s.file, c.head, c.segment.Data), s.interrupt("log")); err != nil {
		return err
	}
	if err := errors.Join(s.bolt.Sync(), s.interrupt("sync")); err != nil {
		// Otherwise the next process could read from memory an entry that the disk does not have.
		_ = s.log.writeEmpty(s.file, s.log.held.head)
		return err
	}
	if err := s.interrupt("confirm"); err != nil {
		return err
	}
	return s.log.confirm(s.file, &c)
}

func (s *store) transact(tx *bolt.Tx, c commit) error {
	// bbolt would grow the smallest file by 16 MiB at a time.
	s.bolt.AllocSize = int(min(max(tx.Size()/8, 64<<10), 16<<20))
	c.head.Transaction = uint64(tx.ID())
	if err := s.log.prepare(tx, &c); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	if err := c.putIn(tx, s.interrupt); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	head := bytes.Clone(headRecord(tx))
	if err := tx.Commit(); err != nil {
		s.inDoubt = true
		return err
	}
	if err := s.syncAndConfirm(); err != nil {
		_ = s.rewind() // the next commit tries again
		return err
	}
	s.syncedHead = head
	s.log.startOver(&c)
	return nil
}

func (s *store) syncAndConfirm() error {
	if err := errors.Join(s.bolt.Sync(), s.interrupt("sync")); err != nil {
		return err
	}
	m, err := confirm(s.file, s.synced.Transaction+1)
	if err := errors.Join(err, s.interrupt("confirm")); err != nil {
		return err
	}
	s.synced = m
	return nil
}

// rewind goes back to the last synced commit. After a failed sync the kernel
// may have dropped the writes for good, and yet report the next sync as a
// success, so nothing can be built on them.
func (s *store) rewind() error {
	s.swapping.Lock()
	defer s.swapping.Unlock()
	s.inDoubt = true
	s.log.page = 0
	s.closeBolt()
	// bbolt is opened even if the writes fail, so that a backup can be taken.
	if err := errors.Join(writeBothMetas(s.file, s.synced), s.openBolt()); err != nil {
		return err
	}
	err := errors.Join(s.bolt.Sync(), s.interrupt("rewind"))
	s.inDoubt = err != nil
	return err
}

func (s *store) markUnwritable(err error) error {
	s.unwritable.Store(&err)
	return err
}

// checkDeleted reports whether it just found that the file has lost its name.
// Commits would go on succeeding, and be gone with the process.
func (s *store) checkDeleted() bool {
	info, err := s.file.Stat()
	return err == nil && isDeleted(info) && s.unwritable.CompareAndSwap(nil, &errDeleted)
}

func (s *store) overwritten() bool {
	unwritable := s.unwritable.Load()
	return unwritable != nil && errors.Is(*unwritable, errOverwritten)
}

func (s *store) close() error {
	s.swapping.Lock()
	defer s.swapping.Unlock()
	s.closeBolt()
	return errors.Join(unlock(s.file), s.file.Close())
}
