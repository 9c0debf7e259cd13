package db

import (
	"fmt"
	"os"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/format1"
)

// records returns the image's snapshots and journal in the present format.
func (im *image) records() ([]persist.Snapshot, []persist.Segment, error) {
	if im.version == formatVersion {
		return im.snapshots, im.segments, nil
	}
	snapshots, err := format1.State(im.snapshots, im.segments, im.head.End)
	return snapshots, nil, err
}

// loadForWriting holds the file at path and loads it, once it is of the present format.
func loadForWriting(path string, opts Options) (*os.File, *state, error) {
	for {
		file, err := holdOrCreate(path, opts)
		if err != nil {
			return nil, nil, err
		}
		s, err := load(file, false, opts)
		if err != nil {
			file.Close()
			return nil, nil, withWayOut(path, err)
		}
		if s.version == formatVersion {
			return file, s, nil
		}
		err = rewrite(path, file, s, opts)
		file.Close()
		if err != nil {
			return nil, nil, cannot("upgrade", path, err)
		}
	}
}

// rewrite replaces the held file with its live state, in the present format.
// The new file takes its place in one step, so a kill leaves one or the other.
// A file of an older format is kept, for going back to the sluice that wrote it.
func rewrite(path string, held *os.File, s *state, opts Options) error {
	keepAs := ""
	if s.version != formatVersion {
		keepAs = unusedName(path, fmt.Sprintf(".format%d", s.version))
	}
	return replace(path, held, s.compacted(opts), keepAs, opts)
}
