package fleet

import (
	"bytes"
	"context"
	"errors"
	"time"
)

// A store that has lost its content looks like a new one. Running nodes hold
// the only copy of its rules then, and no policies file may displace that.

// awaitRules gives running nodes the time to refill an empty store.
func (s *Store) awaitRules(ctx context.Context) error {
	left := rulesReachAll
	if s.opts.Clock != nil {
		left = 0 // a test's clock does not run by itself
	}
	for ; len(s.rules) == 0 && left > 0; left -= pollEvery {
		time.Sleep(pollEvery)
		if err := s.follow(ctx, asReader); err != nil {
			return err
		}
	}
	if len(s.rules) > 0 || s.opts.Seed && !s.opts.ReadOnly {
		return nil
	}
	return s.unavailable(errors.New("it holds no limits. If it is new, give it some with sluice serve or sluice apply FILE; if it has lost them, a running node puts them back"))
}

// shouldReplace reports whether this node's rules should replace those found in the
// store: nothing, an earlier state of the same log, or a file that was seeded
// and never edited. Of two such seeds the older wins, so that nodes agree.
func (s *Store) shouldReplace(found log) bool {
	if bytes.HasPrefix(s.rules, found) {
		return true
	}
	if len(s.rules) == 0 || !found.endsWith(markSeed) {
		return false
	}
	return !s.rules.endsWith(markSeed) || bytes.Compare(s.rules.version(), found.version()) < 0
}

func (s *Store) putRulesBack(found log) error {
	if s.opts.ReadOnly {
		return s.unavailable(errors.New("it has lost its limits, and a read-only session does not put them back"))
	}
	newer, err := s.swapRules(toMaintain, found, write{action: doSet, frame: s.rules})
	if err == nil && newer == nil {
		s.log.Error("the store had lost content; the limits, overrides and history are back, but not the usage", "store", s.location)
	}
	return err
}
