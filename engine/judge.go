package engine

import (
	"cmp"
	"fmt"
)

// judge decides a request without changing anything.
func (c *call) judge(req *Request, repeated bool, d *Decision) {
	var named *probe
	var code Code
	var longest Duration
	hopeless := false
	for i := range c.probes {
		p := &c.probes[i]
		why, wait := p.verdict(req.Cost, c.now, repeated)
		p.counts = why == "" && !p.off && !p.exempt
		switch {
		case why == "":
		case p.m.limit.Shadow && why != CodeBlocked:
			d.Shadow = append(d.Shadow, p.denial(why, wait, req.Cost))
		default:
			longest, hopeless = max(longest, wait), hopeless || wait == 0
			if named == nil || outranks(why, p, code, named) {
				named, code = p, why
			}
		}
	}
	switch {
	case named != nil && hopeless:
		d.Denial = named.denial(code, 0, req.Cost)
	case named != nil:
		d.Denial = named.denial(code, longest, req.Cost)
	case repeated:
		c.replay(d)
	default:
		d.Allowed = true
	}
}

// outranks reports whether a later probe's code is named ahead of an earlier
// one's. Probes are sorted by kind and name, so only cost and blocks can be.
func outranks(later Code, p *probe, earlier Code, q *probe) bool {
	if later == earlier {
		return p.m.name < q.m.name
	}
	return later == CodeCost || later == CodeBlocked && earlier != CodeCost
}

func (p *probe) units(cost int64) int64 {
	if p.m.spec.countsCost {
		return cost
	}
	return 1
}

// verdict returns why this limit denies, or "", and the wait, or zero if
// waiting cannot help. A repeated request is already charged, so only a block
// stops it.
func (p *probe) verdict(cost int64, now Time, repeated bool) (code Code, wait Duration) {
	units := p.units(cost)
	switch {
	case p.exempt || repeated:
	case cost < p.MinCost || p.MaxCost != 0 && cost > p.MaxCost || !p.off && units > p.size:
		code = CodeCost
	case p.off || units <= p.size-p.used:
	case p.m.spec.leases:
		code, wait = Code(p.m.spec.kind), cmp.Or(p.RetryAfter, DefaultRetryAfter)
	default:
		code, wait = Code(p.m.spec.kind), p.usage.fallsTo(p.size-units, p.runs).Sub(now)
	}
	if p.blockedUntil == 0 {
		return code, wait
	}
	if p.m.limit.Shadow {
		code, wait = "", 0
	}
	switch {
	case code == CodeCost:
		return code, 0
	case p.blockedUntil == never:
		return CodeBlocked, 0
	}
	return CodeBlocked, max(wait, p.blockedUntil.Sub(now))
}

func (p *probe) denial(code Code, wait Duration, cost int64) Denial {
	d := Denial{Code: code, Limit: p.m.name, RetryAfter: wait}
	switch {
	case code == CodeBlocked:
		d.Message = "blocked"
	case code != CodeCost:
		d.Message = cmp.Or(p.m.limit.Message, "rate limit exceeded")
	case cost < p.MinCost:
		d.Message = fmt.Sprintf("cost %d is below the minimum of %d", cost, p.MinCost)
	case p.MaxCost != 0 && cost > p.MaxCost:
		d.Message = fmt.Sprintf("cost %d is above the maximum of %d", cost, p.MaxCost)
	default:
		d.Message = fmt.Sprintf("cost %d is more than the limit of %d can ever hold", cost, p.size)
	}
	return d
}

// room fills in the decision's Remaining and Quota.
func (c *call) room(d *Decision) {
	var tightest *probe
	for i := range c.probes {
		p := &c.probes[i]
		if p.off || p.exempt || p.m.limit.Shadow || !p.m.spec.needsCap {
			continue
		}
		if room := max(p.size-p.used, 0); tightest == nil || room < d.Remaining.N {
			tightest, d.Remaining = p, Count{room, true}
		}
	}
	if p := tightest; p != nil {
		d.Quota = Quota{Limit: p.m.name, Size: p.size}
		if !p.m.spec.leases {
			d.Quota.Window = p.Window
			if p.live {
				d.Quota.ResetsIn = p.usage.fallsTo(0, p.runs).Sub(c.now)
			}
		}
	}
}
