package fleet

import (
	"context"

	"github.com/sluice/sluice/engine"
)

// Settle states the real costs of an admitted request, and ends its leases.
func (s *Store) Settle(ctx context.Context, settlement engine.Settlement) (engine.Recorded, error) {
	out, home, err := withReceipt(ctx, s, settlement.ID, toMaintain, func(ctx context.Context, _ string) (engine.Recorded, error) {
		return s.replica.Settle(ctx, settlement)
	})
	if err == nil && s.cluster {
		err = s.keepHome(ctx, settlement.ID, home)
	}
	if err != nil {
		return engine.Recorded{}, err
	}
	s.shareDebts()
	return out, nil
}

// Charge records use that has already happened.
func (s *Store) Charge(ctx context.Context, req engine.Request) (engine.Recorded, error) {
	t := s.newTake(ctx, &req)
	defer s.recycleTake(t)
	t.charging = true
	if err := s.takeOne(t); err != nil {
		return engine.Recorded{}, err
	}
	s.shareDebts()
	return t.recorded, nil
}

// shareDebts tells the other nodes of a debt that is larger than they allow for.
// The call that made it is stored, so a failure is left to the next one.
func (s *Store) shareDebts() {
	if s.replica.DebtsLog() == nil {
		return
	}
	s.rulesMu.Lock()
	defer s.rulesMu.Unlock()
	for s.trouble.Load() == nil && !s.oldRules.Load() {
		debts := s.replica.DebtsLog()
		if debts == nil {
			return
		}
		w := write{action: doAppend, frame: s.stamps.appendFrame(nil, debts, s.replica.Now(), markWrite)}
		if _, err := s.swapRules(toMaintain, s.rules, w); err != nil || s.followRules(toRead) != nil {
			return
		}
	}
}
