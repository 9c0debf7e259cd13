//go:build !amd64

package prefetch

// ForWrite does nothing on processors on which its gain has not been measured.
func ForWrite(uintptr) {}
