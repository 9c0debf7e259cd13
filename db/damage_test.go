package db

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

// worn returns a small file with snapshots, a journal, and free pages that hold
// earlier versions of both.
func worn(m *machine) []byte {
	_, closed := wornTwice(m)
	return closed
}

// wornTwice also returns the file as a crash would have left it, with commits in its log.
func wornTwice(m *machine) (crashed, closed []byte) {
	d := m.open()
	useEveryKind(m.t, d)
	must.Do(m.t, d.Close())
	_, _, err := Compact(m.path, m.options())
	must.Do(m.t, err)
	d = m.open()
	for i := range 40 {
		must.Do(m.t, takeMany(d, "count", "k", 1+i%3*i))
	}
	crashed = m.content()
	must.Do(m.t, d.Close())
	return crashed, m.content()
}

func forEachWornFile(t *testing.T, check func(t *testing.T, m *machine, content []byte)) {
	m := newMachine(t)
	crashed, closed := wornTwice(m)
	t.Run("crashed", func(t *testing.T) { check(t, newMachine(t), crashed) })
	t.Run("closed", func(t *testing.T) { check(t, newMachine(t), closed) })
}

func imageOf(content []byte) (*image, error) {
	return readImage(bytes.NewReader(content), int64(len(content)), false, Options{}.withDefaults())
}

func sameImage(a, b *image) bool {
	return a.seed == b.seed && a.head == b.head &&
		slices.EqualFunc(a.snapshots, b.snapshots, func(a, b persist.Snapshot) bool { return a.At == b.At && bytes.Equal(a.Data, b.Data) }) &&
		slices.EqualFunc(a.segments, b.segments, func(a, b persist.Segment) bool { return a.From == b.From && bytes.Equal(a.Data, b.Data) })
}

// The long run flips every bit of the first 256 bytes of each page, where the
// headers and pointers are, and a bit of every other byte.
func TestEveryFlippedBitIsFoundOrHarmless(t *testing.T) { forEachWornFile(t, flipBits) }

func flipBits(t *testing.T, m *machine, content []byte) {
	want, err := imageOf(content)
	must.Do(t, err)
	wantOpened, err := m.stateOf(content)
	must.Do(t, err)

	random := rand.New(rand.NewPCG(1, 2))
	var found, harmless int
	var isBlank []bool
	for page := range slices.Chunk(content, pageSize) {
		isBlank = append(isBlank, bytes.Count(page, []byte{0}) == pageSize)
	}
	for bit := range len(content) * 8 {
		page, inPage := bit/8/pageSize, bit/8%pageSize
		oneIn := 4000
		switch {
		case testenv.Long() && inPage < 256, page < 2 && inPage < 80:
			oneIn = 1
		case testenv.Long():
			oneIn = 8
		case inPage < 64:
			oneIn = 24
		}
		if isBlank[page] {
			oneIn = 4000
		}
		if random.IntN(oneIn) != 0 {
			continue
		}
		content[bit/8] ^= 1 << (bit % 8)
		got, err := imageOf(content)
		switch {
		case errors.Is(err, ErrUnreadable):
			found++
		case err != nil || !sameImage(got, want):
			t.Fatalf("with bit %d of byte %d of page %d flipped, the content differs: %v", bit%8, inPage, page, err)
		default:
			// bbolt must be content with it too.
			harmless++
			if harmless%32 == 0 || testenv.Long() && inPage < 16 {
				wantUsable(m, content, wantOpened)
			}
		}
		content[bit/8] ^= 1 << (bit % 8)
	}
	t.Logf("%d flips were found, %d were harmless", found, harmless)
	if found == 0 || harmless == 0 {
		t.Error("the flips missed the used or the free pages")
	}
}

func wantUsable(m *machine, content []byte, want string) {
	must.Do(m.t, os.WriteFile(m.path, content, fileMode))
	d := m.open()
	wantState(m.t, describe(m.t, d.Engine()), want)
	take(m.t, d, "count", "more")
	m.wantStored(d)
	must.Do(m.t, d.Close())
}

func TestEveryCutAndZeroedPageIsFoundOrHarmless(t *testing.T) { forEachWornFile(t, cutAndZeroPages) }

func cutAndZeroPages(t *testing.T, _ *machine, content []byte) {
	want, err := imageOf(content)
	must.Do(t, err)
	for at := 0; at < len(content); at += pageSize {
		zeroed := bytes.Clone(content)
		clear(zeroed[at : at+pageSize])
		for name, changed := range map[string][]byte{"cut before": content[:at], "cut within": content[:at+100], "zeroed": zeroed} {
			if got, err := imageOf(changed); !errors.Is(err, ErrUnreadable) && (err != nil || !sameImage(got, want)) {
				t.Fatalf("%s page %d, the content differs: %v", name, at/pageSize, err)
			}
		}
	}
}

// A disk that drops a write leaves a page that is sound, but old.
func TestEveryLostWriteIsFound(t *testing.T) {
	m := newMachine(t)
	worn(m)
	d := m.open()
	var found int
	for range 20 {
		before := m.content()
		take(t, d, "count", "ann")
		after := m.content()
		want, err := imageOf(after)
		must.Do(t, err)
		for at := 2 * pageSize; at < len(before); at += pageSize {
			if old := before[at : at+pageSize]; !bytes.Equal(old, after[at:at+pageSize]) {
				got, err := imageOf(slices.Concat(after[:at], old, after[at+pageSize:]))
				if errors.Is(err, ErrUnreadable) {
					found++
				} else if err != nil || !sameImage(got, want) {
					t.Fatalf("without the write of page %d, the content differs: %v", at/pageSize, err)
				}
			}
		}
	}
	if found < 20 {
		t.Errorf("found only %d", found)
	}
}

