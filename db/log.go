package db

import (
	"bytes"
	"os"

	bolt "go.etcd.io/bbolt"
)

// A bbolt transaction rewrites four or five pages, however little it stores. So a
// busy run reserves one large value in the file, the log, and writes each small
// commit straight to the next of its pages. The next transaction moves what the
// log holds to the journal, and the log starts over.
//
// An entry starts a page, so that writing it cannot tear the one before. Once it
// is synced, and before anyone is answered, an empty entry is put behind it. That
// confirms it as a copied meta confirms a transaction, and needs no sync either.
const (
	// With this many pages, transactions are too rare to show in the p99.
	logBytes = 128 * pageSize
	// More data than this costs less in a transaction than written twice.
	maxLoggedData = 4 * pageSize
	// commitsBeforeLog keeps a one-shot command from making a log.
	commitsBeforeLog = 8
	// logPadding fills the value's first page, after bbolt's two headers and the key.
	logPadding = pageSize - 33
)

// commitLog writes the log.
type commitLog struct {
	seed uint64
	// smallCommits counts those of this run that would have fitted the log.
	smallCommits int
	// held is what the log adds to the last transaction, or nil if that names no log.
	held *commit
	// page is where the log starts, or zero if the next commit must be a transaction.
	page uint64
	// used counts the bytes of the pages that synced entries take.
	used int
	// entry is the last commit that was written.
	entry []byte
}

func isSmall(c *commit) bool {
	return len(c.snapshots) == 0 && len(c.segment.Data) <= maxLoggedData && !c.isLast
}

// fits leaves room for the entry's own fields, and for the empty one behind it.
func (l *commitLog) fits(c *commit) bool {
	return l.page != 0 && isSmall(c) && l.used+len(c.segment.Data)+2*pageSize <= logBytes
}

// write puts an entry behind those that are confirmed.
func (l *commitLog) write(file *os.File, h head, data []byte) error {
	l.entry = appendLogEntry(l.entry[:0], l.seed, h, data)
	_, err := file.WriteAt(l.entry, l.end())
	return err
}

// writeEmpty ends the log behind the entries that are synced.
func (l *commitLog) writeEmpty(file *os.File, h head) error {
	_, err := file.WriteAt(appendLogEntry(nil, l.seed, h, nil), l.end())
	return err
}

func (l *commitLog) end() int64 { return int64(l.page)*pageSize + int64(l.used) }

// hasLastEntry is false if an earlier copy of the file has been written over it.
func (l *commitLog) hasLastEntry(tx *bolt.Tx) bool {
	if l.page == 0 || l.used == 0 {
		return true
	}
	log := tx.Bucket(logKey).Get(valueKey)[logPadding:]
	start := l.used - inWholePages(len(l.entry))
	return bytes.HasPrefix(log[start:], l.entry)
}

// confirm follows the sync of the entry that has c.
func (l *commitLog) confirm(file *os.File, c *commit) error {
	l.used += inWholePages(len(l.entry))
	if err := l.writeEmpty(file, c.head); err != nil {
		return err
	}
	l.held.addLogged(c.head, c.segment.Data)
	return nil
}

// prepare adds what the log holds to a transaction's commit, and lets a busy run's later commits use the log.
func (l *commitLog) prepare(tx *bolt.Tx, c *commit) error {
	if isSmall(c) {
		l.smallCommits++
		// It is tried only once, so that a disk without room for it does not fail again and again.
		if l.smallCommits == commitsBeforeLog && logPage(tx) == 0 {
			if err := reserveLog(tx); err != nil {
				return err
			}
		}
	}
	if l.smallCommits >= commitsBeforeLog && !c.isLast {
		c.logPage = logPage(tx)
	}
	if l.held != nil {
		c.logged = l.held.logged
	}
	return nil
}

// startOver follows the sync of a transaction.
func (l *commitLog) startOver(c *commit) {
	l.held = nil
	l.page = c.logPage
	l.used = 0
	if l.page != 0 {
		l.held = &commit{head: c.head}
	}
}

// reserveLog makes a value that no transaction changes again, so that bbolt never moves it.
func reserveLog(tx *bolt.Tx) error {
	bucket, err := rootOf(tx).CreateBucket(logKey)
	if err != nil {
		return err
	}
	return bucket.Put(valueKey, make([]byte, logPadding+logBytes))
}

// logPage is zero until the transaction that reserves the log is over.
func logPage(tx *bolt.Tx) uint64 {
	bucket := tx.Bucket(logKey)
	if bucket == nil || bucket.Root() == 0 {
		return 0
	}
	return uint64(bucket.Root()) + 1
}

func inWholePages(size int) int { return (size + pageSize - 1) / pageSize * pageSize }
