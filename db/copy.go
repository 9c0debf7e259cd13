package db

import (
	"bytes"
	"errors"
	"os"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/internal/boltfile"
)

// copyTo writes the newest commit to an empty file.
func (s *store) copyTo(file *os.File) error {
	logged, err := s.copyTransaction(file)
	if err != nil {
		return err
	}
	meta, err := confirmNewest(file)
	if err != nil {
		return err
	}
	logStart, err := checkCopiedPages(file, meta)
	if errors.Is(err, ErrUnreadable) {
		return nil // bbolt would crash on this copy, and whoever verifies it says what is wrong
	}
	if err != nil {
		return err
	}
	// Later commits went on writing to the log while it was copied.
	if logStart != 0 {
		if _, err := file.WriteAt(make([]byte, logBytes), logStart); err != nil {
			return err
		}
	}
	return addToCopy(file, logged)
}

// copyTransaction copies the last transaction, and returns what the log adds to it.
func (s *store) copyTransaction(file *os.File) (*commit, error) {
	s.committing.Lock()
	s.swapping.RLock()
	defer s.swapping.RUnlock()
	tx, logged, err := s.beginCopy()
	s.committing.Unlock()
	if err != nil {
		return nil, err
	}
	_, err = tx.WriteTo(&politeWriter{Writer: file})
	return logged, errors.Join(err, tx.Rollback())
}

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

// checkCopiedPages finds damage that the file took since it was opened. It returns the log's offset, or zero.
func checkCopiedPages(file *os.File, meta boltfile.Meta) (logStart int64, err error) {
	var pace pacer
	pages := boltfile.NewPages(file, meta.Pages)
	pages.OnRead = pace.count
	root, err := collect(pages.Tree(meta.Root, wholePages))
	if err != nil {
		return 0, err
	}
	for _, e := range root {
		if bytes.Equal(e.Key, logKey) {
			var page uint64
			_, page, err = findLog(pages, e)
			logStart = int64(page) * pageSize
		} else {
			err = checkBucket(pages, e)
		}
		if err != nil {
			return 0, err
		}
	}
	return logStart, nil
}

func checkBucket(pages *boltfile.Pages, bucket boltfile.Entry) error {
	entries, err := collect(pages.Bucket(bucket, wholePages))
	for _, e := range entries {
		if err == nil && e.IsBucket {
			err = checkBucket(pages, e)
		}
	}
	return err
}

// addToCopy puts what was logged in the journal of a copy whose pages are sound.
func addToCopy(file *os.File, logged *commit) error {
	if logged == nil {
		return nil
	}
	b, err := openUnseen(file)
	if err != nil {
		return err
	}
	defer b.Close()
	if err := b.Update(func(tx *bolt.Tx) error { return logged.putIn(tx, neverInterrupt) }); err != nil {
		return err
	}
	_, err = confirmNewest(file)
	return err
}
