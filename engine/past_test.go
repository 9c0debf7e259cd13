package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/codec"
	"github.com/sluice/sluice/internal/test/must"
)

// lastRecord is a journal that keeps only the size of its newest record.
type lastRecord struct{ size int }

func (j *lastRecord) Wait(context.Context, persist.Position) error { return nil }
func (j *lastRecord) Err() error                                   { return nil }

func (j *lastRecord) Append(record []byte) persist.Position {
	j.size = len(record)
	return 0
}

// countSteps returns how many sets of numbers the kind has had to work through.
func countSteps(t *testing.T, kind Kind) *int {
	spec, steps := kind.spec(), new(int)
	measure := spec.measure
	spec.measure = func(n *Numbers) measures {
		*steps++
		return measure(n)
	}
	t.Cleanup(func() { spec.measure = measure })
	return steps
}

func TestNeitherATakeNorAChangeCostsMoreAfterManyChanges(t *testing.T) {
	key := Attrs{{"k", "x"}}
	for name, change := range map[string]func(*Engine, Limit) error{
		"edit": func(e *Engine, l Limit) error { return e.SetLimits(t.Context(), []Limit{l}) },
		"override": func(e *Engine, l Limit) error {
			return e.Override(t.Context(), Override{Limit: l.Name, Match: key, Numbers: l.Numbers})
		},
		"timed override": func(e *Engine, l Limit) error {
			return e.Override(t.Context(), Override{Limit: l.Name, Match: key, Numbers: l.Numbers, For: Millisecond})
		},
	} {
		for _, kind := range []Kind{Window, Ring, Bucket} {
			t.Run(name+"/"+string(kind), func(t *testing.T) {
				steps, clock, journal := countSteps(t, kind), new(ManualClock), new(lastRecord)
				l := Limit{Name: "p.a", Kind: kind, Per: []string{"k"}, Numbers: Numbers{Cap: 100, Window: Day}}
				e, err := New(Options{Clock: clock, Journal: journal, Limits: []Limit{l}})
				must.Do(t, err)
				take := func() int64 {
					return must.Get(e.Take(t.Context(), Request{Policy: "p", Attrs: key, Cost: 1})).Remaining.N
				}
				take()
				for range 1000 {
					clock.Advance(2 * Millisecond)
					l.Window += Second
					must.Do(t, change(e, l))
				}
				changeBytes := journal.size
				take() // which meets each change once
				*steps = 0
				if left := take(); left != 97 || *steps > 4 || changeBytes > 200 {
					t.Errorf("%d left after %d steps, and a change took %d bytes", left, *steps, changeBytes)
				}
			})
		}
	}
}

func TestAShortWindowLongAgoStillCounts(t *testing.T) {
	clock, l := new(ManualClock), Limit{Name: "p.a", Kind: Ring, Numbers: Numbers{Cap: 100, Window: Day}}
	e, err := New(Options{Clock: clock, Limits: []Limit{l}})
	must.Do(t, err)
	take := func() int64 { return must.Get(e.Take(t.Context(), Request{Policy: "p", Cost: 1})).Remaining.N }
	take()
	clock.Advance(Minute)
	take()
	for i := range 10 * longWalk {
		clock.Advance(Second)
		l.Window = Day + Duration(i)*Second
		if i == 5 {
			l.Window = 30 * Second
		}
		must.Do(t, e.SetLimits(t.Context(), []Limit{l}))
	}
	if left := take(); left != 98 {
		t.Errorf("%d left, want the first entry gone and the second kept", left)
	}
}

// The model's caps are too small for a ring to have several blocks.
func TestALargeRingBehavesLikeAList(t *testing.T) {
	rng, x := rand.New(rand.NewPCG(1, 1)), expiry{length: 3000, rate: 1}
	var r ring
	var want []charge
	var now Time = 1
	mostBlocks := 0
	for step := range 30_000 {
		now += Time(rng.IntN(2))
		r.expire(x, now)
		want = slices.DeleteFunc(want, func(c charge) bool { return now.Sub(c.at) >= x.length })
		refunds := step/5000%2 == 1
		switch roll := rng.IntN(1000); {
		case roll == 0:
			in := codec.NewReader(string(r.encode(nil)))
			r.decode(&in)
		case roll < 5 && r.dropLast(3):
			want = want[:len(want)-3]
		case len(want) > 0 && (roll < 100 || refunds && roll < 900):
			i := rng.IntN(len(want))
			r.giveBack(&want[i])
			want = slices.Delete(want, i, i+1)
		default:
			c := charge{at: now, units: 1 + int64(now/2000%2)*int64(now%3)}
			c.mark = r.add(&c)
			want = append(want, c)
		}
		mostBlocks = max(mostBlocks, r.blocks())
		var used int64
		for _, c := range want {
			used += c.units
		}
		if r.used() != used || r.entries() != len(want) {
			t.Fatalf("step %d: %d entries cost %d, want %d that cost %d", step, r.entries(), r.used(), len(want), used)
		}
		if used == 0 {
			continue
		}
		target, i := rng.Int64N(used), 0
		for used -= want[0].units; used > target; used -= want[i].units {
			i++
		}
		if got := r.fallsTo(target, x); got != want[i].at.Add(x.length) {
			t.Fatalf("step %d: falls to %d at %d, want %d", step, target, got, want[i].at.Add(x.length))
		}
	}
	if mostBlocks < 3 {
		t.Errorf("the ring never had more than %d blocks", mostBlocks)
	}
}
