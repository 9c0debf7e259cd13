package db

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// Scratch is a copy of a database in memory. Its engine can be changed, but
// nothing of that is stored, and it does not see later changes of the file.
type Scratch struct {
	path        string
	opts        Options
	state       *state
	stopTidying func()
}

// OpenScratch copies the database at path, which it never writes or creates and
// holds only while it reads. A missing file is an empty database.
func OpenScratch(path string, opts Options) (*Scratch, error) {
	opts = opts.withDefaults()
	opts.scratch = true
	s, err := readState(path, opts)
	if errors.Is(err, fs.ErrNotExist) {
		s, err = newImage(opts).revive(opts)
	}
	if err != nil {
		return nil, err
	}
	return &Scratch{path: path, opts: opts, state: s, stopTidying: tidy(s.engine, func() {})}, nil
}

// readState lets go of the file before the replay, which takes most of the time.
func readState(path string, opts Options) (*state, error) {
	file, im, err := holdVerified(path, opts)
	if err != nil {
		return nil, err
	}
	file.Close()
	s, err := im.revive(opts)
	if err != nil {
		return nil, withWayOut(path, err)
	}
	return s, nil
}

// holdVerified holds the file at path, for reading only, and returns its content.
func holdVerified(path string, opts Options) (*os.File, *image, error) {
	file, err := hold(path, os.O_RDONLY, opts.LockTimeout)
	if err != nil {
		return nil, nil, err
	}
	var im *image
	info, err := file.Stat()
	if err == nil {
		im, err = readImage(file, info.Size(), false, opts)
	}
	if err != nil {
		file.Close()
		return nil, nil, withWayOut(path, err)
	}
	return file, im, nil
}

// Engine returns the engine.
func (s *Scratch) Engine() *engine.Engine { return s.state.engine.Engine }

// Health describes the file as it was read.
func (s *Scratch) Health() admin.StoreHealth {
	return admin.StoreHealth{Location: s.path, Bytes: s.state.fileBytes, SyncEvery: engine.Duration(max(s.opts.Sync, 0))}
}

// Backup copies the file, without what was changed in memory.
func (s *Scratch) Backup(ctx context.Context, w io.Writer) error {
	return Backup(ctx, s.path, w, s.opts)
}

// Close forgets the copy.
func (s *Scratch) Close() error {
	s.stopTidying()
	return nil
}
