package proof

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/test/model"
	"github.com/sluice/sluice/internal/test/must"
)

// simulation is a database on a machine whose clocks move only when told to.
type simulation struct {
	t         *testing.T
	path      string
	db        *db.DB
	monotonic engine.ManualClock
	// wallOffset is how far the wall clock has been set.
	wallOffset atomic.Int64
	wallJumps  bool
}

func newSimulation(t *testing.T) *simulation {
	s := &simulation{t: t, path: filepath.Join(t.TempDir(), "sluice.db")}
	s.start()
	t.Cleanup(func() { s.db.Close() })
	return s
}

type offsetClock struct {
	engine.Clock
	offset engine.Duration
}

func (c offsetClock) Now() engine.Time { return c.Clock.Now().Add(c.offset) }

func (s *simulation) options() db.Options {
	return db.Options{
		Wall: func() time.Time { return time.Unix(1_800_000_000, int64(s.monotonic.Now())+s.wallOffset.Load()) },
		Clock: func(start engine.Time) engine.Clock {
			return offsetClock{&s.monotonic, start.Sub(s.monotonic.Now())}
		},
	}
}

func (s *simulation) start() {
	opened, err := db.Open(s.path, s.options())
	must.Do(s.t, err)
	s.db = opened
}

func (s *simulation) restart(meanwhile func()) {
	must.Do(s.t, s.db.Close())
	meanwhile()
	s.start()
}

// write commits that many bytes of journal, which change no answer.
func (s *simulation) write(size int) {
	for _, note := range [][]byte{make([]byte, size), nil} {
		_, err := s.db.Engine().Apply(ctx, engine.Update{Notes: map[string][]byte{"ballast": note}})
		must.Do(s.t, err)
	}
}

func (s *simulation) disturb(random *rand.Rand) string {
	jump := []time.Duration{2 * time.Second, time.Hour, 400 * 24 * time.Hour}[random.IntN(3)]
	n := random.IntN(100)
	if n >= 5 && n <= 7 && !s.wallJumps {
		return ""
	}
	switch n {
	case 0:
		s.restart(func() {})
		return "restart"
	case 1, 2:
		asItWas, err := os.ReadFile(s.path)
		must.Do(s.t, err)
		s.restart(func() { must.Do(s.t, os.WriteFile(s.path, asItWas, 0o600)) })
		return "crash"
	case 3:
		s.restart(func() {
			_, _, err := db.Compact(s.path, s.options())
			must.Do(s.t, err)
		})
		return "compact"
	case 4:
		var backup bytes.Buffer
		must.Do(s.t, s.db.Backup(ctx, &backup))
		s.restart(func() {
			must.Do(s.t, os.Remove(s.path))
			_, err := db.RestoreFrom(s.path, &backup, s.options())
			must.Do(s.t, err)
		})
		return "backup and restore"
	case 5:
		// The new run goes on from the last commit, so the model's time must be that.
		s.write(1)
		s.restart(func() { s.wallOffset.Add(-int64(jump)) })
		return "wall clock set back " + jump.String() + " between runs"
	case 6, 7:
		jump *= time.Duration(1 - 2*random.IntN(2))
		s.wallOffset.Add(int64(jump))
		if random.IntN(2) == 0 {
			s.write(1)
		} else {
			s.restart(func() {})
		}
		return "wall clock jumped " + jump.String() + " while running"
	case 8, 9, 10, 11, 12:
		for part := range persist.Parts {
			s.db.Engine().Host().Sweep(part)
		}
		return "sweep"
	case 13, 14, 15, 16:
		s.write(random.IntN(400_000))
		return "snapshots"
	}
	return ""
}

func TestRestartsSweepsAndClockJumpsAgreeWithTheModel(t *testing.T) {
	for seed := range uint64(scale(10, 1000)) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			s, random := newSimulation(t), rand.New(rand.NewPCG(seed, 2))
			s.wallJumps = seed%4 != 1
			must.Do(t, model.Run(seed, 300, model.Subject{
				Engine:  func() model.Engine { return s.db.Engine() },
				Disturb: s.disturb, WallJumps: s.wallJumps,
				Advance: func(d engine.Duration) {
					if random.IntN(8) == 0 {
						s.restart(func() { s.monotonic.Advance(d) })
					} else {
						s.monotonic.Advance(d)
					}
				},
			}))
		})
	}
}

// Each round begins as the key has just run out, so callers and sweeps race for it.
func TestAKeyThatIsUsedWhileItIsSweptKeepsItsCount(t *testing.T) {
	for _, kind := range engine.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			s := newSimulation(t)
			must.Do(t, s.db.Engine().SetLimits(ctx, []engine.Limit{oneASecond("p.only", kind)}))
			for round := range scale(60, 5000) {
				var admitted, finished atomic.Int64
				var racers sync.WaitGroup
				e := s.db.Engine()
				racers.Go(func() {
					for part := 0; finished.Load() < 3; part++ {
						e.Host().Sweep(part % persist.Parts)
					}
				})
				for range 3 {
					racers.Go(func() {
						defer finished.Add(1)
						for k := range 8 {
							if d, err := e.Take(ctx, request("p", strconv.Itoa(k))); err != nil {
								t.Error(err)
							} else if d.Allowed {
								admitted.Add(1)
							}
						}
					})
				}
				racers.Wait()
				if admitted.Load() != 8 {
					t.Fatalf("round %d: %d were admitted on 8 keys with room for one each", round, admitted.Load())
				}
				if round%20 == 19 {
					s.restart(func() {})
					if page, err := s.db.Engine().Keys(ctx, engine.KeyQuery{Limit: "p.only"}); page.Total != 8 {
						t.Fatalf("round %d: %d of 8 keys were stored: %v", round, page.Total, err)
					}
				}
				s.monotonic.Advance(engine.Second)
			}
		})
	}
}

func oneASecond(name string, kind engine.Kind) engine.Limit {
	l := engine.Limit{Name: name, Kind: kind, Per: []string{"key"}, Numbers: engine.Numbers{Cap: 1, Window: engine.Second}}
	switch kind {
	case "cooldown":
		l.Cap = 0
	case "quota":
		l.Window = 0
		l.Period = "second"
	case "slots":
		l.Window = 0
		l.Lease = engine.Second
	}
	return l
}
