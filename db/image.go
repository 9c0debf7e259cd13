package db

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/boltfile"
)

// image is the whole content of a file, verified.
type image struct {
	version   uint32
	seed      uint64
	head      head
	snapshots []persist.Snapshot
	segments  []persist.Segment
	// fromLog is the part of the head and the segments that came from the log, if the file has one in use.
	fromLog *commit
	// Of the fileBytes that it was read from, usedBytes were not free.
	fileBytes, usedBytes int64
	// meta led to it. Unless confirmed, the file's other meta page differs.
	meta      boltfile.Meta
	confirmed bool
}

func newImage(opts Options) *image {
	wall := wallNanos(opts.Wall())
	return &image{
		version:   formatVersion,
		seed:      rand.Uint64() | 1,
		head:      head{Clocks: clocks{Engine: engine.Time(min(max(wall, 1), latestStart)), Wall: wall}},
		snapshots: make([]persist.Snapshot, persist.Parts),
	}
}

func readImage(file io.ReaderAt, size int64, oneMetaWillDo bool, opts Options) (*image, error) {
	newer, older, err := readMetas(file, size, oneMetaWillDo)
	if err != nil {
		return nil, err
	}
	im, err := readCommit(file, size, newer, opts)
	if err == nil {
		im.confirmed = newer == older
	} else if newer != older && errors.Is(err, ErrUnreadable) {
		// The power failed before this commit was synced and anyone was answered.
		if before, beforeErr := readCommit(file, size, older, opts); beforeErr == nil {
			return before, nil
		}
	}
	return im, err
}

func readCommit(file io.ReaderAt, size int64, m boltfile.Meta, opts Options) (*image, error) {
	im := &image{fileBytes: size, usedBytes: 2 * pageSize, meta: m}
	if m.Pages > uint64(size/pageSize) {
		return nil, damaged("it is cut short, to %d bytes of %d", size, m.Pages*pageSize)
	}
	pages := boltfile.NewPages(file, m.Pages)
	pages.OnRead = func(n int64) {
		im.usedBytes += n
		opts.Progress("reading", im.usedBytes, size)
	}
	root, err := collect(pages.Tree(m.Root, wholePages))
	if err != nil {
		return nil, err
	}
	if err := im.readIdentity(pages, root); err != nil {
		return nil, err
	}
	var log storedLog
	for _, e := range root {
		if err := im.readEntry(pages, e, &log); err != nil {
			return nil, err
		}
	}
	if im.head.Transaction != m.Transaction || m.Freelist != noFreelist {
		return nil, damaged("its last commit is missing, or was made by another program")
	}
	if err := im.addLog(log); err != nil {
		return nil, err
	}
	opts.Progress("reading", size, size)
	return im, im.checkComplete()
}

func (im *image) readIdentity(pages *boltfile.Pages, root []boltfile.Entry) error {
	i := slices.IndexFunc(root, func(e boltfile.Entry) bool { return bytes.Equal(e.Key, identityKey) })
	if i < 0 {
		return foreign("it is a bbolt file without sluice's format record")
	}
	payload, err := readRecord(pages, root[i], "the format record")
	if err != nil {
		return err
	}
	if len(payload) >= 4 && order.Uint32(payload) > formatVersion {
		return &flaw{fmt.Sprintf("is of format %d, and this sluice reads up to format %d", order.Uint32(payload), formatVersion),
			"Use the newer sluice that wrote it, or put an older backup in its place with `sluice restore FILE`"}
	}
	var id identity
	if !decodeFixed(payload, &id) || id.Version == 0 || id.Seed == 0 {
		return damaged("the format record is malformed")
	}
	im.version = id.Version
	im.seed = id.Seed
	return nil
}

func (im *image) readEntry(pages *boltfile.Pages, e boltfile.Entry, log *storedLog) (err error) {
	from, isJournal := parseJournalKey(e.Key)
	switch {
	case isJournal:
		data, err := readRecord(pages, e, "a journal record")
		im.segments = append(im.segments, persist.Segment{From: from, Data: data})
		return err
	case bytes.Equal(e.Key, snapshotsKey):
		return im.readSnapshots(pages, e)
	case bytes.Equal(e.Key, headKey):
		payload, err := readRecord(pages, e, "the record of the last commit")
		var ok bool
		im.head, log.named, ok = decodeHead(payload)
		if err == nil && !ok {
			return damaged("the record of the last commit is malformed")
		}
		return err
	case bytes.Equal(e.Key, logKey):
		log.content, log.page, err = findLog(pages, e)
		return err
	case bytes.Equal(e.Key, identityKey):
		return nil
	}
	return damaged("it has the unknown entry %.40q", e.Key)
}

// storedLog is the log as it was found at a page, and the page that the head named.
type storedLog struct {
	content     []byte
	page, named uint64
}

func (im *image) addLog(log storedLog) (err error) {
	if log.named == 0 {
		return nil
	}
	if log.named != log.page {
		return damaged("its log is missing")
	}
	im.fromLog, err = readLog(log.content, im.seed, im.head)
	if err != nil {
		return err
	}
	im.head = im.fromLog.head
	im.segments = append(im.segments, im.fromLog.logged...)
	return nil
}

func (im *image) readSnapshots(pages *boltfile.Pages, bucket boltfile.Entry) error {
	entries, err := collect(pages.Bucket(bucket, wholePages))
	if err != nil {
		return err
	}
	im.snapshots = make([]persist.Snapshot, len(entries))
	for part, e := range entries {
		payload, err := readRecord(pages, e, "a snapshot")
		if err != nil {
			return err
		}
		var ok bool
		im.snapshots[part], ok = decodeSnapshot(payload)
		if !ok || !bytes.Equal(e.Key, snapshotKey(part)) {
			return damaged("snapshot %d is missing", part)
		}
	}
	return nil
}

func readRecord(pages *boltfile.Pages, e boltfile.Entry, what string) ([]byte, error) {
	values, err := collect(pages.Bucket(e, wholePages))
	if err != nil {
		return nil, err
	}
	if len(values) != 1 || values[0].IsBucket || !bytes.Equal(values[0].Key, valueKey) {
		return nil, damaged("%s is malformed", what)
	}
	payload, ok := unseal(e.Key, values[0].Value)
	if !ok {
		return nil, damaged("%s fails its checksum", what)
	}
	return payload, nil
}

// checkComplete finds what checksums cannot: records that are not there.
func (im *image) checkComplete() error {
	if len(im.snapshots) != persist.Parts {
		return damaged("it has %d snapshots instead of %d", len(im.snapshots), persist.Parts)
	}
	start := im.head.End
	for _, s := range slices.Backward(im.segments) {
		if s.From+persist.Position(len(s.Data)) != start {
			return damaged("its journal has a gap before position %d", start)
		}
		start = s.From
	}
	for part, s := range im.snapshots {
		if s.At < start || s.At > im.head.End {
			return damaged("its journal does not reach snapshot %d", part)
		}
	}
	return nil
}
