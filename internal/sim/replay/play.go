package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// playAll plays the calls in order, and lets the last waits end.
func (r *run) playAll(ctx context.Context) error {
	c := new(call)
	var played int64
	err := r.sorter.each(func(p place, packed []byte) error {
		if r.trial != nil && r.trial.unanswered > 0 && r.trial.call == c {
			c = new(call)
		}
		c.unpack(p, packed)
		if played == 0 {
			r.begin(ctx, c.at)
		}
		played++
		if r.joint != nil && !r.joint.goesOnWith(c) {
			if err := r.playGathered(ctx); err != nil {
				return err
			}
		}
		if err := r.blame(c.line, r.play(ctx, c)); err != nil {
			return err
		}
		return r.tell(ctx, played, r.sorter.calls)
	})
	if err != nil {
		return err
	}
	if err := r.playGathered(ctx); err != nil {
		return err
	}
	for _, p := range r.players {
		p.Finish()
	}
	return r.failure()
}

// begin sets the clocks to the first call, and then puts the overrides in force.
func (r *run) begin(ctx context.Context, at int64) {
	r.began = at
	for set, p := range r.players {
		p.AdvanceTo(at)
		r.outcome(set).OverridesLeftOut = p.override(ctx, r.Overrides)
	}
}

// blame makes a bad line of an error that a line has caused, and returns any other.
func (r *run) blame(line int, err error) error {
	switch {
	case err == nil:
		return nil
	case isBadLine(err):
		r.reject(&BadLine{line, err.Error()})
		return nil
	}
	return fmt.Errorf("line %d: %w", line, err)
}

func (r *run) play(ctx context.Context, c *call) error {
	r.report.Covers = engine.Duration(c.at - r.began)
	for _, p := range r.players {
		p.AdvanceTo(c.at)
	}
	if c.part.Of != 0 {
		r.gather(c)
		return nil
	}
	if r.sawFreeCall && (c.costGiven || c.action == admin.ActionTake) {
		c.setCost(freeable, c.Cost)
		c.Cost = max(c.Cost, 1)
	}
	switch c.action {
	case admin.ActionTake:
		return r.playTake(ctx, c)
	case admin.ActionCharge:
		return r.playCharge(ctx, c)
	}
	s := engine.Settlement{ID: c.ID, Cost: engine.Count{N: c.Cost, Present: c.costGiven}, Costs: c.Costs}
	for _, p := range r.players {
		p.FollowUp(ctx, c.action, s, p.recorded)
	}
	if err := r.failure(); err != nil {
		return err
	}
	if c.action == admin.ActionSettle {
		r.report.Settlements++
		r.guesser.Settled(c.Policy, s)
	}
	return nil
}

func (r *run) playCharge(ctx context.Context, c *call) error {
	for _, p := range r.players {
		if err := p.charge(ctx, c); err != nil {
			return err
		}
	}
	r.report.Charges++
	return nil
}

// A trial is one take under each set. It is counted once all have answered.
type trial struct {
	call       *call
	decisions  [maxSets]engine.Decision
	unanswered int
	guessed    bool
	err        error
	// answer is made once for each set, since nearly every trial is over at once and is used again.
	answer [maxSets]func(engine.Decision, error)
}

func (r *run) newTrial(ctx context.Context) *trial {
	t := new(trial)
	for set, p := range r.players {
		t.answer[set] = func(d engine.Decision, err error) {
			t.decisions[set] = d
			t.err = cmp.Or(t.err, err)
			if d.Allowed && !d.Replayed && p.startWork(ctx, t.call, &r.guesser, &d) {
				t.guessed = true
			}
			t.unanswered--
			if t.unanswered == 0 {
				r.conclude(t, p)
			}
		}
	}
	return t
}

func (r *run) playTake(ctx context.Context, c *call) error {
	if r.trial == nil || r.trial.unanswered > 0 {
		r.trial = r.newTrial(ctx)
	}
	t := r.trial
	t.call, t.unanswered, t.guessed, t.err = c, len(r.players), false, nil
	c.WithTrace = true
	for set, p := range r.players {
		if p.policies[c.Policy] {
			p.Play(ctx, &c.Request, t.answer[set])
		} else { // whatever is for a policy that the set does not have is admitted
			t.answer[set](engine.Decision{Allowed: true, Trace: new(engine.Trace)}, nil)
		}
	}
	if c.ID != "" && !c.wasDenied && t.err == nil {
		r.guesser.Admitted(&c.Request)
	}
	return r.failure()
}

// conclude counts a trial, or deals with its error.
func (r *run) conclude(t *trial, last *player) {
	switch {
	case t.err != nil && isBadLine(t.err):
		r.reject(&BadLine{t.call.line, t.err.Error()})
	case t.err != nil:
		last.failure = t.err
	default:
		if t.guessed {
			r.report.GuessedSettlements++
		}
		r.count(t.call, &t.decisions)
	}
}

func isBadLine(err error) bool {
	return errors.Is(err, engine.ErrInvalid) || errors.Is(err, engine.ErrConflict)
}

// failure returns the first that a player has met, and clears them.
func (r *run) failure() (err error) {
	for _, p := range r.players {
		err = cmp.Or(err, p.failure)
		p.failure = nil
	}
	return err
}
