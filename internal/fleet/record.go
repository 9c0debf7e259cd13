package fleet

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/internal/traffic/archive"
)

//go:embed record.lua
var recordSource string

const defaultRecordSize = 32 << 20

// Record returns the shelf on which all nodes keep their calls: a key for each
// block, and an index of them, all in one hash slot.
func (s *Store) Record() archive.Shelf { return &shelf{store: s, cached: map[archive.Key][]byte{}} }

type shelf struct {
	store *Store

	// A block never changes, so up to defaultRecordSize of them are read only once.
	mu          sync.Mutex
	cached      map[archive.Key][]byte
	cachedBytes int
}

func (s *shelf) Location() string   { return s.store.location }
func (s *shelf) DefaultSize() int64 { return defaultRecordSize }

func (s *shelf) indexKey() string { return s.store.prefix + "{record}" }

func (s *shelf) blockKey(k archive.Key) string {
	return s.indexKey() + ":" + hex.EncodeToString(k.Bytes())
}

// ask uses a connection of its own, so that no decision queues behind a large block.
func (s *shelf) ask(ctx context.Context, command func(valkey.Builder) valkey.Completed) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	link, release := s.store.client().Dedicate()
	defer release()
	return link.Do(ctx, command(link.B())).AsBytes()
}

func (s *shelf) get(ctx context.Context, key string) ([]byte, error) {
	if err := s.store.outage(); err != nil {
		return nil, err
	}
	value, err := s.ask(ctx, func(b valkey.Builder) valkey.Completed { return b.Get().Key(key).Build() })
	if valkey.IsValkeyNil(err) {
		return nil, nil
	}
	return value, err
}

// listing is the index at one moment.
type listing struct {
	*shelf
	keys []archive.Key
}

func (s *shelf) Open(ctx context.Context) (archive.Listing, error) {
	keys, err := s.readIndex(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.cached, func(k archive.Key, data []byte) bool {
		_, listed := slices.BinarySearchFunc(keys, k, archive.Key.Compare)
		if !listed {
			s.cachedBytes -= len(data)
		}
		return !listed
	})
	return &listing{s, keys}, nil
}

func (s *shelf) readIndex(ctx context.Context) (keys []archive.Key, err error) {
	index, err := s.get(ctx, s.indexKey())
	for name := range slices.Chunk(index, archive.KeyBytes) {
		if key, ok := archive.ParseKey(name); ok {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, archive.Key.Compare)
	return keys, err
}

func (s *shelf) remember(key archive.Key, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cached[key] == nil && s.cachedBytes+len(data) <= defaultRecordSize {
		s.cached[key] = data
		s.cachedBytes += len(data)
	}
}

func (l *listing) Keys() []archive.Key { return l.keys }
func (*listing) Lost() []archive.Gap   { return nil }
func (*listing) IsOutdated() bool      { return false }
func (*listing) Close()                {}

func (l *listing) Read(ctx context.Context, key archive.Key) ([]byte, error) {
	l.mu.Lock()
	data := l.cached[key]
	l.mu.Unlock()
	if data != nil {
		return data, nil
	}
	data, err := l.get(ctx, l.blockKey(key))
	if data != nil {
		l.remember(key, data)
	}
	if data != nil || err != nil {
		return data, err
	}
	// A block that is listed but has no key counts as damaged.
	keys, err := l.readIndex(ctx)
	if err == nil && !slices.Contains(keys, key) {
		err = archive.ErrConflict
	}
	return nil, err
}

// Room is at most a sixteenth of any master's maxmemory, and none of its last quarter.
func (l *listing) Room(_ context.Context, wanted int64) int64 {
	var held int64
	for _, k := range l.keys {
		held += int64(k.Size)
	}
	room := wanted
	for _, m := range *l.store.checked.Load() {
		if most := m.number("maxmemory"); most > 0 {
			room = min(room, most/16, held+most*3/4-m.number("used_memory"))
		}
	}
	if held > archive.MinRoom { // so that it can shrink that far
		return max(room, archive.MinRoom)
	}
	return room
}

func (l *listing) Change(ctx context.Context, remove []archive.Key, add []archive.Block, room int64) error {
	for _, m := range *l.store.checked.Load() {
		if err := cmp.Or(m.stale, m.unsafe); err != nil {
			return err
		}
	}
	keys := []string{l.indexKey()}
	args := []string{strconv.Itoa(archive.KeyBytes), strconv.Itoa(archive.SizeOffset), strconv.FormatInt(room, 10), strconv.Itoa(len(remove))}
	for _, k := range remove {
		keys = append(keys, l.blockKey(k))
		args = append(args, string(k.Bytes()))
	}
	for _, b := range add {
		keys = append(keys, l.blockKey(b.Key))
		args = append(args, string(b.Bytes()), valkey.BinaryString(b.Data))
	}
	outcome, err := l.ask(ctx, func(b valkey.Builder) valkey.Completed {
		return b.Eval().Script(recordSource).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build()
	})
	switch {
	case err != nil && errorCode(err) == "":
		return fmt.Errorf("%w: %w", archive.ErrInDoubt, err)
	case err != nil:
		return err
	case string(outcome) == "conflict":
		return archive.ErrConflict
	case string(outcome) == "full":
		return archive.ErrNoRoom
	}
	for _, b := range add {
		l.remember(b.Key, b.Data)
	}
	return nil
}
