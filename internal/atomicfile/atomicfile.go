// Package atomicfile writes a file under a temporary name, so that it appears
// whole or not at all, and stays after a power cut. Symbolic links are kept.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Staged is a file that does not have its name yet.
type Staged struct {
	*os.File
	target string
}

// Stage starts the file that is to be at path. It has mode 0600, and the owner
// that [GiveToFolderOwner] gives it. Call Discard when done with it.
func Stage(path string) (*Staged, error) {
	target := Target(path)
	file, err := os.CreateTemp(filepath.Dir(target), stagedPrefix(target))
	if err != nil {
		return nil, err
	}
	GiveToFolderOwner(file)
	return &Staged{file, target}, nil
}

// Like gives the file the owner, group and mode of the one that it will replace.
func (s *Staged) Like(old fs.FileInfo) error {
	return errors.Join(chownLike(s.File, old), s.Chmod(old.Mode().Perm()))
}

// Create gives the file its name, unless another file has that.
func (s *Staged) Create() error {
	if err := s.Sync(); err != nil {
		return err
	}
	if err := os.Link(s.Name(), s.target); err != nil {
		return err
	}
	return SyncName(s.target)
}

// Replace gives the file its name, in the place of any other. old is that other
// file, if the caller has it open. lastCheck, unless nil, can call it off at
// the last moment.
func (s *Staged) Replace(old *os.File, lastCheck func() error) error {
	if err := s.Sync(); err != nil {
		return err
	}
	if lastCheck != nil {
		if err := lastCheck(); err != nil {
			return err
		}
	}
	// Windows renames no open file, so there this fails if another process slips in.
	if runtime.GOOS == "windows" {
		s.Close()
		old.Close()
	}
	if err := os.Rename(s.Name(), s.target); err != nil {
		return err
	}
	return SyncName(s.target)
}

// Discard closes the file and removes its temporary name.
func (s *Staged) Discard() {
	s.Close()
	os.Remove(s.Name())
}

// SyncName makes it durable that the file at path has that name.
func SyncName(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	dir, err := os.Open(filepath.Dir(Target(path)))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func stagedPrefix(target string) string { return "." + filepath.Base(target) + ".staged-" }

// RemoveStaged clears away what crashes left, and what others are still staging for path.
func RemoveStaged(path string) {
	target := Target(path)
	dir := filepath.Dir(target)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), stagedPrefix(target)) {
			os.Remove(filepath.Join(dir, e.Name()))
		}
	}
}

// Target follows symbolic links, also to a file that is not there yet.
func Target(path string) string {
	const maxLinks = 40
	for range maxLinks {
		// Not filepath.Dir, which would drop a ".." without following the link before it.
		dir, name := filepath.Split(path)
		if dir, err := filepath.EvalSymlinks(dir + "."); err == nil {
			path = filepath.Join(dir, name)
		}
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			next = filepath.Dir(path) + string(filepath.Separator) + next
		}
		path = next
	}
	return path
}

// Same reports whether both paths lead to one file that exists.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
