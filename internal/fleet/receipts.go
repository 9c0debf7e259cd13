package fleet

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// needReceipt names an id's receipt and, as far as the cache knows them, the
// keys that it was charged to. If the receipt is stale, the next round knows better.
func (s *Store) needReceipt(t *task, id string) error {
	if err := s.need(t, persist.Cell{Key: id}); err != nil || t.blocked {
		return err
	}
	// Another node may have charged a limit that this one has yet to hear of.
	if s.replica.IsAhead(id) {
		t.aheadSince = cmp.Or(t.aheadSince, s.roundAt)
		t.blocked = s.rulesReadAt.Before(t.aheadSince)
	}
	s.planned = s.replica.HeldCells(s.planned[:0], id)
	for _, held := range s.planned {
		if s.layout.tagOf(held) != t.tag { // the policy has been placed anew, so none of this use is left
			s.replica.Drop(persist.Cell{Key: id})
			return nil
		}
	}
	return s.needAll(t, s.planned)
}

// withReceipt makes a call about an id on the replica, wherever its receipt lives.
func withReceipt[T any](ctx context.Context, s *Store, id string, p purpose, call func(context.Context, string) (T, error)) (result T, home tag, err error) {
	var nothing T
	if p != toRead {
		err = s.upgrade()
	}
	if err == nil {
		home, err = s.home(ctx, id)
	}
	if err != nil {
		return nothing, home, err
	}
	t := &task{
		ctx: ctx, tag: home, maintains: p == toMaintain, confirm: p == toMaintain,
		needs: func(t *task) error { return s.needReceipt(t, id) },
		run:   func(t *task) { result, t.err = call(context.WithoutCancel(ctx), id) },
	}
	if err := s.do(t); err != nil {
		return nothing, home, err
	}
	return result, home, nil
}

// Settle states the real costs of an admitted request, and ends its leases.
func (s *Store) Settle(ctx context.Context, settlement engine.Settlement) (engine.Recorded, error) {
	out, home, err := withReceipt(ctx, s, settlement.ID, toMaintain, func(ctx context.Context, _ string) (engine.Recorded, error) {
		return s.replica.Settle(ctx, settlement)
	})
	if err == nil {
		err = s.keepHome(ctx, settlement.ID, home)
	}
	if err != nil {
		return engine.Recorded{}, err
	}
	s.shareDebts()
	return out, nil
}

// Renew restarts a lease and returns how long it now lasts, or keeps alive an id that has none.
func (s *Store) Renew(ctx context.Context, id string) (engine.Duration, error) {
	left, home, err := withReceipt(ctx, s, id, toMaintain, s.replica.Renew)
	if err == nil {
		err = s.keepHome(ctx, id, home)
	}
	return left, err
}

// Release ends a lease and reports whether it was held.
func (s *Store) Release(ctx context.Context, id string) (bool, error) {
	held, _, err := withReceipt(ctx, s, id, toMaintain, s.replica.Release)
	return held, err
}

// Refund gives back what a request still occupies and reports whether its id was known.
func (s *Store) Refund(ctx context.Context, id string) (bool, error) {
	known, _, err := withReceipt(ctx, s, id, toMaintain, s.replica.Refund)
	return known, err
}

// Holder returns the request that holds a lease.
func (s *Store) Holder(ctx context.Context, id string) (engine.Request, error) {
	req, _, err := withReceipt(ctx, s, id, toRead, s.replica.Holder)
	return req, err
}
