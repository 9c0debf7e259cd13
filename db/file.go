package db

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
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
	if file, err = hold(path, os.O_RDWR, opts.LockTimeout); err == nil {
		removeStaged(path)
	} else if createErr != nil && errors.Is(err, fs.ErrNotExist) {
		err = cannot("create", path, createErr)
	}
	if err != nil {
		return nil, err
	}
	// Nothing may be acknowledged before the name is on disk, whoever made it.
	if err := syncDir(filepath.Dir(target(path))); err != nil {
		file.Close()
		return nil, cannot("create", path, err)
	}
	return file, nil
}

// create makes a file appear at path whole, and never in the place of another.
func create(path string, im *image, opts Options) error {
	path = target(path)
	staged, err := stage(path, im, opts)
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	if err := os.Link(staged, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// replace puts im in the place of the held file, with the same owner and mode.
// Unless keepAs is empty, the old file lives on under that name.
func replace(path string, held *os.File, im *image, keepAs string, opts Options) error {
	path = target(path)
	removeStaged(path)
	info, err := held.Stat()
	if err != nil {
		return err
	}
	staged, err := stage(path, im, opts)
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	if err := errors.Join(chownLike(staged, info), os.Chmod(staged, info.Mode().Perm())); err != nil {
		return err
	}
	// Holding the new file too keeps others out until its name is on disk.
	successor, err := hold(staged, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer successor.Close()
	if keepAs != "" {
		if err := os.Link(path, keepAs); err != nil {
			return err
		}
	}
	if err := renameHeld(successor, held, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func stagedPrefix(path string) string { return "." + filepath.Base(path) + ".staged-" }

// stage writes im to a new file beside path and returns its name.
func stage(path string, im *image, opts Options) (string, error) {
	file, err := os.CreateTemp(filepath.Dir(path), stagedPrefix(path))
	if err != nil {
		return "", err
	}
	if err := im.fill(file, opts); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

// removeStaged clears away what crashes left. The caller holds the database,
// so a staged file that is still being written has lost its race already.
func removeStaged(path string) {
	path = target(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), stagedPrefix(path)) {
			os.Remove(filepath.Join(filepath.Dir(path), e.Name()))
		}
	}
}

// target follows symbolic links, also to a file that is not there yet.
func target(path string) string {
	for range 40 {
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			path = filepath.Join(dir, filepath.Base(path))
		}
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			next = filepath.Join(filepath.Dir(path), next)
		}
		path = next
	}
	return path
}
