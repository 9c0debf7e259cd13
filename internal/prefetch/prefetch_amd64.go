package prefetch

// ForWrite starts to fetch the cache line at an address. Any address is safe, since nothing is read.
func ForWrite(address uintptr)
