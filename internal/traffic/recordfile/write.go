package recordfile

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/traffic/archive"
)

const (
	// The record leaves free on the disk twice the database's size, and at least
	// minReserve, or a quarter of a disk that is too small for that.
	minReserve = 64 << 20
	// inMemoryBytes is the most that a rewrite holds in memory.
	inMemoryBytes = 16 << 20
	// removalBytes is kept for a change that only makes room: that too writes pages.
	removalBytes = 64 << 10
)

func (l *listing) size() int64 {
	if l.info == nil {
		return 0
	}
	return l.info.Size()
}

// spare is the free space beyond the reserve. It is negative if that is not free.
func (f *File) spare() (spare, reserve int64) {
	free, total, err := diskSpace(filepath.Dir(f.path))
	if err != nil {
		return math.MaxInt64 / 2, 0 // a write will tell what is wrong
	}
	reserve = min(minReserve, total/4)
	if info, err := os.Stat(f.database); err == nil {
		reserve = max(reserve, 2*info.Size())
	}
	return free - reserve, reserve
}

// Room stops the file's growth at the reserve, and gives most of the file back
// when half of that is gone.
func (l *listing) Room(_ context.Context, wanted int64) int64 {
	l.wanted = wanted
	spare, reserve := l.shelf.spare()
	least := min(wanted, l.size(), inMemoryBytes, max(reserve/4, archive.MinSize))
	switch {
	case spare < -reserve/2:
		return least
	case l.needsRewrite(wanted): // during which there are two files
		return max(min(wanted, spare), least)
	}
	return min(wanted, l.size()+max(spare, 0))
}

func (l *listing) needsRewrite(room int64) bool { return l.file == nil || l.damaged || l.size() > room }

func (l *listing) Change(ctx context.Context, remove []archive.Key, add []archive.Block, room int64) error {
	if l.needsRewrite(room) {
		return withoutPath(l.rewrite(ctx, remove, add, room))
	}
	if slices.ContainsFunc(add, func(b archive.Block) bool { return b.Kind != archive.Notes }) {
		room -= removalBytes
	} else {
		room = max(room, min(l.size()+removalBytes, l.wanted)) // a file that may not grow can be without a free page
	}
	err := update(l.shelf.path, room, func(db *bolt.DB) error {
		return db.Update(func(tx *bolt.Tx) error {
			for _, key := range remove {
				if err := tx.DeleteBucket(key.Bytes()); err != nil {
					return err
				}
			}
			return put(tx, add)
		})
	})
	if info, statErr := l.file.Stat(); err == nil && statErr == nil {
		l.shelf.last.Store(&lastWalk{info, l.places})
	}
	return withoutPath(err)
}

func put(tx *bolt.Tx, blocks []archive.Block) error {
	for _, b := range blocks {
		bucket, err := tx.CreateBucket(b.Bytes())
		if err == nil {
			err = bucket.Put(valueName, b.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// update lends bbolt a file that exists.
func update(path string, room int64, change func(*bolt.DB) error) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	// bbolt faults or panics when its file is cut or overwritten under it. It
	// then holds its mutexes, and cannot be closed.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			unlock(file)
			file.Close()
			err = fmt.Errorf("another program changed it during a write (%v)", p)
		}
	}()
	db, err := bolt.Open(path, 0, &bolt.Options{
		PageSize: pageSize, MaxSize: int(min(room, math.MaxInt)), FreelistType: bolt.FreelistArrayType, NoStatistics: true, Timeout: 100 * time.Millisecond,
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
	})
	if err == nil {
		db.AllocSize = 4 * pageSize // it would grow by 16 MiB at a time
		err = errors.Join(change(db), db.Close())
	}
	if errors.Is(err, bolterrors.ErrMaxSizeReached) {
		return archive.ErrNoRoom
	}
	return err
}

// rewrite puts a new file in the place of one that is missing, damaged or too large.
func (l *listing) rewrite(ctx context.Context, remove []archive.Key, add []archive.Block, room int64) error {
	slices.SortFunc(remove, archive.Key.Compare)
	kept := slices.DeleteFunc(slices.Clone(l.sound), func(k archive.Key) bool {
		_, removed := slices.BinarySearchFunc(remove, k, archive.Key.Compare)
		return removed
	})
	blocks, kept, err := l.readSome(ctx, kept)
	if err != nil {
		return err
	}
	if spare, _ := l.shelf.spare(); l.file != nil && len(kept) == 0 && spare < 0 {
		l.file.Close()
		_ = os.Truncate(l.shelf.path, 0) // there may be no room for both; a crash now leaves a file that says it is damaged
	}
	atomicfile.RemoveStaged(l.shelf.path)
	staged, err := atomicfile.Stage(l.shelf.path)
	if err != nil {
		return err
	}
	defer staged.Discard()
	model := l.info
	if model == nil {
		model, _ = os.Stat(l.shelf.database)
	}
	if model != nil {
		_ = staged.Like(model) // whoever may use the database may use the record, if this user can say so
	}
	err = update(staged.Name(), room, func(db *bolt.DB) (err error) {
		db.NoSync = true // Replace does
		for blocks = append(blocks, add...); len(blocks) > 0 && err == nil; {
			err = db.Update(func(tx *bolt.Tx) error { return put(tx, blocks) })
			if err == nil {
				blocks, kept, err = l.readSome(ctx, kept)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return staged.Replace(l.file, nil)
}

// readSome reads as many of the first blocks as memory is for.
func (l *listing) readSome(ctx context.Context, keys []archive.Key) (blocks []archive.Block, rest []archive.Key, err error) {
	for bytes := 0; len(keys) > 0 && bytes <= inMemoryBytes; keys = keys[1:] {
		data, err := l.Read(ctx, keys[0])
		if err != nil {
			return nil, nil, err
		}
		blocks = append(blocks, archive.Block{Key: keys[0], Data: data})
		bytes += len(data)
	}
	return blocks, keys, nil
}
