package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// outlook is what a request that was denied can expect from waiting.
type outlook struct {
	// full are the steps that it would wait for.
	full []*step
	// earliest is when it can be admitted at best, unless the rules change at termsChange.
	earliest, termsChange Time
	deadline              Time
	// crowded is a step whose line takes no more, if there is one.
	crowded *step
}

// considerWaiting follows judge for a request that may wait. It sets d.WouldWait,
// and gives the call's waiter its places, or else makes the decision final.
func (c *call) considerWaiting(req *Request, repeated bool, d *Decision) error {
	var o outlook
	if !d.Allowed && d.RetryAfter > 0 {
		o = c.outlook(req, repeated)
	}
	hasHope := c.now < o.deadline && min(o.earliest, o.termsChange) <= o.deadline
	var absent *Waiter
	if c.waiter == nil {
		absent = c.e.findAbsent(req.ID)
	}
	// Only Take can give a request the place that is kept for it, and a batch has counted that as another's.
	if absent != nil && o.full != nil {
		hasHope, o.crowded = true, nil
	} else if absent != nil {
		c.e.waitlist.wake(absent)
		c.wokeWaiters = true
	}
	if !hasHope || o.crowded != nil {
		c.stopWaiting(repeated, d)
		if hasHope && d.Code != CodeBanned {
			d.Message += fmt.Sprintf("; the queue of %s is full, with %d waiting", o.crowded.meter.name, o.crowded.line.length())
		}
		return nil
	}
	c.struck = false
	d.WouldWait = &Waiting{Limit: d.Limit, AtMost: c.longestWait(req, o.deadline)}
	for _, s := range o.full {
		d.WouldWait.Ahead = max(d.WouldWait.Ahead, int64(s.position))
	}
	if c.waiter == nil {
		return nil
	}
	c.takePlaces(&o, d.Limit)
	if c.e.waitlist.stopped.Load() {
		return ErrWaitStopped
	}
	return nil
}

// stopWaiting takes the request out of its lines. If it is denied, that is as a
// newcomer: with a strike, and with the time until all who wait have been served.
func (c *call) stopWaiting(repeated bool, d *Decision) {
	w := c.waiter
	if w != nil {
		c.leaveLines(w)
	}
	c.mayWait = false
	if !d.Allowed {
		for i := range c.plan {
			c.plan[i].findLine(math.MaxInt64)
		}
		*d = Decision{}
		c.judge(repeated, d)
	}
	if w != nil && w.waitedFor != "" {
		d.Waited = c.now.Sub(w.since)
	}
}

func (c *call) outlook(req *Request, repeated bool) outlook {
	o := outlook{termsChange: c.rules.trialEnd}
	allowed := maxDuration
	for i := range c.plan {
		s := &c.plan[i]
		if !s.denies || s.meter.limit.Shadow && s.blockedUntil == 0 {
			continue
		}
		o.full = append(o.full, s)
		o.earliest = max(o.earliest, c.shutUntil(s))
		if s.fixedWait == 0 && !repeated && !s.meter.limit.Shadow {
			o.earliest = max(o.earliest, s.roomAt(c.now))
		}
		o.termsChange = min(o.termsChange, s.termsChangeAfter(c.now))
		allowed = min(allowed, s.Wait)
		// A waiter that moves between lines has been promised its turn.
		if isNew := c.waiter == nil || c.waiter.waitedFor == ""; isNew && s.isCrowded() {
			o.crowded = s
		}
	}
	since := c.now
	o.deadline = c.now.Add(req.Wait)
	if c.waiter != nil {
		since, o.deadline = c.waiter.since, c.waiter.until
	}
	if req.LimitsWait {
		o.deadline = max(o.deadline, since.Add(allowed))
	}
	return o
}

func (s *step) isCrowded() bool {
	return int64(s.position) >= cmp.Or(s.Queue, DefaultQueue) || s.meter.memory.outgrows(newKeysUpTo)
}

// longestWait allows for the request coming to wait for another of its limits.
func (c *call) longestWait(req *Request, deadline Time) Duration {
	longest := deadline.Sub(c.now)
	for i := 0; req.LimitsWait && i < len(c.plan); i++ {
		longest = max(longest, c.plan[i].Wait)
	}
	return longest
}

// shutUntil returns the end of the key's block or ban, or now.
func (c *call) shutUntil(s *step) Time {
	until := max(c.now, s.blockedUntil)
	if !s.meter.limit.Shadow {
		until = max(until, c.now.Add(s.banState(&c.beside, c.now).left))
	}
	return until
}

