package fleet

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/engine"
)

// A server has only a wall clock, so it takes a node's monotonic one to notice
// that it has been set. Nodes leave their own time in the store. From that, one
// that has just started or was suspended can tell whether another knows better.

var (
	//go:embed time.lua
	timeSource string
	timeScript = valkey.NewLuaScript(timeSource)
)

// role says whether a node notes its time in the store, and whether it will keep that note fresh.
type role string

const (
	asReader  role = "reader"
	asCommand role = "command"
	asRunning role = "running"
	asExiting role = "exiting"
)

const (
	// noteOverdueAfter is the age at which a running node would have renewed its note.
	noteOverdueAfter = 2 * engine.Second
	// driftAllowed is how far two nodes that both keep time may differ.
	driftAllowed = 100 * engine.Millisecond
)

func (s *Store) role() role {
	switch {
	case s.opts.ReadOnly || s.unsafeSetting() != nil:
		return asReader
	case s.opts.Stays:
		return asRunning
	}
	return asCommand
}

// followClock brings this node's time in line with the store's, or the store's with this node's.
func (s *Store) followClock(ctx context.Context, as role) error {
	r, err := s.readClock(ctx, as, false)
	if err != nil {
		return err
	}
	latest := s.clock.latest()
	if latest == 0 || r.noted.Sub(latest) > driftAllowed {
		return s.learnTime(ctx, r)
	}
	jump := r.now.Sub(latest)
	if jump > jumpSize && as != asReader {
		s.log.Warn("the store's clock was set forward, which counts for nothing", "by", jump.String(), "store", s.location)
		r, err = s.readClock(ctx, as, true)
		if err != nil {
			return err
		}
	}
	if r.now.Sub(s.clock.latest()) > jumpSize {
		s.clock.keepOwn(r)
	} else {
		s.clock.adopt(r)
	}
	return nil
}

// learnTime is for a node that has just started, or whose own clock has stood still.
// If a running node's note is overdue, that node has died or the store's clock
// has just been set forward. It gets the time to put that right.
func (s *Store) learnTime(ctx context.Context, r reading) (err error) {
	for left := rulesReachAll; r.notedByRunning && r.now.Sub(r.noted) > noteOverdueAfter && left > 0; left -= pollEvery {
		time.Sleep(pollEvery)
		r, err = s.readClock(ctx, asReader, false)
		if err != nil {
			return err
		}
	}
	s.clock.adopt(r)
	return nil
}

// noteExit spares the next command from waiting for this node. Failing that, it waits once.
func (s *Store) noteExit() {
	as := s.role()
	if as == asRunning {
		as = asExiting
	}
	if s.outage() == nil && (as == asExiting || s.clock.hasJumped()) {
		_, _ = s.readClock(context.Background(), as, false)
	}
}

func (s *Store) readClock(ctx context.Context, as role, setForward bool) (reading, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	askedAt := time.Now()
	keys := []string{s.rulesKey() + ":skew", s.rulesKey() + ":clock"}
	args := []string{strconv.FormatInt(int64(s.clock.Now())/1000, 10), string(as), strconv.FormatBool(setForward)}
	micros, err := timeScript.Exec(ctx, s.client(), keys, args).AsIntSlice()
	if err == nil && len(micros) != 4 {
		err = errMalformed
	}
	if err != nil {
		return reading{}, s.unavailable(err)
	}
	return reading{engine.Time(micros[0] * 1000), engine.Duration(micros[1] * 1000), engine.Time(micros[2] * 1000), micros[3] == 1, askedAt}, nil
}

func (s *Store) saw(t engine.Time) {
	if s.opts.Clock == nil {
		s.clock.saw(t)
	}
}
