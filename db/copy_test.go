package db

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/sluice/sluice/internal/boltfile"
	"github.com/sluice/sluice/internal/test/must"
)

// bbolt would take the whole process down over such a page.
func TestDoctorReportsDamageThatAppearedWhileInUse(t *testing.T) {
	for _, bucket := range [][]byte{snapshotsKey, logKey} {
		m := newMachine(t)
		d := m.open()
		startLog(t, d)
		useEveryKind(t, d)
		file := must.Get(os.OpenFile(m.path, os.O_WRONLY, 0))
		_, err := file.WriteAt(make([]byte, pageSize), rootOffset(t, m.content(), bucket))
		must.Do(t, err)
		must.Do(t, file.Close())

		_, err = CheckCopy(m.path, func(w io.Writer) error { return d.Backup(ctx, w) }, m.options())
		must.Fail(t, err, ErrUnreadable, "has a bad header")
	}
}

func rootOffset(t *testing.T, content, bucket []byte) int64 {
	meta := must.Get(imageOf(content)).meta
	pages := boltfile.NewPages(bytes.NewReader(content), meta.Pages)
	for _, e := range must.Get(collect(pages.Tree(meta.Root, wholePages))) {
		if bytes.Equal(e.Key, bucket) {
			return int64(e.Root()) * pageSize
		}
	}
	t.Fatalf("there is no bucket %s", bucket)
	return 0
}
