package cli

import (
	"fmt"
	"io"
	"time"
)

// progress returns a function that reports long work on standard error: a line
// every two seconds, and so none for short work. A total of zero is unknown.
func (a *app) progress() func(stage string, done, total int64) {
	last := time.Now()
	return func(stage string, done, total int64) {
		if a.json || time.Since(last) < 2*time.Second {
			return
		}
		last = time.Now()
		if total > 0 {
			fmt.Fprintf(a.Stderr, "%s: %d%%\n", stage, 100*done/total)
		} else {
			fmt.Fprintf(a.Stderr, "%s: %s\n", stage, byteSize(done))
		}
	}
}

type meteredWriter struct {
	io.Writer
	progress func(stage string, done, total int64)
	done     int64
}

func (m *meteredWriter) Write(p []byte) (int, error) {
	n, err := m.Writer.Write(p)
	m.done += int64(n)
	m.progress("copying", m.done, 0)
	return n, err
}
