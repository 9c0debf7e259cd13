package recordfile

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic/archive"
)

func TestAFileThatMayNotGrowCanStillRemove(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for count := 2; count < 200; count += 13 {
		file := Beside(filepath.Join(t.TempDir(), "sluice.db"))
		var blocks []archive.Block
		for at := range int64(count) {
			data := make([]byte, 500)
			must.Get(random.Read(data))
			blocks = append(blocks, archive.Pack(archive.Key{Kind: archive.Calls, First: at, Last: at}, [][]byte{data}))
		}
		empty := must.Get(file.Open(t.Context()))
		must.Do(t, empty.Change(t.Context(), nil, blocks, DefaultSize))
		empty.Close()

		full := must.Get(file.Open(t.Context())).(*listing)
		full.Room(t.Context(), DefaultSize)
		var everyOther []archive.Key
		for i := 0; i < count; i += 2 {
			everyOther = append(everyOther, blocks[i].Key)
		}
		if err := full.Change(t.Context(), everyOther[:min(len(everyOther), 12)], nil, full.size()); err != nil {
			t.Errorf("with %d blocks: %v", count, err)
		}
		full.Close()
	}
}
