package db

import (
	"cmp"
	"io"
	"os"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// state is an image brought to life: an engine, and the journal it appends to.
type state struct {
	*image
	engine  engine.Host
	journal *journal
}

func load(file *os.File, oneMetaWillDo bool, opts Options) (*state, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return loadFrom(file, info.Size(), oneMetaWillDo, opts)
}

func loadFrom(file io.ReaderAt, size int64, oneMetaWillDo bool, opts Options) (*state, error) {
	im, err := readImage(file, size, oneMetaWillDo, opts)
	if err != nil {
		return nil, err
	}
	return im.revive(opts)
}

func (im *image) revive(opts Options) (*state, error) {
	j := newJournal(im.head.End, opts.Sync > 0)
	var stored persist.Journal = j
	if opts.scratch {
		stored = nil
	}
	e, err := engine.New(engine.Options{
		Clock:     opts.Clock(im.head.Clocks.resume(opts.Wall())),
		Wall:      opts.Wall,
		MaxKeys:   opts.MaxKeys,
		MaxMemory: cmp.Or(opts.MaxMemory, DefaultMaxMemory()),
		Journal:   stored,
		Seed:      im.seed,
	})
	if err != nil {
		return nil, err
	}
	snapshots, segments, err := im.records()
	if err == nil {
		err = e.Host().Restore(snapshots, segments)
	}
	if err != nil {
		return nil, damaged("%v", err)
	}
	return &state{im, e.Host(), j}, nil
}

// compacted returns the live state alone, with no journal.
func (s *state) compacted(opts Options) *image {
	im := &image{version: formatVersion, seed: s.seed, head: head{End: s.head.End}, snapshots: make([]persist.Snapshot, persist.Parts)}
	for part := range im.snapshots {
		im.snapshots[part] = s.engine.Snapshot(part, nil)
	}
	im.head.Clocks = readClocks(s.engine, opts)
	return im
}
