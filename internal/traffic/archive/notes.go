package archive

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/codec"
)

// Settings bound a record. One that is given is stored, so that a later process
// without it does not cut the record down to the default.
type Settings struct {
	// Size is in bytes, and Age is for calls and denials.
	Size int64
	Age  time.Duration
}

// The default and the bounds of [Settings].
const (
	DefaultAge = 7 * 24 * time.Hour
	MinSize    = 1 << 20
	MaxSize    = 4 << 30
)

func (s Settings) or(other Settings) Settings {
	return Settings{cmp.Or(s.Size, other.Size), cmp.Or(s.Age, other.Age)}
}

// Gap is a stretch, First and Last included, that one kind of block lacks.
type Gap struct {
	Kind        Kind
	First, Last int64
	Cause       admin.GapCause
}

// GapOf is the gap that a block leaves.
func GapOf(key Key, cause admin.GapCause) Gap { return Gap{key.Kind, key.First, key.Last, cause} }

// GaveWay reports whether the gap comes from the record's size or age.
func (g Gap) GaveWay() bool { return g.Cause == admin.GapDropped || g.Cause == admin.GapExpired }

// maxGaps bounds the notes. Beyond it, the gaps of a kind and cause that are nearest become one.
const maxGaps = 500

// JoinGaps sorts gaps, and joins like ones that touch. Blocks give way oldest
// first, so all the gaps that this leaves in a kind are one.
func JoinGaps(gaps []Gap) []Gap {
	slices.SortFunc(gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.First, b.First))
	})
	for near := 2 * Second; ; near *= 2 {
		var joined []Gap
		for _, g := range gaps {
			if n := len(joined); n > 0 && joined[n-1].reaches(g, near) {
				joined[n-1].Last = max(joined[n-1].Last, g.Last)
			} else {
				joined = append(joined, g)
			}
		}
		if len(joined) <= maxGaps {
			return joined
		}
	}
}

func (g Gap) reaches(later Gap, near int64) bool {
	return g.Kind == later.Kind && g.Cause == later.Cause && (g.GaveWay() || later.First-g.Last <= near)
}

// notes are what an archive knows about itself.
type notes struct {
	Settings
	gaps []Gap
}

func (n notes) pack() Block {
	buf := codec.Int(codec.Int(nil, 1, n.Size), 2, n.Age)
	for _, g := range n.gaps {
		var start int
		buf, start = codec.Begin(buf, 3)
		buf = codec.Int(codec.Int(codec.Int(buf, 1, g.Kind), 2, g.First), 3, g.Last)
		buf = codec.End(codec.String(buf, 4, g.Cause), start)
	}
	return Pack(Key{Kind: Notes}, [][]byte{buf})
}

// readNotes joins all that there are: two nodes may each have written the first.
func readNotes(ctx context.Context, from *source, keys []Key, now int64) (n notes, err error) {
	for _, key := range ofKind(keys, Notes) {
		b, err := from.read(ctx, key)
		var text string
		if err == nil {
			text, err = b.Column(0)
		}
		if errors.Is(err, ErrDamaged) {
			n.gaps = append(n.gaps, Gap{Any, 0, now, admin.GapDamaged})
		} else if err != nil {
			return n, err
		}
		r := codec.NewReader(text)
		n.Settings = Settings{r.Int(1), time.Duration(r.Int(2))}.or(n.Settings)
		for range r.Each(3) {
			n.gaps = append(n.gaps, Gap{Kind(r.Int(1)), r.Int(2), r.Int(3), admin.GapCause(r.Copy(4))})
		}
	}
	return n, nil
}

// ofKind returns the part of some sorted keys that is of one kind.
func ofKind(keys []Key, kind Kind) []Key {
	find := func(kind Kind) int {
		i, _ := slices.BinarySearchFunc(keys, kind, func(k Key, kind Kind) int { return cmp.Compare(k.Kind, kind) })
		return i
	}
	return slices.Clip(keys[find(kind):find(kind+1)])
}
