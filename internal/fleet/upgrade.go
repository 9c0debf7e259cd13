package fleet

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/format1"
	"github.com/sluice/sluice/internal/node"
)

// What is in format 1 is converted as it is read, so a key may hold frames of
// both formats, and none has to be rewritten. A node of format 1 writes only to
// a key that it has read whole, which it cannot once this one has written there.
//
// Only the rules are upgraded, before the first change, in two swaps that can
// each be the last. The first adds a note, in format 1, that stops such nodes.
// The second rewrites the rules. Were it the only one, those nodes would drop
// their overrides on reading it, and decide without them for a moment.

const (
	formatNote = "fleet/format"
	format     = "2"
	oldFormat  = "1"
)

// loadRules is for the holder of both locks.
func (s *Store) loadRules(payloads [][]byte, whole bool) (err error) {
	old := len(payloads) > 0 && format1.IsOld(payloads[0])
	if old {
		payloads, err = format1.Rules(payloads)
	}
	if err == nil {
		err = s.replica.LoadRules(payloads, whole)
	}
	stored := string(s.replica.Note(formatNote))
	known := stored == format || old && stored == oldFormat
	if err != nil || !known && len(payloads) > 0 {
		return s.unreadableRules()
	}
	if whole {
		s.oldRules.Store(old)
	}
	return nil
}

// upgrade must come before any change to the store.
func (s *Store) upgrade() error {
	if !s.oldRules.Load() {
		return nil
	}
	s.upgrading.Lock()
	defer s.upgrading.Unlock()
	for s.oldRules.Load() {
		// Calls wait for each other here, so each must not wait for a silent store too.
		if err := s.outage(); err != nil {
			return err
		}
		if err := s.upgradeStep(); err != nil {
			return err
		}
	}
	return nil
}

// upgradeStep makes the swap that is due, unless another node is quicker.
func (s *Store) upgradeStep() error {
	if s.opts.ReadOnly {
		return errReadOnly
	}
	stopped := s.oldNodesAreTold()
	if stopped && s.opts.Clock == nil { // a test's clock does not run by itself
		time.Sleep(rulesReachAll)
	}
	if stopped {
		if err := cmp.Or(s.scan(s.open, "*", s.persist), s.confirmEarlierWrites()); err != nil {
			return err
		}
	}
	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	if !s.oldRules.Load() || stopped != s.oldNodesAreTold() {
		return nil
	}
	w := write{action: doAppend, frame: s.frame(format1.Note(formatNote, format))}
	if stopped {
		var err error
		w, err = s.convertedRules()
		if err != nil {
			return err
		}
	}
	newer, err := s.swapRules(toMaintain, s.rules, w)
	if err != nil {
		return err
	}
	if stopped && newer == nil {
		s.log.Info("the store is upgraded to format "+format+", which sluice 0.1.0 cannot use", "store", s.location)
	}
	return s.followRules(toRead)
}

// persist takes away the time to live that format 1 gave each key.
func (s *Store) persist(names []string) error {
	replies := askEach(s.open, s.client(), names, func(b valkey.Builder, name string) valkey.Completed { return b.Persist().Key(name).Build() })
	for _, reply := range replies {
		if err := reply.Error(); err != nil {
			return s.unavailable(err)
		}
	}
	return nil
}

func (s *Store) oldNodesAreTold() bool {
	return bytes.Equal(s.replica.Note(formatNote), []byte(format))
}

// convertedRules is for the holder of rulesMu.
func (s *Store) convertedRules() (write, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// This drops what applyToOldRules has kept in memory.
	err := s.learnRules(newerLog{whole: true, log: s.rules})
	return write{action: doSet, frame: s.frame(s.replica.RulesLog())}, err
}

// applyToOldRules upgrades the store for an update, which is then stale. Notes
// alone stay in memory: a node that only looks writes those when a trial ends.
func (s *Store) applyToOldRules(u engine.Update) error {
	if u.Limits != nil || u.Overrides != nil || u.Reset != nil || u.Release != "" {
		return cmp.Or[error](s.upgrade(), node.ErrStale)
	}
	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	if !s.oldRules.Load() || !bytes.Equal(s.basis, s.rules.version()) {
		return node.ErrStale
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.replica.Apply(context.Background(), u)
	s.replica.RuleChanges()
	return err
}
