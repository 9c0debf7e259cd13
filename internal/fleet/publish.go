package fleet

import (
	"bytes"
	"context"
	"errors"
	"maps"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/node"

	json "github.com/go-json-experiment/json/v1"
)

// Apply publishes an update that was worked out since the last Refresh, and
// returns the number of live keys that it reset.
func (s *Store) Apply(ctx context.Context, u engine.Update) (keysReset int, err error) {
	if s.opts.ReadOnly {
		return 0, errReadOnly
	}
	if s.oldRules.Load() {
		return 0, s.applyToOldRules(u)
	}
	reset, release := u.Reset, u.Release
	u.Reset, u.Release = nil, ""
	if reset != nil {
		l, err := s.replica.Limit(reset.Limit)
		if err == nil {
			err = reset.Validate(l)
		}
		if err != nil {
			return 0, err
		}
	}
	if err := s.checkMoves(ctx, u); err != nil {
		return 0, err
	}
	if err := s.publish(u); err != nil {
		return 0, err
	}
	if release != "" {
		_, err = s.Release(ctx, release)
	}
	if err != nil || reset == nil {
		return 0, err
	}
	return s.reset(ctx, *reset)
}

// publish holds up this node's decisions for its one round trip, so that none
// is made under rules that the store then refuses.
func (s *Store) publish(u engine.Update) error {
	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	if !bytes.Equal(s.basis, s.rules.version()) || s.oldRules.Load() {
		return node.ErrStale
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetPast()
	if _, err := s.replica.Apply(context.Background(), u); err != nil {
		return err
	}
	notes := map[string][]byte{formatNote: []byte(format)}
	if s.cluster && u.Limits != nil {
		placed, _ := place(s.replica.Meters(), readPlacement(s.replica))
		notes[placementNote], _ = json.Marshal(placed) // a map of lists cannot fail
	}
	maps.DeleteFunc(notes, func(key string, value []byte) bool { return bytes.Equal(s.replica.Note(key), value) })
	_, _ = s.replica.Apply(context.Background(), engine.Update{Notes: notes}) // nor can notes

	w := s.rulesWrite(s.replica.RuleChanges())
	if newer, err := s.swapRules(toMaintain, s.rules, w); err != nil || newer != nil {
		if err == nil {
			err = node.ErrStale
		}
		return errors.Join(err, s.learnRules(newerLog{whole: true, log: s.rules}))
	}
	s.rules = w.after(s.rules)
	s.basis = bytes.Clone(s.rules.version())
	s.rulesChanged()
	return nil
}

func (s *Store) rulesWrite(changes []byte) write {
	const slack = 64 << 10
	switch {
	case len(s.rules) == 0:
		return write{action: doSet, frame: s.stamps.appendFrame(nil, s.replica.RulesLog(), s.replica.Now(), markSeed)}
	case s.rules.outgrown(slack):
		return write{action: doSet, frame: s.frame(s.replica.RulesLog())}
	}
	return write{action: doAppend, frame: s.frame(changes)}
}

// shareDebts tells the other nodes of a debt that is larger than they allow for.
// The call that made it is stored, so a failure is left to the next one.
func (s *Store) shareDebts() {
	if s.replica.DebtsLog() == nil {
		return
	}
	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	for s.outage() == nil && !s.oldRules.Load() {
		debts := s.replica.DebtsLog()
		if debts == nil {
			return
		}
		w := write{action: doAppend, frame: s.frame(debts)}
		if _, err := s.swapRules(toMaintain, s.rules, w); err != nil || s.followRules(toRead) != nil {
			return
		}
	}
}
