package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/stats"
	"github.com/sluice/sluice/internal/traffic"
)

// A player runs calls through one set of limits.
type player struct {
	*traffic.Player
	limits   map[string]*playedLimit
	policies map[string]bool
	// admissions are the latest in a row to which the same limits applied. They are not in limits yet.
	applied    stats.Applied
	admissions int64
	// failure is the last error of a call that has no caller to be told.
	failure error
}

type playedLimit struct {
	engine.Limit
	counts Counts
}

// A hold is a request that the player keeps alive until its end.
type hold struct {
	id    string
	until engine.Time
	// settlement ends it, or else a release.
	settlement *engine.Settlement
}

// freeable is what the plain cost is called if some calls cost nothing, since only a named cost can be 0.
const freeable = "plain_cost"

func (in *interpreter) makePlayers() error {
	in.players = nil
	for _, set := range in.Sets {
		p := &player{limits: map[string]*playedLimit{}, policies: map[string]bool{}}
		limits := slices.Clone(set.Limits)
		for i, limit := range limits {
			if in.sawFreeCall && limit.Unit() == engine.CountsCost {
				limits[i].Counts = freeable
			}
			p.limits[limit.Name] = &playedLimit{limit, Counts{Shadow: limit.Shadow}}
			p.policies[limit.Policy()] = true
		}
		var err error
		p.Player, err = traffic.NewPlayer(engine.Options{Limits: limits, MaxKeys: in.MaxKeys, MaxMemory: in.MaxMemory})
		if err != nil {
			return err
		}
		in.players = append(in.players, p)
	}
	return nil
}

// override puts run-time overrides in force for good, and counts those that fit none of the limits.
func (p *player) override(ctx context.Context, strongestFirst []engine.Override) (leftOut int64) {
	const forGood = 100 * 365 * engine.Day
	for _, o := range slices.Backward(strongestFirst) {
		if o.For > 0 { // a timed one keeps its rank
			o.For = forGood
		}
		if p.Override(ctx, o) != nil {
			leftOut++
		}
	}
	return leftOut
}

func (p *player) fail(err error) {
	if err != nil && !errors.Is(err, engine.ErrNotFound) && !errors.Is(err, engine.ErrConflict) {
		p.failure = err
	}
}

func (p *player) renewOrEnd(ctx context.Context, h hold) {
	switch {
	case p.Now() < h.until:
		lease, err := p.Renew(ctx, h.id)
		if err == nil {
			p.keep(ctx, h, lease)
		}
		p.fail(err)
	case h.settlement != nil:
		h.settlement.ID = h.id
		p.recorded(p.Settle(ctx, *h.settlement))
	default:
		_, err := p.Release(ctx, h.id)
		p.fail(err)
	}
}

// keep plans a hold's end or, if its lease or its id would run out first, a last-moment renewal.
func (p *player) keep(ctx context.Context, h hold, lease engine.Duration) {
	lastMoment := p.Now().Add(cmp.Or(lease, engine.IDLifetime) - 1)
	p.Clock.At(min(h.until, lastMoment), func() { p.renewOrEnd(ctx, h) })
}

// startWork holds what an admitted call has taken, and reports whether it guessed a settlement.
func (p *player) startWork(ctx context.Context, c *call, guesser *traffic.Guesser, d *engine.Decision) (guessed bool) {
	h := hold{id: d.ID, until: p.Now().Add(c.hold)}
	if c.wasDenied && d.ID != "" {
		h.settlement = guesser.Guess(&c.Request)
	}
	if h.settlement != nil || d.Lease > 0 && !c.released {
		p.keep(ctx, h, d.Lease)
	}
	return h.settlement != nil
}

func (p *player) charge(ctx context.Context, c *call) error {
	if !p.policies[c.Policy] || c.Cost == 0 && len(c.Costs) == 0 {
		return nil
	}
	out, err := p.Charge(ctx, c.Request)
	p.countCrossings(out.Warnings)
	return err
}

func (p *player) recorded(out engine.Recorded, err error) {
	p.countCrossings(out.Warnings)
	p.fail(err)
}

func (p *player) countCrossings(warnings []engine.Warning) {
	for _, w := range warnings {
		if w.Crossed {
			p.limits[w.Limit].counts.Warnings++
		}
	}
}

func (p *player) countAdmission(applied stats.Applied) {
	if applied != p.applied {
		p.flushAdmissions()
		p.applied = applied
	}
	p.admissions++
}

func (p *player) flushAdmissions() {
	for name := range p.applied.Limits() {
		p.limits[name].counts.Admitted += p.admissions
	}
	p.admissions = 0
}
