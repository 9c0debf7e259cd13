package db

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/test/must"
)

func TestPrefillTouchesOnlyUnusedPagesWithinTheFile(t *testing.T) {
	const size = 3*prefillBytes + pageSize
	want := bytes.Repeat([]byte{1}, size)
	path := filepath.Join(t.TempDir(), "file")
	must.Do(t, os.WriteFile(path, want, fileMode))
	file := must.Get(os.OpenFile(path, os.O_RDWR, 0))
	defer file.Close()

	p := prefill{end: 2 * pageSize}
	p.keepAhead(file, 4*pageSize)
	clear(want[4*pageSize:][:prefillBytes])
	p.keepAhead(file, 5*pageSize) // far enough ahead
	p.keepAhead(file, size-pageSize)
	clear(want[size-pageSize:])
	p.keepAhead(file, size)
	if got := must.Get(os.ReadFile(path)); !bytes.Equal(got, want) {
		t.Errorf("the file has %d zeros in %d bytes, want %d in %d", bytes.Count(got, []byte{0}), len(got), bytes.Count(want, []byte{0}), size)
	}
}
