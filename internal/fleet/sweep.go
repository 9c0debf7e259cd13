package fleet

import (
	"context"
	"strconv"
	"time"
)

// No key has a time to live. The server would count it by its wall clock, and
// from the rules of the moment when it was set, so a clock that is set forward
// or a window that is lengthened would forgive callers. Nodes delete the keys
// that have run out instead. While none runs, nothing is added either.
//
// They share one scan of each master, whose cursor is in the store. A node takes
// a page every second, and goes on for as long as that finds enough to delete.
const (
	sweepEvery = time.Second
	// A sweep goes on while one key in this many has run out.
	worthSweeping = 10
	// Pages grow up to this size while most keys have, so that sweeps keep up with a busy store.
	largestPage = 16 * pageSize
	// exitSweepTakes is how long a command spends on a sweep before it exits.
	exitSweepTakes = 100 * time.Millisecond
)

// sweep leaves whatever fails to the next one.
func (s *Store) sweep(ctx context.Context) {
	s.sweepWhile(ctx, 0, func() bool { return !s.closing.Load() })
}

// sweepBeforeExit bounds a store that only commands use.
func (s *Store) sweepBeforeExit() {
	if s.opts.Stays {
		return
	}
	deadline := time.Now().Add(exitSweepTakes)
	s.sweepWhile(s.open, sweepEvery, func() bool { return time.Now().Before(deadline) })
}

// sweepWhile passes over a master that has been swept within the pause.
func (s *Store) sweepWhile(ctx context.Context, pause time.Duration, goOn func() bool) {
	if s.opts.ReadOnly || s.oldRules.Load() || s.outage() != nil {
		return
	}
	inParallel(*s.checked.Load(), func(m *master) {
		if s.refusal(m) != nil {
			return
		}
		scan := sharedScan{Store: s, master: m, key: s.keyAbout(m, "sweep")}
		var err error
		scan.record, err = getValue(ctx, s.client(), scan.key)
		if err == nil && (pause == 0 || scan.idleFor() >= pause) {
			scan.sweep(ctx, goOn)
		}
	})
}

// sharedScan is a node's part in the scan of one master.
type sharedScan struct {
	*Store
	master *master
	// The record under key holds the cursor.
	key    string
	record log
}

func (s *sharedScan) idleFor() time.Duration {
	return time.Duration(s.replica.Now().Sub(s.record.writtenAt())).Abs()
}

func (s *sharedScan) cursor() uint64 {
	cursor, _ := strconv.ParseUint(string(s.record.lastPayload()), 10, 64) // no record is a new scan
	return cursor
}

func (s *sharedScan) sweep(ctx context.Context, goOn func() bool) {
	for size := int64(pageSize); ; {
		page, err := s.scanPage(ctx, s.master, "*", s.cursor(), size)
		if err != nil {
			return
		}
		mine, err := s.advance(page.Cursor)
		if err != nil {
			return
		}
		if mine {
			deleted := s.deleteExpired(ctx, s.master, page.Elements)
			if deleted == 0 || deleted*worthSweeping < len(page.Elements) {
				return
			}
			if deleted*2 > len(page.Elements) {
				size = min(2*size, largestPage)
			}
		}
		if !goOn() {
			return
		}
	}
}

// advance reports whether this node was the one to move the cursor on.
func (s *sharedScan) advance(cursor uint64) (mine bool, err error) {
	if cursor == s.cursor() { // a store that fits on one page
		return true, nil
	}
	w := write{action: doSet, frame: s.frame(strconv.AppendUint(nil, cursor, 10))}
	move := swapOne(s.key, s.record, w)
	s.send(move)
	s.record = w.frame
	if move.outcome == outdated {
		s.record = move.newer[0].log // which is whole, since a record is never appended to
	}
	return move.outcome == stored, move.err
}
