package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/persist"
)

// An error is not a charge. A request is admitted in memory before the journal
// has stored it, and if the caller then gets an error, the charge is given back.

// awaitJournal returns once the call's admissions are stored, or else takes them back.
func (c *call) awaitJournal(ctx context.Context, end persist.Position) error {
	err := c.e.wait(ctx, end)
	if err != nil {
		for i := range c.unanswered {
			c.e.takeBack(&c.unanswered[i])
		}
	}
	return err
}

// takeBack records what it does, though the journal may be failing: that is
// bounded by the calls under way, and is stored along with their charges.
func (e *Engine) takeBack(a *persist.Admission) {
	c := e.begin()
	defer c.end()
	if a.ID == "" {
		c.takeBackHolds(Time(a.At), a.Holds)
	} else {
		c.takeBackReceipt(Time(a.At), a.ID)
	}
	c.flush()
	c.unlock()
}

func (c *call) takeBackHolds(at Time, holds []persist.Hold) {
	for locked := false; !locked; locked = c.lock() {
		c.start()
		c.receipt = receipt{at: at, chargedAt: at, holds: append(c.receipt.holds[:0], holds...)}
		c.aimHeld()
		c.needHeld()
	}
	c.checkReceipt()
	c.giveBack(everything)
	c.removeUnused()
}

// takeBackReceipt leaves the charge while any repeat of the request may have been told "allowed".
func (c *call) takeBackReceipt(at Time, id string) {
	if !c.lockReceipt(id) || c.receipt.chargedAt != at || c.receipt.stage == settled {
		return
	}
	if c.receipt.repeats > 0 {
		c.receipt.repeats--
		c.storeReceipt()
		return
	}
	c.giveBack(everything)
	c.forget()
}

// countRepeat notes that one more caller is about to be told of the receipt's request.
func (c *call) countRepeat() {
	if c.e.journal != nil {
		c.receipt.repeats++
		c.storeReceipt()
		c.unanswered = append(c.unanswered, persist.Admission{ID: c.receipt.id, At: int64(c.receipt.chargedAt)})
	}
}

// admission returns a copy of the call's one admission, or nil if it has none.
func (c *call) admission() *persist.Admission {
	if len(c.unanswered) == 0 {
		return nil
	}
	a := c.unanswered[0]
	a.Holds = slices.Clone(a.Holds)
	for i := range a.Holds {
		a.Holds[i].Key = strings.Clone(a.Holds[i].Key)
	}
	return &a
}
