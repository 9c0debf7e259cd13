package db

import (
	"context"
	"io"
	"os"
	"path/filepath"
)

// Backup writes a database file that holds every change acknowledged before
// the call. While the disk is failing, it holds what could be stored. Callers
// go on meanwhile, however slow w is.
func (d *DB) Backup(ctx context.Context, w io.Writer) error {
	journal := d.writer.journal
	if err := journal.waitForDisk(ctx, journal.Append(nil)); err != nil && ctx.Err() != nil {
		return err
	}
	// A full disk is just when a backup is wanted.
	spool, err := d.spool(filepath.Dir(target(d.path)))
	if err != nil {
		spool, err = d.spool(os.TempDir())
	}
	if err != nil {
		return cannot("copy", d.path, err)
	}
	defer discard(spool)
	for {
		if _, err = io.CopyN(w, spool, 1<<20); err == io.EOF {
			return nil
		} else if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return cannot("write", "the backup", err)
		}
	}
}

// spool copies the file at the speed of the disk. As long as a transaction is
// being read, bbolt reuses no page and cannot grow its memory map.
func (d *DB) spool(dir string) (*os.File, error) {
	spool, err := os.CreateTemp(dir, stagedPrefix(d.path))
	if err != nil {
		return nil, err
	}
	os.Remove(spool.Name()) // where an open file can be removed, a crash leaves nothing
	if err = d.writer.store.copyTo(spool); err == nil {
		_, err = spool.Seek(0, io.SeekStart)
	}
	if err != nil {
		discard(spool)
		return nil, err
	}
	return spool, nil
}

func discard(file *os.File) {
	file.Close()
	os.Remove(file.Name())
}
