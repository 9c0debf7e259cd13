package db

import (
	"errors"
	"os"

	bolt "go.etcd.io/bbolt"
)

// copyTo writes the newest commit to an empty file.
func (s *store) copyTo(file *os.File) error {
	s.committing.Lock()
	s.swapping.RLock()
	defer s.swapping.RUnlock()
	tx, logged, err := s.beginCopy()
	s.committing.Unlock()
	if err != nil {
		return err
	}
	if err := errors.Join(copyPages(tx, file), tx.Rollback()); err != nil {
		return err
	}
	return finishCopy(file, logged)
}

// copyPages leaves the log empty, since later commits go on writing to it.
func copyPages(tx *bolt.Tx, file *os.File) error {
	_, err := tx.WriteTo(&politeWriter{Writer: file})
	if page := logPage(tx); err == nil && page != 0 {
		_, err = file.WriteAt(make([]byte, logBytes), int64(page)*pageSize)
	}
	return err
}

// beginCopy returns the last transaction, and what the log adds to it.
func (s *store) beginCopy() (tx *bolt.Tx, logged *commit, err error) {
	switch {
	case s.overwritten():
		return nil, nil, errOverwritten
	case s.bolt == nil:
		return nil, nil, errClosed
	}
	tx, err = s.bolt.Begin(false)
	// A transaction whose sync failed can be the last, and it has all of the log.
	if err != nil || s.log.held == nil || s.log.held.head.Transaction != uint64(tx.ID()) {
		return tx, nil, err
	}
	return tx, s.log.held.clone(), nil
}

// finishCopy moves what was logged to the copy's journal.
func finishCopy(file *os.File, logged *commit) error {
	if logged == nil {
		return confirmNewest(file)
	}
	b, err := openUnseen(file)
	if err != nil {
		return err
	}
	defer b.Close()
	if err := b.Update(func(tx *bolt.Tx) error { return logged.putIn(tx, neverInterrupt) }); err != nil {
		return err
	}
	return confirmNewest(file)
}
