package archive

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine/admin"
)

const (
	// maxPendingBytes bounds what waits in memory for a shelf that is slow or failing.
	maxPendingBytes = 16 << 20
	maxAttempts     = 6
)

// Archive is a shelf, and the blocks that are on their way to it. It is safe for concurrent use.
type Archive struct {
	shelf  Shelf
	given  Settings
	merge  Merge
	now    func() int64
	lastID atomic.Uint64
	health atomic.Pointer[health]
	// lacksRoom is how the shelf was when it was last opened.
	lacksRoom atomic.Bool

	// turn is held while blocks move from memory to the shelf, so that a view
	// has each once. It is a channel so that waiting for it can be cancelled.
	turn chan struct{}
	// closed needs the turn.
	closed bool

	mu sync.Mutex
	// pending has what Store has yet to take, and taken what it has not stored yet.
	pending, taken batch
}

type batch struct {
	blocks []Block
	gaps   []Gap
}

// New touches no shelf yet.
func New(shelf Shelf, given Settings, merge Merge, now func() int64) *Archive {
	a := &Archive{shelf: shelf, given: given, merge: merge, now: now, turn: make(chan struct{}, 1)}
	a.lastID.Store(uint64(time.Now().UnixMilli())<<22 | rand.Uint64N(1<<22))
	return a
}

func (a *Archive) newID() uint64 { return a.lastID.Add(1) }

// Add never waits for the shelf.
func (a *Archive) Add(blocks []Block, gaps ...Gap) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, b := range blocks {
		b.ID = a.newID()
		a.pending.blocks = append(a.pending.blocks, b)
	}
	a.pending.gaps = append(a.pending.gaps, gaps...)
	if a.pending.weight() > maxPendingBytes {
		a.pending = a.shrink(a.pending)
	}
}

// BlockRaw is how much a new block should hold before compression, at most.
func (a *Archive) BlockRaw() int { return int(min(a.lastHealth().MostBytes/32, MaxRaw)) }

// PendingBytes is about what the next Store would add.
func (a *Archive) PendingBytes() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pending.weight()
}

func (b batch) weight() (bytes int64) {
	for _, block := range b.blocks {
		bytes += block.weight()
	}
	return bytes
}

func (b batch) with(other batch) batch {
	return batch{slices.Concat(b.blocks, other.blocks), slices.Concat(b.gaps, other.gaps)}
}

// shrink makes a batch give way as the shelf would.
func (a *Archive) shrink(b batch) batch {
	p := a.newPlan(nil, b)
	p.room, p.budget = maxPendingBytes, maxPendingBytes*3/4
	_ = p.mergeSmall(context.Background(), a.merge, a.newID) // it reads only memory
	p.trim(admin.GapUnwritten)
	_, blocks := p.difference(nil)
	return batch{blocks, JoinGaps(p.gaps)}
}

func (a *Archive) newPlan(listing Listing, b batch) *plan {
	p := &plan{source: source{listing, map[Key][]byte{}}, now: a.now()}
	if listing != nil {
		for kind := range p.byKind {
			p.byKind[kind] = slices.Clone(ofKind(listing.Keys(), Kind(kind)))
		}
	}
	for _, block := range b.blocks {
		p.add(block)
	}
	p.gaps = slices.Clone(b.gaps)
	return p
}

