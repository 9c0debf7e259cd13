package engine

import (
	"cmp"
	"fmt"
	"slices"
)

// verdict is one limit's say. The zero value lets the request pass.
type verdict struct {
	code Code
	// wait is zero if waiting cannot help.
	wait Duration
}

func (v verdict) denies() bool { return v.code != "" }

// judge decides a request without changing anything.
func (c *call) judge(repeated bool, d *Decision) {
	var named *step
	var worst verdict
	hopeless := false
	for i := range c.plan {
		s := &c.plan[i]
		var v verdict
		s.strike = nil
		if !s.plainlyFits() {
			v = c.verdict(s, repeated)
		}
		s.denies = v.denies()
		s.charges = !s.denies && s.counted()
		if !s.denies {
			continue
		}
		s.refusal = v
		if s.meter.limit.Shadow && v.code != CodeBlocked {
			d.Shadow = append(d.Shadow, s.denial(v))
			continue
		}
		worst.wait = max(worst.wait, v.wait)
		hopeless = hopeless || v.wait == 0
		if named == nil || outranks(v.code, s, worst.code, named) {
			named, worst.code = s, v.code
		}
	}
	if hopeless {
		worst.wait = 0
	}
	switch {
	case named != nil:
		d.Denial = named.denial(worst)
	case repeated:
		c.replay(d)
	default:
		d.Allowed = true
	}
}

// plainlyFits spares most steps their verdict.
func (s *step) plainlyFits() bool {
	return s.units < s.size-s.used && s.MinCost|s.MaxCost|s.ahead|int64(s.blockedUntil) == 0 && s.meter.ban == nil
}

// outranks reports whether a later step's code is named ahead of an earlier
// one's. Steps are sorted by kind and name, so only a code that is no kind can be.
func outranks(later Code, laterStep *step, earlier Code, earlierStep *step) bool {
	if later == earlier {
		return laterStep.meter.name < earlierStep.meter.name
	}
	ahead := []Code{CodeBanned, CodeBlocked, CodeCost}
	return slices.Index(ahead, later) > slices.Index(ahead, earlier)
}

// verdict says why this limit denies. A repeated request is already charged,
// so only a block stops it.
func (c *call) verdict(s *step, repeated bool) verdict {
	var v verdict
	if !s.exempt && !repeated {
		v = s.roomVerdict(c.now)
		if s.meter.ban != nil {
			v = c.banVerdict(s, v)
		}
	}
	if s.blockedUntil == 0 {
		return v
	}
	if s.meter.limit.Shadow {
		v = verdict{}
	}
	switch {
	case v.code == CodeCost:
		return v
	case s.blockedUntil == never:
		return verdict{code: CodeBlocked}
	}
	return verdict{CodeBlocked, max(v.wait, s.blockedUntil.Sub(c.now))}
}

// roomVerdict is the verdict by the key's numbers, usage and line alone.
func (s *step) roomVerdict(now Time) verdict {
	needs := s.needs()
	outOfBounds := s.cost < s.MinCost && s.cost != 0 || s.MaxCost != 0 && s.cost > s.MaxCost
	if outOfBounds || !s.off && needs > s.size {
		return verdict{code: CodeCost}
	}
	if s.off || needs <= s.room() {
		return verdict{}
	}
	full := verdict{Code(s.meter.spec.kind), s.fixedWait}
	if full.wait == 0 {
		full.wait = s.roomAt(now).Sub(now)
	}
	return full
}

func (s *step) denial(v verdict) Denial {
	return Denial{Code: v.code, Limit: s.meter.name, Message: s.message(v.code), RetryAfter: v.wait}
}

func (s *step) message(code Code) string {
	switch {
	case code == CodeBlocked:
		return "blocked"
	case code == CodeBanned:
		return "banned for calling too often over the limit"
	case code != CodeCost:
		return cmp.Or(s.meter.limit.Message, "rate limit exceeded")
	case s.cost < s.MinCost:
		return fmt.Sprintf("%s is below the minimum of %d", s.costText(), s.MinCost)
	case s.MaxCost != 0 && s.cost > s.MaxCost:
		return fmt.Sprintf("%s is above the maximum of %d", s.costText(), s.MaxCost)
	}
	return fmt.Sprintf("%s is more than the limit of %d can ever hold", s.costText(), s.size)
}

func (s *step) costText() string {
	if unit := s.meter.unit; unit != CountsCost && unit != CountsCalls {
		return fmt.Sprintf("cost %s=%d", unit, s.cost)
	}
	return fmt.Sprintf("cost %d", s.cost)
}
