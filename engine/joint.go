package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/engine/persist"
)

// Joint is a request with several sets of attributes, such as the descriptors of
// a call from Envoy. It is charged for all of its parts or for none. It has no id,
// does not wait, and cannot hold slots.
type Joint struct {
	Policy string
	Parts  []Part
	// Spent marks use that has already happened. It is judged as usual, but
	// leaves no strike and is charged whatever the verdict, also past the cap.
	Spent bool
	// WithTrace asks an engine for each decision's Trace.
	WithTrace bool
}

// Part is one set of attributes in a [Joint]. Parts that meet the same key add up
// there, and a limit that one part replaces applies to none.
type Part struct {
	Attrs Attrs
	// Cost stands for whichever cost a limit counts. Zero only checks that there is room for 1.
	Cost int64
	// Returns gives Cost back, from the latest use, once the other parts are charged.
	Returns bool
}

// IsCharged reports whether the request is charged, given the decisions on its parts.
func (j *Joint) IsCharged(decisions []Decision) bool {
	for i := range decisions {
		if !decisions[i].Allowed {
			return j.Spent
		}
	}
	return true
}

func (j *Joint) validate() error {
	if n := len(j.Parts); n == 0 || n > MaxParts {
		return Errorf(ErrInvalid, "a request has 1 to %d descriptors, not %d", MaxParts, n)
	}
	for _, part := range j.Parts {
		if part.Cost < 0 {
			return Errorf(ErrInvalid, "cost cannot be negative")
		}
		if err := part.Attrs.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// TakeJoint is Take for a request in several parts. Each part gets the verdict of
// its own limits, with their Rooms; see [Joint.IsCharged].
func (e Host) TakeJoint(ctx context.Context, j Joint) ([]Decision, error) {
	if err := e.ready(ctx); err != nil {
		return nil, err
	}
	c := e.begin()
	defer c.end()
	decisions, end, err := c.takeJoint(j)
	if err == nil {
		err = c.awaitJournal(ctx, end)
	}
	if err != nil {
		return nil, err
	}
	return decisions, nil
}

// jointCall is a call whose plan has the steps of one part after another.
type jointCall struct {
	*call
	Joint
	policy *policy
}

func (c *call) takeJoint(j Joint) ([]Decision, persist.Position, error) {
	if err := j.validate(); err != nil {
		return nil, 0, err
	}
	jc := jointCall{call: c, Joint: j}
	decisions, end, err := jc.decide()
	if errors.Is(err, ErrFull) && c.e.makeRoom() {
		decisions, end, err = jc.decide()
	}
	c.sweepWhatIsDue()
	return decisions, end, err
}

func (c *jointCall) decide() (decisions []Decision, end persist.Position, err error) {
	if err := c.open(); err != nil {
		return nil, 0, err
	}
	defer c.unlock()
	if err := c.useSentLimits(); err != nil {
		return nil, 0, err
	}
	decisions = make([]Decision, len(c.parts))
	c.eachPart(func(i int) { c.judgePart(i, &decisions[i]) })
	charged := c.IsCharged(decisions)
	c.chooseCharges(charged)
	c.skipFullShadows(c.policy)
	if err := c.checkRoom(c.policy, false); err != nil {
		return nil, 0, err
	}
	if charged {
		c.chargeParts()
	}
	if c.struck {
		c.recordStrikes()
	}
	c.eachPart(func(i int) { c.answerPart(i, charged, &decisions[i]) })
	if len(c.record) > 0 {
		end = c.flush()
	}
	return decisions, end, nil
}

// open plans the request, locks its keys and looks at them. After an error nothing is locked.
func (c *jointCall) open() error {
	for locked := false; !locked; {
		err := c.planParts()
		if err != nil && c.trialJustEnded() {
			continue
		}
		if err != nil {
			return err
		}
		locked = c.lock()
	}
	c.mayWait = false
	c.charging = c.Spent
	c.lookAtPlan()
	return nil
}

// eachPart narrows the plan to one part at a time, so that what works on a request works on that.
func (c *jointCall) eachPart(f func(i int)) {
	whole := c.plan
	for i := range c.parts {
		p := &c.parts[i]
		c.plan, c.applying = whole[p.from:p.to], p.applying
		f(i)
	}
	c.plan = whole
}

func (c *jointCall) judgePart(i int, d *Decision) {
	if c.Parts[i].Returns {
		d.Allowed = true
		for i := range c.plan {
			s := &c.plan[i]
			s.denies, s.charges, s.strike = false, false, nil
		}
		return
	}
	c.judge(false, d)
	if c.WithTrace && (!d.Allowed || len(d.Shadow) > 0) && c.e.keepsEvidence.Load() {
		c.gatherEvidence()
		c.parts[i].evidence = c.evidence
		c.evidence = Evidence{}
	}
}

// chooseCharges leaves each key one step that charges or strikes it.
func (c *jointCall) chooseCharges(charged bool) {
	for i := range c.plan {
		s := &c.plan[i]
		if c.Spent && !s.returns {
			s.charges = s.counted()
		}
		s.charges = s.charges && charged
		if s.returns {
			continue
		}
		for earlier := range c.earlierOfKey(s) {
			s.charges = s.charges && !earlier.charges
			if earlier.strike != nil {
				s.strike = nil
			}
		}
	}
}

func (c *jointCall) chargeParts() {
	c.addCells()
	for i := range c.plan {
		if s := &c.plan[i]; s.charges {
			mark := c.chargeStep(s, nil, nil) // only leases need those
			c.holds = append(c.holds, s.hold(mark))
		}
	}
	if len(c.record) > 0 {
		c.unanswered = append(c.unanswered, persist.Admission{At: int64(c.now), Holds: c.holds})
	}
	for i := range c.plan {
		if s := &c.plan[i]; s.returns {
			c.returnUse(s)
		}
	}
	if slices.ContainsFunc(c.parts, func(p partPlan) bool { return p.sharesKeys }) {
		c.lookAtPlan()
	}
}

// addCells gives the new keys their cells before any key is charged, since
// several steps can share a table, and adding a cell may move the others there.
func (c *jointCall) addCells() {
	added := false
	for i := range c.plan {
		if s := &c.plan[i]; s.charges && s.units > 0 && s.usage == nil {
			c.insert(&s.keyState)
			added = true
		}
	}
	for i := 0; added && i < len(c.plan); i++ {
		s := &c.plan[i]
		s.head, s.usage = s.meter.find(s.place, s.key)
	}
}

func (c *jointCall) answerPart(i int, charged bool, d *Decision) {
	room := Decision{Allowed: charged}
	c.fillRoom(&Request{WithRooms: true}, &room)
	d.Remaining, d.Warnings, d.Rooms = room.Remaining, room.Warnings, room.Rooms
	if c.WithTrace {
		c.evidence = c.parts[i].evidence
		d.Trace = c.trace(c.policy)
	}
}
