package fleet

import (
	"context"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// follow reads the store's clock and rules.
func (s *Store) follow(ctx context.Context, as role) error {
	if err := s.followClock(ctx, as); err != nil {
		return err
	}
	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	s.currentLayout()
	asked := time.Now()
	if err := s.followRules(toRead); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rulesReadAt = asked
	return nil
}

// poll keeps the node in step. While it fails, calls fail at once: the node
// could not know of an edit, and after a failover the settings may differ.
func (s *Store) poll() {
	failing := s.outage() != nil
	var err error
	if failing {
		err = s.checkMasters(s.open)
	}
	if err == nil {
		err = s.follow(s.open, s.role())
	}
	if err != nil {
		s.noteOutage(err)
	} else if failing {
		s.outageErr.Store(nil)
		s.log.Info("the store works again")
	}
	s.inbox.signal() // for calls that wait for the rules, and charges to take back
}

// recheck runs apart from poll, so that a server that hangs does not hold up edits.
func (s *Store) recheck() {
	if s.outage() != nil {
		return
	}
	if err := s.checkMasters(s.open); err != nil {
		s.noteOutage(err)
		return
	}
	problem := s.chargeProblem()
	if problem != nil && !s.chargesFail {
		s.log.Error("the store takes no charges", "error", problem)
	} else if problem == nil && s.chargesFail {
		s.log.Info("the store takes charges again")
	}
	s.chargesFail = problem != nil

	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetPast()
}

// outage returns why the store does not answer, or nil while it does.
func (s *Store) outage() error {
	if err := s.outageErr.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Store) noteOutage(err error) {
	if s.open.Err() != nil {
		return
	}
	earlier := s.outageErr.Swap(&err)
	if earlier == nil {
		s.log.Error("the store is failing", "error", err)
	}
}

// Health describes the store. Its sync time is that of a round trip.
func (s *Store) Health() admin.StoreHealth {
	h := admin.StoreHealth{Location: s.location, SyncEvery: engine.Duration(s.opts.Sync)}
	for _, m := range *s.checked.Load() {
		h.Bytes += m.number("used_memory")
	}
	h.SyncP99Micros = s.roundTimes.P99().Microseconds()
	if err := s.outage(); err != nil {
		h.Error = err.Error()
	} else if problem := s.chargeProblem(); problem != nil {
		h.Error = problem.Error()
		h.Partial = true
	}
	return h
}
