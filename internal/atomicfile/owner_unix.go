//go:build unix

package atomicfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// GiveToFolderOwner keeps root from leaving a new file, in a service's folder,
// that the service cannot use. Other users keep what they make.
func GiveToFolderOwner(file *os.File) {
	if os.Geteuid() != 0 {
		return
	}
	if folder, err := os.Stat(filepath.Dir(Target(file.Name()))); err == nil {
		_ = chownLike(file, folder) // a container or a network file system may not let root give files away
	}
}

func chownLike(file *os.File, model fs.FileInfo) error {
	owner := model.Sys().(*syscall.Stat_t)
	if err := file.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return fmt.Errorf("only its owner or root can replace it and keep its owner and group: %w", err)
	}
	return nil
}

// WhyIrreplaceable says why this process cannot put a file like this one in its place, or returns "".
func WhyIrreplaceable(path string, info fs.FileInfo) string {
	target := Target(path)
	if err := unix.Access(target, unix.W_OK); err != nil {
		return err.Error()
	}
	if err := unix.Access(filepath.Dir(target), unix.W_OK); err != nil {
		return "its folder: " + err.Error()
	}
	if user := os.Geteuid(); user != 0 && user != int(info.Sys().(*syscall.Stat_t).Uid) {
		return "only its owner or root can replace it"
	}
	if isMountPoint(target) {
		return "it is mounted on its own, so it cannot be replaced"
	}
	return ""
}
