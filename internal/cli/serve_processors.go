package cli

import (
	"runtime"

	"github.com/sluice/sluice/internal/attach"
)

// spareProcessorForSyncs gives Go's scheduler one processor more than it would choose. A goroutine
// keeps its processor through a quick sync, and a busy server is in one half of the time.
func (a *app) spareProcessorForSyncs() {
	if a.Getenv("GOMAXPROCS") == "" && !attach.IsShared(a.dbPath()) {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
}
