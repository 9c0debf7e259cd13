package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

var actions = []admin.Action{admin.ActionTake, admin.ActionSettle, admin.ActionCharge, admin.ActionRenew, admin.ActionRelease, admin.ActionRefund}

// isEvent tells an [admin.Event], or the part of one that a person would write, from the
// JSON of other programs, which mean something else by an id or an action.
func isEvent(fs fields) bool {
	isObject := func(name string) bool { return fs.find(name) != nil && fs.find(name)[0].kind == object }
	return isObject("attrs") || isObject("costs") || fs.find("decision.allowed") != nil
}

// An event is what only sluice's own lines tell.
type event struct {
	// decided is set if the line has a decision, and so tells whether it could wait and how long it did.
	decided bool
	waited  engine.Duration
	// neverHeld is set if that decision took no slot, so that no release will follow.
	neverHeld bool
}

// readEvent fills in what a call has besides its time, policy, attributes and costs.
func readEvent(fs fields, c *call) (e event, err error) {
	var lease, wait string
	var decision, part fields
	for ; len(fs) > 0; fs = fs[len(fs.first()):] {
		switch f := &fs[0]; f.name {
		case "action":
			c.action = cmp.Or(admin.Action(f.value), c.action)
		case "id":
			c.ID = f.value
		case "lease_ms":
			lease = f.value
		case "wait_ms":
			wait = f.value
		case "limits_wait":
			c.LimitsWait = f.value == "true"
		case "slots_only":
			c.SlotsOnly = f.value == "true"
		case "decision":
			decision = fs.first()
		case "part":
			part = fs.first().contents()
		}
	}
	c.part.Of, _ = strconv.Atoi(cmp.Or(part.find("of").text(), "0"))
	c.part.Number, _ = strconv.Atoi(cmp.Or(part.find("number").text(), "0"))
	c.part.Spent, c.part.Returns = part.find("spent").text() == "true", part.find("returns").text() == "true"
	switch {
	case c.part.Of == 0 && !slices.Contains(actions, c.action):
		return e, fmt.Errorf("action %.40q is not take, settle, charge, renew, release or refund", c.action)
	case len(c.ID) > engine.MaxValueBytes:
		return e, fmt.Errorf("the id is longer than %d bytes", engine.MaxValueBytes)
	}
	e.decided = decision != nil && decision[0].kind == object
	if !e.decided {
		c.SlotsOnly = false
		return e, readMillis("lease_ms", lease, &c.Lease)
	}
	decision = decision.contents()
	e.neverHeld = decision.find("lease_ms") == nil
	c.wasDenied = decision.find("allowed").text() == "false"
	err = errors.Join(readMillis("lease_ms", lease, &c.Lease), readMillis("wait_ms", wait, &c.Wait), readMillis("waited_ms", decision.find("waited_ms").text(), &e.waited))
	c.wouldNotWait = !c.LimitsWait && c.Wait == 0
	return e, err
}

func readMillis(name, text string, d *engine.Duration) error {
	if text == "" {
		return nil
	}
	if err := d.UnmarshalJSON([]byte(text)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// settlementLines is how far below its take a settlement is looked for.
const settlementLines = 100_000

// unsettled keeps back the takes whose slots the player would release itself, so that they can be
// held until their settlement instead. Released at an assumed time, they could no longer be settled.
type unsettled struct {
	// Each has the takes of settlementLines rows, by id.
	recent, older map[string]*call
	recentSince   int64
}

// pass hands a call to the sorter, now or later.
func (u *unsettled) pass(c *call, s *sorter) (err error) {
	if c.row-u.recentSince >= settlementLines {
		u.recentSince = c.row
		err = u.passOlder(s)
	}
	isHeld := c.action == admin.ActionTake && c.ID != "" && !c.released && !c.wasDenied && c.part.Of == 0
	if take := cmp.Or(u.recent[c.ID], u.older[c.ID]); take != nil && (isHeld || c.action == admin.ActionSettle) {
		if !isHeld {
			take.hold = max(engine.Duration(c.at-take.at), 0) + 1
			take.holdAssumed = false
		}
		delete(u.recent, c.ID)
		delete(u.older, c.ID)
		err = cmp.Or(err, s.add(take))
	}
	if !isHeld {
		return cmp.Or(err, s.add(c))
	}
	take := new(call)
	take.unpack(c.place, c.appendTo(nil)) // a copy that outlasts the row
	if u.recent == nil {
		u.recent = map[string]*call{}
	}
	u.recent[take.ID] = take
	return err
}

func (u *unsettled) passOlder(s *sorter) (err error) {
	for _, take := range u.older {
		err = cmp.Or(err, s.add(take))
	}
	u.older, u.recent = u.recent, nil
	return err
}
