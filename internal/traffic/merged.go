package traffic

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// hashSeed is secret, so no caller can make two texts collide.
var hashSeed = rand.Uint64()

// hashOf stands for an id or a key in the sets that have one for each call.
func hashOf(text string) uint64 { return xxh3.HashStringSeed(text, hashSeed) }

// likenessOf is a hash of what denials must share to merge: the minute, the request but for its
// costs and id, the outcome, all the numbers in force, and whether any room was left. It is never zero.
func likenessOf(shape xxh3.Uint128, grounds uint64, r *row) uint64 {
	hash := shape.Lo + grounds + uint64(r.at/archive.Minute)
	if r.hadRoom() {
		hash += shape.Hi
	}
	return hash<<1 | 1
}

// hadRoom tells a denial of a cost that was too large from one of a key that was full.
func (r *row) hadRoom() bool { return r.remaining.N > 0 }

func (g grounds) hash() uint64 { return xxh3.HashStringSeed(g.revisions, hashOf(g.terms)) }

func (r *row) likeness() uint64 {
	return likenessOf(xxh3.HashString128Seed(r.shape, hashSeed), grounds{r.evidence.Terms, r.revisions}.hash(), r)
}

// absorb merges a like denial that is no older.
func (r *row) absorb(later *row) {
	r.repeats += 1 + later.repeats
	r.last = max(r.last, later.last)
}

func byTime(a, b row) int { return cmp.Compare(a.at, b.at) }

// mergeLike takes denials in the order of their times, and works in place.
func mergeLike(rows []row) []row {
	places := map[uint64]int{}
	merged := rows[:0]
	for i := range rows {
		r := &rows[i]
		likeness := r.likeness()
		if place, known := places[likeness]; known {
			merged[place].absorb(r)
		} else {
			places[likeness] = len(merged)
			merged = append(merged, *r)
		}
	}
	return merged
}

// mergeBlocks is the record's [archive.Merge].
func mergeBlocks(blocks []archive.Block) (merged []archive.Block, err error) {
	if len(blocks) == 0 {
		return nil, nil
	}
	kind := blocks[0].Kind
	if stepOf(kind) > 0 {
		return mergeTotals(kind, blocks)
	}
	var rows []row
	for _, b := range blocks {
		rows, err = readRows(rows, b, 0, math.MaxInt64, func(string) bool { return true })
		if err != nil {
			return nil, err
		}
	}
	if !slices.IsSortedFunc(rows, byTime) {
		slices.SortStableFunc(rows, byTime)
	}
	if kind != archive.Calls {
		rows = mergeLike(rows)
	}
	w := rowWriter{kind: kind, isThorough: true}
	forms := map[string]*storedForm{}
	for i := range rows {
		form, values := splitShape(rows[i].shape)
		if forms[form] == nil {
			forms[form] = newStoredForm(form)
		}
		var shape hashedShape
		shape.set(forms[form], values)
		w.add(&shape, &rows[i])
		if w.isFull(archive.MaxRaw) {
			merged = w.seal(merged)
		}
	}
	return w.seal(merged), nil
}

const (
	// A key's first denialsPerKey unlike denials of a minute are the last to give way.
	denialsPerKey = 4
	// maxRationedKeys bounds the memory for that. Beyond it all keys start anew.
	maxRationedKeys = 1 << 17
)

// rations tells a key's first denials of a minute from the surplus that it
// makes by varying its other attributes, or the cost that a message names.
type rations struct {
	minute int64
	byKey  map[uint64][denialsPerKey]uint32
}

// isSurplus takes hashes of the key, and of the denial's shape and terms.
func (s *rations) isSurplus(at int64, key uint64, variant uint32) bool {
	if minute := at / archive.Minute; minute != s.minute || len(s.byKey) >= maxRationedKeys || s.byKey == nil {
		s.minute, s.byKey = minute, map[uint64][denialsPerKey]uint32{}
	}
	variant |= 1 // zero is a free place
	variants := s.byKey[key]
	for i, known := range variants {
		if known == 0 {
			variants[i] = variant
			s.byKey[key] = variants
		}
		if variants[i] == variant {
			return false
		}
	}
	return true
}

// keyHash takes a limit that is nil if it has come and gone within a moment.
func keyHash(name string, l *engine.Limit, attrs engine.Attrs) uint64 {
	hash := xxh3.HashString(name)
	if l == nil {
		return hash
	}
	if len(l.Prefix) > 0 {
		attrs = l.ByNetwork(attrs)
	}
	for _, per := range l.Per {
		hash = xxh3.HashStringSeed(attrs.Get(per), hash)
	}
	return hash
}