func TestAnUnreadableFileIsExplainedLeftAloneAndCanBeRestored(t *testing.T) {
	m := newMachine(t)
	sound := worn(m)
	backup := m.path + ".backup"
	must.Do(t, os.WriteFile(backup, sound, fileMode))
	edited := func(start []byte, edit func(*bolt.Tx) error) []byte {
		must.Do(t, os.WriteFile(m.path, start, fileMode))
		b, err := bolt.Open(m.path, fileMode, boltOptions())
		must.Do(t, err)
		must.Do(t, errors.Join(b.Update(edit), b.Close()))
		file, err := os.OpenFile(m.path, os.O_RDWR, 0)
		must.Do(t, err)
		_, err = confirmNewest(file)
		must.Do(t, errors.Join(err, file.Close()))
		return m.content()
	}
	im, err := imageOf(sound)
	must.Do(t, err)
	without := func(parent, key []byte) []byte {
		return edited(sound, func(tx *bolt.Tx) error {
			bucket := rootOf(tx)
			if parent != nil {
				bucket = bucket.Bucket(parent)
			}
			return errors.Join(bucket.DeleteBucket(key), putHead(tx, im.head, 0))
		})
	}
	for _, c := range []struct {
		content []byte
		want    string
	}{
		{nil, "is empty"},
		{sound[:5000], "is cut short, to 5000 bytes"},
		{sound[:5*pageSize], "is cut short"},
		{[]byte("[limits.usage.per-agent]\n"), "is not a sluice database"},
		{edited(nil, func(tx *bolt.Tx) error { _, err := tx.CreateBucket([]byte("users")); return err }), "is not a sluice database"},
		{edited(sound, func(tx *bolt.Tx) error { return putRecord(rootOf(tx), identityKey, []byte{0, 0, 0, 3}) }), "is of format 3"},
		{edited(sound, func(*bolt.Tx) error { return nil }), "was made by another program"},
		{bytes.ReplaceAll(sound, []byte("k39"), []byte("k93")), "a journal record fails its checksum"},
		{without(nil, journalKey(im.segments[len(im.segments)-1].From)), "its journal has a gap"},
		{without(nil, journalKey(im.segments[5].From)), "its journal has a gap"},
		{without(nil, journalKey(im.segments[0].From)), "its journal does not reach snapshot"},
		{without(snapshotsKey, snapshotKey(7)), "snapshot 7 is missing"},
		{without(snapshotsKey, snapshotKey(persist.Parts-1)), "snapshots instead of"},
	} {
		must.Do(t, os.WriteFile(m.path, c.content, fileMode))
		_, err := Open(m.path, m.options())
		must.Fail(t, err, ErrUnreadable, c.want)
		must.Fail(t, err, engine.ErrUnavailable, "sluice restore FILE")
		if !bytes.Equal(m.content(), c.content) {
			t.Fatalf("the file that %s was changed", c.want)
		}
		report, err := Restore(m.path, backup, m.options())
		must.Do(t, err)
		if kept, err := os.ReadFile(report.Kept); err != nil || !bytes.Equal(kept, c.content) {
			t.Fatalf("the file that %s was not kept: %v", c.want, err)
		}
		must.Do(t, m.open().Close())
	}
}

func TestADamagedHeaderPageIsRefusedUntilRepaired(t *testing.T) {
	m := newMachine(t)
	for range 3 {
		m.oneShot("count")
	}
	sound := m.content()
	for page := range 2 {
		content := bytes.Clone(sound)
		content[page*pageSize+40] ^= 1
		must.Do(t, os.WriteFile(m.path, content, fileMode))
		_, err := Open(m.path, m.options())
		must.Fail(t, err, ErrUnreadable, "sluice doctor --repair")
		report, err := Repair(m.path, m.options())
		must.Do(t, err)
		if kept, err := os.ReadFile(report.Kept); err != nil || !bytes.Equal(kept, content) {
			t.Fatalf("the original was not kept: %v", err)
		}
		d := m.open()
		if n := used(t, d, "ann"); n != 3 {
			t.Errorf("of 3 charges the repaired file holds %d", n)
		}
		must.Do(t, d.Close())
	}
}

// FuzzFile writes a patch over a sound file. Unless the patch forges a
// checksum, the file is refused or has the same content.
func FuzzFile(f *testing.F) {
	sound, _ := wornTwice(newMachine(f))
	want, err := imageOf(sound)
	must.Do(f, err)
	for page := range uint32(8) {
		f.Add(page*pageSize+10, []byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
		f.Add(page*pageSize+24, []byte{byte(page), 0, 0, 0, 0, 0, 0, 0})
	}
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		content := bytes.Clone(sound)
		copy(content[at%uint32(len(content)):], patch)
		if got, err := imageOf(content); !errors.Is(err, ErrUnreadable) && (err != nil || !sameImage(got, want)) {
			t.Fatalf("the content differs: %v", err)
		}
	})
}