func (k *keyState) termsChangeAfter(now Time) Time {
	next := never
	for _, s := range k.stacks {
		for i := range s.layers {
			if l := &s.layers[i]; l.activeAt(now) {
				next = min(next, l.until)
			}
		}
	}
	return next
}

// needs is the room that the step needs. A cost of zero is not known yet, and needs room for one.
func (s *step) needs() int64 { return max(s.units, 1) }

// roomAt returns when the step will fit, once those ahead of it have been charged.
func (s *step) roomAt(now Time) Time {
	total := addSat(s.ahead, s.needs())
	room := s.size - s.used
	switch {
	case !s.counted() || total <= room:
		return now
	case total <= s.size:
		return s.usage.fallsTo(s.size-total, s.runsOut)
	}
	emptyAt := now
	if s.live {
		emptyAt = s.usage.fallsTo(0, s.runsOut)
	}
	if s.meter.spec.gradual {
		refill := mulAddDivUp(total-s.size, int64(s.expiry.length), 0, s.expiry.rate)
		return emptyAt.Add(Duration(refill))
	}
	first, rounds := s.rounds()
	if first > room {
		return s.roundsAfter(s.usage.fallsTo(s.size-first, s.runsOut), rounds)
	}
	if s.live {
		rounds--
	}
	return s.roundsAfter(emptyAt, rounds)
}

// rounds splits the line up to the step into rounds that each fit the key's size, and
// so are served a window apart. It returns the units of the first, and how many follow.
func (s *step) rounds() (first, later int64) {
	first = s.needs()
	if first == 1 && s.ahead == int64(s.position) { // nearly always, and then without a walk
		return s.ahead%s.size + 1, s.ahead / s.size
	}
	for _, p := range slices.Backward(s.line.places[:s.position]) {
		if p.units > s.size-first {
			first = 0
			later++
		}
		first = min(first+p.units, s.size) // another tier's waiter can need more
	}
	return first, later
}

func (s *step) roundsAfter(start Time, rounds int64) Time {
	length := s.expiry.length
	if calendar := s.expiry.calendar; calendar != nil && rounds > 0 {
		var left Duration
		length, left = calendar.periodAt(start)
		start = start.Add(left)
		rounds--
	}
	return start.Add(Duration(mulDiv(rounds, int64(length), 1)))
}

// nextLook returns when the first waiter of a step's line may fit, if nothing but time passes.
func (c *call) nextLook(s *step) Time {
	if until := c.shutUntil(s); until > c.now {
		return until
	}
	switch {
	case addSat(s.ahead, s.needs()) > s.size:
		return never // those ahead wake it when they leave
	case s.meter.spec.leases:
		return s.usage.(leaseHolder).nextEnd(s.runsOut)
	}
	return s.roomAt(c.now)
}

// A waiter gives up its place at a key that has room for it while it waits for
// another. So that two busy keys cannot pass it back and forth for ever, one that has
// moved this often keeps its places while it is next in all lines that it waits in.
const movesBeforeKeeping = 2

// takePlaces puts the call's waiter in the lines of the full keys, and sets its alarm.
func (c *call) takePlaces(o *outlook, limit string) {
	w := c.waiter
	if w.waitedFor == "" { // under the locks, so that nobody who was judged to be behind it gets ahead
		w.arrival = c.e.waitlist.arrivals.Add(1)
		if c.resumes {
			w.arrival += resumingArrivals
		}
	}
	w.waitedFor = limit
	before := w.places
	w.places = nil
	wakeAt := min(o.deadline, o.termsChange)
	hadPlaces, moved := len(before) > 0, false
	for _, s := range o.full {
		i := slices.IndexFunc(before, func(p *linePlace) bool { return p.line == s.line && p.units == s.needs() })
		if i < 0 {
			moved = hadPlaces
			w.places = append(w.places, c.e.join(w, s.meter, s.key, s.needs()))
		} else {
			w.places = append(w.places, before[i])
			before = slices.Delete(before, i, i+1)
		}
		p := w.places[len(w.places)-1]
		p.kept, p.deadline = false, o.deadline
		if p.line.next() == p {
			wakeAt = min(wakeAt, c.nextLook(s), c.e.nextPoll(c.now))
		}
	}
	if moved {
		w.moves++
	}
	keeps := w.moves >= movesBeforeKeeping && !slices.ContainsFunc(o.full, func(s *step) bool { return s.ahead > 0 })
	for _, p := range before {
		if keeps && slices.ContainsFunc(c.plan, func(s step) bool { return s.line == p.line && !s.denies }) {
			w.places = append(w.places, p)
			c.keep(p)
		} else {
			c.leave(p)
		}
	}
	c.e.waitlist.put(w, max(wakeAt, c.now+1))
	c.wokeWaiters = true // which sets the alarm
}