func (a *Archive) takeTurn(ctx context.Context) (release func(), err error) {
	select {
	case a.turn <- struct{}{}:
		return func() { <-a.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Store puts what has been added on the shelf. After an error that stays in memory, for the next time.
func (a *Archive) Store(ctx context.Context) error { return a.storePending(ctx, false) }

// Close is the last Store, after which the shelf may have another writer.
func (a *Archive) Close(ctx context.Context) error { return a.storePending(ctx, true) }

func (a *Archive) storePending(ctx context.Context, isLast bool) error {
	release, err := a.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	if a.closed {
		return nil
	}
	a.closed = isLast
	a.mu.Lock()
	taken := a.taken.with(a.pending)
	a.taken, a.pending = taken, batch{}
	a.mu.Unlock()

	err = a.storeSomehow(ctx, taken)
	var left batch
	if errors.Is(err, ErrInDoubt) { // better a stretch that is said to be missing than one that counts twice
		left.gaps = taken.gaps
		for _, b := range taken.blocks {
			left.gaps = append(left.gaps, GapOf(b.Key, admin.GapUnwritten))
		}
	} else if err != nil {
		left = a.shrink(taken)
	}
	a.noteFailure(err)
	a.mu.Lock()
	a.taken = left
	a.mu.Unlock()
	return err
}

// storeSomehow makes room where the sizes add up, but the free pages do not
// lie together, or are not free until the change is over.
func (a *Archive) storeSomehow(ctx context.Context, b batch) (err error) {
	var spare int64
	for attempt := range maxAttempts {
		var room int64
		room, err = a.store(ctx, change{batch: b, spare: spare})
		if errors.Is(err, ErrConflict) {
			continue
		}
		if !errors.Is(err, ErrNoRoom) || room < MinRoom {
			break
		}
		if attempt >= maxAttempts/2 {
			b = b.withoutCalls() // whose blocks are the largest
		}
		spare += room / 16
		_, _ = a.store(ctx, change{batch: b, spare: spare, onlyRemoves: true}) // the next attempt tells how that went
	}
	return err
}

func (b batch) withoutCalls() batch {
	rest := batch{gaps: slices.Clone(b.gaps)}
	for _, block := range b.blocks {
		if block.Kind == Calls {
			rest.gaps = append(rest.gaps, GapOf(block.Key, admin.GapDropped))
		} else {
			rest.blocks = append(rest.blocks, block)
		}
	}
	return rest
}

// change is one attempt to store a batch.
type change struct {
	batch
	// spare is the part of the budget that it leaves unused.
	spare int64
	// onlyRemoves takes away what must give way to the batch, and adds none of that yet.
	onlyRemoves bool
}

// MinRoom is the least in which a record is worth keeping.
const MinRoom = MinSize / 2

func (a *Archive) store(ctx context.Context, c change) (room int64, err error) {
	listing, err := a.shelf.Open(ctx)
	if err != nil {
		return 0, err
	}
	defer listing.Close()
	p := a.newPlan(listing, c.batch)
	stored, err := readNotes(ctx, &p.source, listing.Keys(), p.now)
	if err != nil {
		return 0, err
	}
	p.Settings = a.given.or(stored.Settings)
	inForce := a.withDefaults(p.Settings)
	room = listing.Room(ctx, inForce.Size)
	a.lacksRoom.Store(room < MinRoom)
	if room < MinRoom {
		return room, ErrNoRoom
	}
	p.room, p.budget = room, room-room/8-c.spare
	p.gaps = slices.Concat(p.gaps, stored.gaps, endingBy(listing.Lost(), p.now))
	p.expire(inForce.Age.Milliseconds())
	if c.spare == 0 { // a merge needs room of its own
		if err := p.mergeSmall(ctx, a.merge, a.newID); err != nil {
			return room, err
		}
	}
	p.trim(admin.GapDropped)
	remove, add := p.difference(listing.Keys())
	if c.onlyRemoves {
		add = nil
	}
	p.gaps = JoinGaps(p.gaps)
	if old, fresh := ofKind(listing.Keys(), Notes), p.pack(); len(old) != 1 || !p.holds(ctx, old[0], fresh) {
		fresh.ID = a.newID()
		remove, add = append(remove, old...), append(add, fresh)
	}
	if err := listing.Change(ctx, remove, add, room); err != nil {
		return room, err
	}
	a.noteContent(p, false)
	return room, nil
}

func (s *source) holds(ctx context.Context, key Key, want Block) bool {
	b, err := s.read(ctx, key)
	return err == nil && slices.Equal(b.Data, want.Data)
}

func (a *Archive) withDefaults(s Settings) Settings {
	return s.or(Settings{a.shelf.DefaultSize(), DefaultAge})
}

func endingBy(gaps []Gap, now int64) []Gap {
	gaps = slices.Clone(gaps)
	for i := range gaps {
		gaps[i].Last = max(min(gaps[i].Last, now), gaps[i].First)
	}
	return gaps
}
