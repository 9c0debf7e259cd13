package fleet

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/engine/persist"
)

// A survey scans the names of all keys to count them. It reads into the cache
// only the keys that someone needs: those of limits that are on screen, of
// slots limits, whose leases are counted, and of limits that have few.
//
// A store with up to smallSurvey keys, within smallPages of the scan, is
// surveyed for every question. A larger one is surveyed in the background,
// using a twentieth of the time.
const (
	smallSurvey = 500
	smallPages  = 20
	surveyShare = 20
	// onScreen is how long after a live view has asked its keys are still read.
	onScreen = time.Minute
)

var errLarge = errors.New("the store is too large to survey for every question")

// survey is the outcome of one. It does not change.
type survey struct {
	at   time.Time
	took time.Duration
	ids  int64
	// round is the first in which it read keys.
	round int
	// keys counts each meter's keys, and unread marks the meters that were not read whole.
	keys   map[int64]int64
	unread map[int64]bool
}

type surveys struct {
	mu             sync.Mutex
	last           survey
	large, running bool
	// viewed is when a live view last asked about each meter.
	viewed map[int64]time.Time
}

func (v *surveys) latest() survey {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.last
}

// view notes that a meter is on screen. If it was not, a survey is due.
func (v *surveys) view(m *meter) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.viewed == nil {
		v.viewed = map[int64]time.Time{}
	}
	for _, id := range m.withCompanions {
		v.viewed[id] = time.Now()
		if v.last.unread[id] {
			v.last.took = 0
		}
	}
}

// readWhole returns the meters that a survey reads however many keys they have.
func (v *surveys) readWhole(l *layout) map[int64]bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	whole := map[int64]bool{}
	for id, m := range l.meters {
		whole[id] = m.Limit.Kind.Leases() || time.Since(v.viewed[id]) < onScreen
	}
	return whole
}

// surveyLately brings the counts and the cache near enough to the store for a live view.
func (s *Store) surveyLately(ctx context.Context) error {
	v := &s.surveys
	v.mu.Lock()
	large := v.large
	v.mu.Unlock()
	if !large {
		if err := s.survey(ctx, s.opts.Stays); !errors.Is(err, errLarge) {
			return err
		}
	}
	s.mu.Lock() // no survey may start once Close waits for them
	defer s.mu.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.large = true
	if v.running || time.Since(v.last.at) < surveyShare*v.last.took || s.closing.Load() {
		return nil
	}
	v.running = true
	s.surveyors.Go(func() {
		_ = s.survey(s.open, false) // the next one makes up for a failure
		v.mu.Lock()
		defer v.mu.Unlock()
		v.running = false
	})
	return nil
}

func (s *Store) survey(ctx context.Context, onlyIfSmall bool) error {
	started := time.Now()
	l := s.currentLayout()
	whole := s.surveys.readWhole(l)
	result := survey{round: s.comingRound(), keys: map[int64]int64{}, unread: map[int64]bool{}}
	var keys, pages int
	large := func() bool { return keys > smallSurvey || pages > smallPages }
	err := s.scan(ctx, "*", func(names []string) error {
		keys += len(names)
		pages++
		if onlyIfSmall && large() {
			return errLarge
		}
		var cells []persist.Cell
		for _, name := range names {
			if strings.HasPrefix(name, s.prefix+"id:") {
				result.ids++
			} else if cell, ok := l.usageCell(name); ok {
				result.keys[cell.Meter]++
				if whole[cell.Meter] || result.keys[cell.Meter] <= smallSurvey {
					cells = append(cells, cell)
				} else {
					result.unread[cell.Meter] = true
				}
			}
		}
		return s.read(ctx, cells)
	})
	if err == nil {
		err = s.rereadMissed(ctx, result.round, func(c persist.Cell) bool { return !result.unread[c.Meter] })
	}
	if err != nil {
		return err
	}
	result.at = time.Now()
	result.took = time.Since(started)
	s.surveys.mu.Lock()
	defer s.surveys.mu.Unlock()
	s.surveys.last = result
	s.surveys.large = large()
	return nil
}

// rereadMissed reads the cached keys that a scan since a round should have
// read and did not, which are probably gone.
func (s *Store) rereadMissed(ctx context.Context, round int, scanned func(persist.Cell) bool) error {
	var cells []persist.Cell
	s.mu.Lock()
	for id, c := range s.cells {
		if id.Meter > 0 && len(c.log) > 0 && c.usedIn < round && scanned(id) {
			cells = append(cells, id)
		}
	}
	s.mu.Unlock()
	return s.read(ctx, cells)
}
