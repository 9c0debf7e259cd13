//go:build unix && !linux

package atomicfile

func isMountPoint(string) bool { return false }
