package db

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/internal/atomicfile"
)

// Backup writes a database file that holds every change acknowledged before
// the call. While the disk is failing, it holds what could be stored. Callers
// go on meanwhile, however slow w is.
func (d *DB) Backup(ctx context.Context, w io.Writer) error {
	journal := d.writer.journal
	if err := journal.waitForDisk(ctx, journal.Append(nil)); err != nil && ctx.Err() != nil {
		return err
	}
	copied, err := spool(d.path, d.writer.store.copyTo)
	if err != nil {
		return err
	}
	return send(ctx, copied, w)
}

// Backup is [DB.Backup] for a database that is not open. It only reads the
// file, and lets go of it before it writes to w.
func Backup(ctx context.Context, path string, w io.Writer, opts Options) error {
	file, im, err := holdVerified(path, opts.withDefaults())
	if err != nil {
		return err
	}
	copied, err := spool(path, func(to *os.File) error {
		if _, err := io.Copy(to, io.NewSectionReader(file, 0, int64(im.meta.Pages)*pageSize)); err != nil {
			return err
		}
		if err := writeBothMetas(to, im.meta); err != nil {
			return err
		}
		return addToCopy(to, im.fromLog)
	})
	file.Close()
	if err != nil {
		return err
	}
	return send(ctx, copied, w)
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

// pacer pauses often. A copy that ran flat out would keep a processor
// from the callers for milliseconds at a time.
type pacer struct{ sincePause int64 }

const bytesPerPause = 256 << 10

func (p *pacer) count(bytes int64) {
	p.sincePause += bytes
	if p.sincePause >= bytesPerPause {
		p.sincePause = 0
		time.Sleep(200 * time.Microsecond)
	}
}

type politeWriter struct {
	io.Writer
	pace pacer
}

func (w *politeWriter) Write(p []byte) (int, error) {
	w.pace.count(int64(len(p)))
	return w.Writer.Write(p)
}

// spool has write copy the database at path to a temporary file, whatever the
// reader's speed. As long as a transaction is being read, bbolt reuses no page
// and cannot grow its memory map.
func spool(path string, write func(*os.File) error) (*os.File, error) {
	file, err := spoolIn(filepath.Dir(atomicfile.Target(path)), write)
	if err != nil { // a full disk is just when a backup is wanted
		file, err = spoolIn(os.TempDir(), write)
	}
	if err != nil {
		return nil, cannot("copy", path, err)
	}
	return file, nil
}

func spoolIn(dir string, write func(*os.File) error) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".sluice-backup-")
	if err != nil {
		return nil, err
	}
	os.Remove(file.Name()) // where an open file can be removed, a crash leaves nothing
	err = write(file)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		discard(file)
		return nil, err
	}
	return file, nil
}

func discard(file *os.File) {
	file.Close()
	os.Remove(file.Name())
}
