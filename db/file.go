package db

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"time"

	"github.com/sluice/sluice/internal/atomicfile"
)

const fileMode = 0o600

// hold opens and locks the file at path. A missing one is fs.ErrNotExist.
func hold(path string, flag int, timeout time.Duration) (*os.File, error) {
	deadline := time.Now().Add(timeout)
	for {
		file, err := tryHold(path, flag)
		switch {
		case err != nil:
			return nil, cannot("open", path, err)
		case file != nil:
			return file, nil
		case !time.Now().Before(deadline):
			return nil, fmt.Errorf("%s is %w", path, ErrLocked)
		}
		// A blocking lock cannot be given up. Random pauses give each waiter
		// the same chance, and leave the file idle only briefly.
		time.Sleep(time.Millisecond + rand.N(10*time.Millisecond))
	}
}

// tryHold returns nil if the file is held by another.
func tryHold(path string, flag int) (*os.File, error) {
	// Opening a pipe would wait for its other end.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	if locked, err := tryLock(file); !locked {
		file.Close()
		return nil, err
	}
	// A restore or a compaction may have replaced the file since it was opened.
	held, heldErr := file.Stat()
	named, namedErr := os.Stat(path)
	if err := errors.Join(heldErr, namedErr); err != nil || !os.SameFile(held, named) {
		file.Close()
		if err != nil {
			return nil, err
		}
		return tryHold(path, flag)
	}
	return file, nil
}

func holdOrCreate(path string, opts Options) (*os.File, error) {
	file, err := hold(path, os.O_RDWR, opts.LockTimeout)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	createErr := create(path, newImage(opts), opts)
	// Whoever else creates it at the same time makes the same empty database.
	file, err = hold(path, os.O_RDWR, opts.LockTimeout)
	if createErr != nil && errors.Is(err, fs.ErrNotExist) {
		return nil, cannot("create", path, createErr)
	}
	if err != nil {
		return nil, err
	}
	// A staged file that is still being written has lost its race already.
	atomicfile.RemoveStaged(path)
	// Nothing may be acknowledged before the name is on disk, whoever made it.
	if err := atomicfile.SyncName(path); err != nil {
		file.Close()
		return nil, cannot("create", path, err)
	}
	return file, nil
}

// create makes a file appear at path whole, and never in the place of another.
func create(path string, im *image, opts Options) error {
	staged, err := stage(path, im, opts)
	if err != nil {
		return err
	}
	defer staged.Discard()
	return staged.Create()
}

// replace puts im in the place of the held file, with the same owner and mode.
// Unless keepAs is empty, the old file lives on under that name.
func replace(path string, held *os.File, im *image, keepAs string, opts Options) error {
	atomicfile.RemoveStaged(path)
	info, err := held.Stat()
	if err != nil {
		return err
	}
	staged, err := stage(path, im, opts)
	if err != nil {
		return err
	}
	defer staged.Discard()
	if err := staged.Like(info); err != nil {
		return err
	}
	// Holding the new file too keeps others out until its name is on disk.
	if locked, err := tryLock(staged.File); !locked {
		return cmp.Or(err, ErrLocked)
	}
	if keepAs != "" {
		if err := os.Link(atomicfile.Target(path), keepAs); err != nil {
			return err
		}
	}
	return staged.Replace(held, nil)
}

// stage writes im to a new file beside path.
func stage(path string, im *image, opts Options) (*atomicfile.Staged, error) {
	staged, err := atomicfile.Stage(path)
	if err != nil {
		return nil, err
	}
	if err := im.fill(staged.File, opts); err != nil {
		staged.Discard()
		return nil, err
	}
	return staged, nil
}
