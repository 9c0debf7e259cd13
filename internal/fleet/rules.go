package fleet

import (
	"bytes"
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
)

var errReadOnly = engine.Errorf(engine.ErrForbidden, "cannot change anything: this session is read-only")

func (c *conn) rulesKey() string { return c.prefix + "{rules}" }

// swapRules is for the holder of rulesMu.
func (s *Store) swapRules(p purpose, known log, w write) ([]newerLog, error) {
	one := swapOne(s.rulesKey(), known, w)
	one.purpose = p
	s.send(one)
	return one.newer, s.unavailable(one.err)
}

// Refresh brings the rules up to date, as the basis of the next Apply. They
// are confirmed too, since a repeated edit may find nothing left to change.
func (s *Store) Refresh(context.Context) error {
	// Changes wait for each other, so each must not wait for a silent store too.
	if err := s.outage(); err != nil {
		return err
	}
	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	s.currentLayout()
	p := toMaintain
	if s.opts.ReadOnly {
		p = toRead
	}
	err := s.followRules(p)
	s.basis = bytes.Clone(s.rules.version())
	return err
}

// followRules is for the holder of rulesMu.
func (s *Store) followRules(p purpose) error {
	for {
		newer, err := s.swapRules(p, s.rules, write{})
		if err != nil || newer == nil {
			return err
		}
		found := newer[0]
		if !found.whole || !s.shouldReplace(found.log) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.learnRules(found)
		}
		if err := s.putRulesBack(found.log); err != nil {
			return err
		}
	}
}

// learnRules is for the holder of both locks.
func (s *Store) learnRules(n newerLog) error {
	if !n.whole && s.oldRules.Load() { // which are only converted whole
		n = newerLog{whole: true, log: slices.Concat(s.rules, n.log)}
	}
	payloads, written, err := n.log.frames()
	if err != nil {
		return s.unreadableRules()
	}
	if err := s.loadRules(payloads, n.whole); err != nil {
		return err
	}
	s.saw(written)
	if n.whole {
		s.rules = n.log
	} else {
		s.rules = append(s.rules, n.log...)
	}
	s.rulesChanged()
	return nil
}

func (s *Store) unreadableRules() error {
	return engine.Errorf(engine.ErrUnavailable, "store %s: the key %q is damaged or was written by a newer sluice; upgrade, or choose another ?prefix=", s.location, s.rulesKey())
}

func (s *Store) rulesChanged() {
	s.layout = newLayout(s.conn, s.replica)
	s.generation++
}

// endTrials is for the holder of mu, between rounds.
func (s *Store) endTrials() {
	if s.replica.EndTrials() {
		s.rulesChanged()
	}
}

// forgetPast lets keys be swept sooner once a limit has been shorter for long
// enough. It is for the holder of both locks.
func (s *Store) forgetPast() {
	if s.replica.ForgetPast() {
		s.rulesChanged()
	}
}

func (s *Store) currentLayout() *layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endTrials()
	return s.layout
}
