package engine_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/test/model"
	"github.com/sluice/sluice/internal/test/testenv"
)

// tape is a journal in memory, with the snapshots taken so far.
type tape struct {
	mu        sync.Mutex
	data      []byte
	snapshots []persist.Snapshot
}

func newTape() *tape { return &tape{snapshots: make([]persist.Snapshot, persist.Parts)} }

func (j *tape) Append(record []byte) persist.Position {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.data = append(j.data, record...)
	return persist.Position(len(j.data))
}

func (j *tape) Wait(context.Context, persist.Position) error { return nil }
func (j *tape) Err() error                                   { return nil }

func (j *tape) open(t testing.TB, clock engine.Clock) *engine.Engine {
	e, err := engine.New(engine.Options{Clock: clock, Journal: j, Seed: 1})
	if err == nil {
		err = e.Host().Restore(j.snapshots, []persist.Segment{{Data: j.data}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestAgreesWithTheModel(t *testing.T) {
	seeds := uint64(150)
	if testenv.Long() {
		seeds = 10_000
	}
	// These two forget a limit's past while use from then is still stored.
	chosen := []uint64{304, 3412}
	for seed := range seeds {
		chosen = append(chosen, seed)
	}
	for _, seed := range chosen {
		clock, journal := new(engine.ManualClock), newTape()
		e := journal.open(t, clock)
		err := model.Run(seed, 300, model.Subject{
			Engine:  func() model.Engine { return e },
			Advance: clock.Advance,
			Disturb: func(rng *rand.Rand) string {
				switch rng.IntN(60) {
				case 0:
					for part := range persist.Parts {
						e.Host().Sweep(part)
					}
					return "sweep"
				case 1:
					for part := range persist.Parts {
						if rng.IntN(2) == 0 {
							journal.snapshots[part] = e.Host().Snapshot(part, nil)
						}
					}
					return "snapshot half of the parts"
				case 2:
					e = journal.open(t, clock)
					return "restart"
				}
				return ""
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		clock.Advance(engine.Day)
		sweep(e)
		if used, _ := e.Host().Memory(); used != 0 {
			t.Fatalf("seed %d: %d bytes are counted when nothing is left", seed, used)
		}
	}
}
