// Package recordfile is the shelf of a limiter that has a database file: a bbolt
// file beside that. Only the process that holds the database may change it.
package recordfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/boltfile"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// DefaultSize bounds the file.
const DefaultSize = 256 << 20

// File is open only while it is read or written, so it survives being deleted,
// and needs no handing over.
type File struct {
	path, database string
	last           atomic.Pointer[lastWalk]
}

// lastWalk spares the next one a read for each block, while the file is as this process left it.
type lastWalk struct {
	info   fs.FileInfo
	places map[archive.Key]place
}

// Beside returns the record of a database. It touches no file.
func Beside(database string) *File {
	return &File{path: atomicfile.Target(database) + ".record", database: database}
}

// Location is the file's path.
func (f *File) Location() string { return f.path }

// DefaultSize is [DefaultSize].
func (f *File) DefaultSize() int64 { return DefaultSize }

// listing has no file if there is none yet.
type listing struct {
	// wanted is the size that Room was asked for.
	wanted int64
	shelf  *File
	file   *os.File
	info   fs.FileInfo
	meta   boltfile.Meta
	walk
	sound []archive.Key
}

// Open lists what is sound in the file.
func (f *File) Open(context.Context) (archive.Listing, error) {
	l := &listing{shelf: f}
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l, nil
	case err != nil:
		return nil, withoutPath(err)
	case !info.Mode().IsRegular(): // opening a pipe would wait for its other end
		return nil, errors.New("it is not a regular file")
	}
	l.file, err = os.Open(f.path)
	if err == nil {
		err = l.list()
	}
	if err != nil {
		l.Close()
		return nil, withoutPath(err)
	}
	return l, nil
}

func (l *listing) list() (err error) {
	var soundMetas int
	l.meta, soundMetas = readMeta(l.file)
	l.info, err = l.file.Stat()
	if err != nil {
		return err
	}
	if last := l.shelf.last.Load(); last != nil && isSame(last.info, l.info) {
		l.known = last.places
	}
	l.run(l.file, l.meta, l.info.Size())
	if l.damaged && l.IsOutdated() {
		return archive.ErrConflict
	}
	l.damaged = l.damaged || soundMetas < 2
	l.sound = slices.DeleteFunc(slices.Clone(l.keys), func(k archive.Key) bool { return l.places[k] == place{} })
	l.shelf.last.Store(&lastWalk{l.info, l.places})
	return nil
}

func isSame(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// withoutPath is for a message that names the file already.
func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

func (l *listing) Keys() []archive.Key { return l.sound }
func (l *listing) Lost() []archive.Gap { return l.lost() }

func (l *listing) Read(_ context.Context, key archive.Key) ([]byte, error) {
	data := make([]byte, key.Size)
	_, err := l.file.ReadAt(data, l.places[key].offset)
	if errors.Is(err, io.EOF) {
		err = nil // the checksum tells
	}
	return data, err
}

// IsOutdated is true after any commit: the next may reuse the pages that it freed.
func (l *listing) IsOutdated() bool {
	newest, _ := readMeta(l.file)
	return newest != l.meta
}

func (l *listing) Close() {
	if l.file != nil {
		l.file.Close()
	}
}
