package fleet

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

// On a cluster a receipt lives in its request's hash slot, so that both are
// written at once. A key named by the id alone says which slot that is.
//
// A request first claims its id by pointing that key at its own slot. To take
// a claim over from another slot it must find the id free there, and in the
// same swap leave a fence that voids the old claim. A request checks for a
// fence in the swap that charges it, so an id never names two requests.

// claim says that an id's receipt belongs in home. Later claims have higher numbers.
type claim struct {
	home   tag
	number engine.Time
}

func (c claim) encode() []byte { return fmt.Appendf(nil, "%s %d", c.home, c.number) }

func decodeClaim(value []byte) (c claim) {
	_, _ = fmt.Sscan(string(value), &c.home, &c.number) // no value is no claim
	return c
}

// withHome runs f on the key that holds an id's claim.
func (s *Store) withHome(ctx context.Context, id string, p purpose, f func(c *cached, held claim)) error {
	t := &task{
		ctx: ctx, maintains: p == toMaintain,
		needs: func(t *task) error { return s.need(t, persist.Cell{Meter: homeCell, Key: id}) },
		run:   func(t *task) { f(t.cells[0], decodeClaim(t.cells[0].value())) },
	}
	return s.do(t)
}

// home returns the tag under which an id's receipt is, if it has one.
func (s *Store) home(ctx context.Context, id string) (home tag, err error) {
	if !s.cluster {
		return noTag, nil
	}
	err = s.withHome(ctx, id, toRead, func(_ *cached, held claim) { home = held.home })
	if home == "" {
		home = "{none}"
	}
	return home, err
}

// keepHome makes sure that an admitted id can be found for as long as it lasts.
func (s *Store) keepHome(ctx context.Context, id string, home tag) error {
	if !s.cluster {
		return nil
	}
	return s.withHome(ctx, id, toMaintain, func(c *cached, held claim) {
		if held == (claim{}) {
			held = claim{home, s.replica.Now()}
		}
		if held.home == home {
			c.setValue(held.encode())
		}
	})
}

// claim gets a request on a cluster the right to its id, or sets its err.
func (s *Store) claim(t *take) {
	if !s.cluster || t.req.ID == "" {
		return
	}
	s.mu.Lock()
	t.err = s.planCells(t.req, t.charging)
	want := s.layout.requestTag(t.req)
	s.mu.Unlock()
	// void is a claim that is known to be fenced.
	var void claim
	if t.void {
		void = t.claim
	}
	for t.err == nil {
		t.err = s.withHome(t.ctx, t.req.ID, toCharge, func(c *cached, held claim) {
			t.claim = held
			if held == (claim{}) || held == void {
				t.claim = claim{want, max(s.replica.Now(), held.number+1)}
			}
			if t.claim.home == want {
				c.setValue(t.claim.encode())
			}
		})
		if t.err != nil || t.claim.home == want {
			return
		}
		void = t.claim
		t.err = s.requireFree(t.ctx, t.req.ID, t.claim.home, t.claim.number)
	}
}

// requireFree fails if an id names a request under home. Otherwise it voids the
// claims up to fence, unless that is zero.
func (s *Store) requireFree(ctx context.Context, id string, home tag, fence engine.Time) error {
	t := &task{ctx: ctx, tag: home}
	t.needs = func(t *task) error {
		if err := s.need(t, persist.Cell{Meter: fenceCell, Key: id}); err != nil {
			return err
		}
		return s.needReceipt(t, id)
	}
	t.run = func(t *task) {
		if voided := (claim{home, fence}); s.replica.Taken(id) {
			t.err = engine.Errorf(engine.ErrConflict, "id %.140q already names a different request", id)
		} else if fence != 0 && !s.fenced(id, voided) {
			t.cells[0].setValue(voided.encode())
		}
	}
	return s.do(t)
}

// checkElsewhere fails if an id names a request in another hash slot.
func (s *Store) checkElsewhere(ctx context.Context, id string, own tag) error {
	home, err := s.home(ctx, id)
	if err != nil || home == own {
		return err
	}
	return s.requireFree(ctx, id, home, 0)
}

// fenced is for a task that has the id's fence among its cells.
func (s *Store) fenced(id string, c claim) bool {
	return decodeClaim(s.cells[persist.Cell{Meter: fenceCell, Key: id}].value()).number >= c.number
}
