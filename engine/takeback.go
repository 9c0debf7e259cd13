package engine

import (
	"context"

	"github.com/sluice/sluice/engine/persist"
)

// An error is not a charge. A request is admitted in memory before the journal
// has stored it, and if the caller then gets an error, the charge is given back.

// admissions are the requests of one call that were admitted and are yet to be answered.
type admissions struct {
	list []admission
	// holds are those of the requests without an id, one request after the other.
	holds []hold
}

type admission struct {
	// id is empty if the request has no receipt.
	id string
	at Time
	// holdsEnd is where its holds end in admissions.holds.
	holdsEnd int
}

func (a *admissions) add(id string, at Time) {
	a.list = append(a.list, admission{id, at, len(a.holds)})
}

func (a *admissions) clear() {
	a.list = a.list[:0]
	a.holds = a.holds[:0]
}

// awaitJournal returns once the call's admissions are stored, or else takes them back.
func (c *call) awaitJournal(ctx context.Context, end persist.Position) error {
	err := c.e.wait(ctx, end)
	if err != nil {
		c.takeBack(&c.unanswered)
	}
	return err
}

// takeBack records what it does, though the journal may be failing: that is
// bounded by the calls under way, and is stored along with their charges.
func (c *call) takeBack(all *admissions) {
	start := 0
	for _, a := range all.list {
		if a.id == "" {
			c.takeBackHolds(a.at, all.holds[start:a.holdsEnd])
		} else {
			c.takeBackReceipt(a)
		}
		c.flush()
		c.unlock()
		start = a.holdsEnd
	}
}

func (c *call) takeBackHolds(at Time, holds []hold) {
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
func (c *call) takeBackReceipt(a admission) {
	if !c.lockReceipt(a.id) || c.receipt.chargedAt != a.at || c.receipt.stage == settled {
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
		c.unanswered.add(c.receipt.id, c.receipt.chargedAt)
	}
}
