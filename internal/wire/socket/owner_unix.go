//go:build unix

package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Check returns fs.ErrNotExist if the database has no socket, and
// fs.ErrPermission if a stranger made it, as anyone could in a shared directory.
func Check(db string) error {
	path := Beside(db)
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	maker := owner(info)
	if maker == 0 || maker == os.Geteuid() {
		return nil
	}
	if dbOwner, err := ownerOf(db); err == nil && dbOwner == maker {
		return nil
	}
	return fmt.Errorf("%s belongs to user %d, who does not own the database: %w", path, maker, fs.ErrPermission)
}

// giveToOwnerOf lets a service's own user reach, and take over from, a process
// that root started on its database.
func giveToOwnerOf(db, socket string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	dbOwner, err := ownerOf(db)
	if err != nil {
		return err
	}
	return os.Lchown(socket, dbOwner, -1)
}

// ownerOf counts a database that is not there yet as its folder's.
func ownerOf(db string) (int, error) {
	info, err := os.Stat(db)
	if errors.Is(err, fs.ErrNotExist) {
		info, err = os.Stat(filepath.Dir(Beside(db)))
	}
	if err != nil {
		return 0, err
	}
	return owner(info), nil
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// makePrivate refuses a folder that a stranger has made, or could write to.
func makePrivate(dir string) error {
	if err := os.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err == nil && (!info.IsDir() || info.Mode().Perm() != 0o700 || owner(info) != os.Geteuid()) {
		return fmt.Errorf("%s is not a private folder of user %d: remove it, or set TMPDIR", dir, os.Geteuid())
	}
	return err
}
