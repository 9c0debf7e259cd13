package fleet

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/node"

	json "github.com/go-json-experiment/json/v1"
)

var errReadOnly = engine.Errorf(engine.ErrForbidden, "cannot change anything: this session is read-only")

func (c *conn) rulesKey() string { return c.prefix + "{rules}" }

// swapRules is for the holder of rulesMu.
func (s *Store) swapRules(p purpose, known log, w write) ([]news, error) {
	one := swapOne(s.rulesKey(), known, w)
	one.purpose = p
	s.send(one)
	return one.newer, s.unavailable(one.err)
}

// Refresh brings the rules up to date, as the basis of the next Apply. They
// are confirmed too, since a repeated edit may find nothing left to change.
func (s *Store) Refresh(context.Context) error {
	// Changes wait for each other, so each must not wait for a silent store too.
	if trouble := s.trouble.Load(); trouble != nil {
		return *trouble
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
		if !found.whole || !s.outranks(found.log) {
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
func (s *Store) learnRules(n news) error {
	if !n.whole && s.oldRules.Load() { // which are only converted whole
		n = news{whole: true, log: slices.Concat(s.rules, n.log)}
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
		return errors.Join(err, s.learnRules(news{whole: true, log: s.rules}))
	}
	s.rules = w.after(s.rules)
	s.basis = bytes.Clone(s.rules.version())
	s.rulesChanged()
	return nil
}

func (s *Store) rulesWrite(changes []byte) write {
	const slack = 64 << 10
	now := s.replica.Now()
	switch {
	case len(s.rules) == 0:
		return write{action: doSet, frame: s.stamps.appendFrame(nil, s.replica.RulesLog(), now, markSeed)}
	case s.rules.outgrown(slack):
		return write{action: doSet, frame: s.stamps.appendFrame(nil, s.replica.RulesLog(), now, markWrite)}
	}
	return write{action: doAppend, frame: s.stamps.appendFrame(nil, changes, now, markWrite)}
}
