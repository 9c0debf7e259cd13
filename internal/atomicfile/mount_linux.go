package atomicfile

import "golang.org/x/sys/unix"

// isMountPoint finds a single file that was mounted into a container.
func isMountPoint(path string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
