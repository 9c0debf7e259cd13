package db

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Backup writes a database file that holds every change acknowledged before
// the call. While the disk is failing, it holds what could be stored. Callers
// go on meanwhile, however slow w is.
func (d *DB) Backup(ctx context.Context, w io.Writer) error {
	spool, err := d.spool(ctx)
	if err != nil {
		return err
	}
	return send(ctx, spool, w)
}

// Backup is [DB.Backup] for a database that is not open. It lets go of the file
// before it writes to w.
func Backup(ctx context.Context, path string, w io.Writer, opts Options) error {
	d, err := Open(path, opts)
	if err != nil {
		return err
	}
	spool, err := d.spool(ctx)
	_ = d.Close() // nothing was changed, so nothing is left to store
	if err != nil {
		return err
	}
	return send(ctx, spool, w)
}

func send(ctx context.Context, spool *os.File, w io.Writer) error {
	defer discard(spool)
	polite := &politeWriter{Writer: w}
	for {
		n, err := io.Copy(polite, io.LimitReader(spool, 1<<20))
		if n == 0 && err == nil {
			return nil
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return cannot("write", "the backup", err)
		}
	}
}

// politeWriter pauses often. A copy that ran flat out would keep a processor
// from the callers for milliseconds at a time.
type politeWriter struct {
	io.Writer
	sincePause int
}

const bytesPerPause = 256 << 10

func (w *politeWriter) Write(p []byte) (int, error) {
	if w.sincePause += len(p); w.sincePause >= bytesPerPause {
		w.sincePause = 0
		time.Sleep(200 * time.Microsecond)
	}
	return w.Writer.Write(p)
}

// spool copies the file whatever the reader's speed. As long as a transaction is
// being read, bbolt reuses no page and cannot grow its memory map.
func (d *DB) spool(ctx context.Context) (*os.File, error) {
	journal := d.writer.journal
	if err := journal.waitForDisk(ctx, journal.Append(nil)); err != nil && ctx.Err() != nil {
		return nil, err
	}
	spool, err := d.spoolIn(filepath.Dir(target(d.path)))
	if err != nil { // a full disk is just when a backup is wanted
		spool, err = d.spoolIn(os.TempDir())
	}
	if err != nil {
		return nil, cannot("copy", d.path, err)
	}
	return spool, nil
}

func (d *DB) spoolIn(dir string) (*os.File, error) {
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
