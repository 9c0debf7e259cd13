//go:build unix

package cli_test

import (
	"runtime"
	"syscall"
	"testing"
)

func TestServeSparesAProcessorForSyncs(t *testing.T) {
	m := newMachine(t)
	for setting, want := range map[string]int{"GODEBUG=containermaxprocs=0": runtime.NumCPU() + 1, "GOMAXPROCS=5": 5} {
		m.env = []string{setting}
		s := m.serve("")
		if s.Processors != want {
			t.Errorf("with %s it has %d processors, want %d", setting, s.Processors, want)
		}
		m.check(s.end(syscall.SIGTERM))
	}
}
