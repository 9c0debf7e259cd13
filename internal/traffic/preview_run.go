package traffic

import (
	"context"
	"maps"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

// run is one engine going through the record.
type run struct {
	*Player
	*presets
	waits admin.Waits
	// guesses counts the settlements that were made up.
	guesses   int64
	errors    int64
	lastError error
	// joint has the parts of a request that have come so far, and partsAnswered what to tell of each.
	joint         engine.Joint
	partsAnswered []func(*engine.Decision)
	// isDetailed asks for each decision's Rooms and Trace.
	isDetailed bool
	// corrected, if set, is told of each settlement that is made, and each refund that is tried.
	corrected func(engine.Settlement, admin.Action)
}

func newRun(ctx context.Context, limits []engine.Limit, s *presets) (r *run, err error) {
	r = &run{presets: s}
	r.Player, err = NewPlayer(engine.Options{})
	if err != nil {
		return nil, err
	}
	_, err = r.Apply(ctx, engine.Update{Limits: limits, Overrides: s.overrides})
	return r, err
}

// take plays a recorded take, and calls answered now or after its wait. An error comes as a denial.
func (r *run) take(ctx context.Context, e *event, answered func(*engine.Decision)) {
	r.AdvanceTo(r.began + int64(e.elapsed))
	if e.part.Of > 0 {
		r.takePart(ctx, e, answered)
		return
	}
	req := e.Request
	req.LimitsWait = req.LimitsWait || r.assumeProxied
	req.WithRooms, req.WithTrace = r.isDetailed, r.isDetailed
	var guess *engine.Settlement
	if !e.decision.Allowed {
		guess = r.guesser.Guess(&req)
	}
	// Nothing on record would end a slot that the call gets only here.
	if _, ended := r.ended[e.seq]; e.decision.Lease == 0 && r.typicalHold > 0 && guess == nil && !ended {
		req.Lease = r.typicalHold
	}
	r.Play(ctx, &req, func(d engine.Decision, err error) {
		r.waits.Add(&d)
		if err != nil {
			r.errors++
			r.lastError = err
		}
		answered(&d)
		if d.Allowed && guess != nil && d.ID != "" && !d.Replayed {
			r.settleLater(ctx, d.ID, *guess)
		}
	})
}

func (r *run) settleLater(ctx context.Context, id string, guess engine.Settlement) {
	guess.ID = id
	r.guesses++
	r.Clock.At(r.Now().Add(r.typicalHold), func() {
		out, _ := r.Settle(ctx, guess) // a retry with its id may have been settled first
		r.tellCorrection(guess, admin.ActionSettle, out)
	})
}

func (r *run) describeGuesses() string {
	return "real costs are guessed from other settlements for " + show.Plural(r.guesses, "call") + " denied then and admitted here"
}

// repeat plays any call but a take. One that the edit makes invalid changes nothing, as it would for real.
func (r *run) repeat(ctx context.Context, e *event) (isNewCharge bool) {
	r.AdvanceTo(r.began + int64(e.elapsed))
	if e.action == admin.ActionCharge {
		out, err := r.Charge(ctx, e.Request)
		return err == nil && !out.Replayed
	}
	s, action := e.settlement(), e.action
	if r.corrected != nil {
		s.Costs = maps.Clone(s.Costs) // the event is reused before a delayed call is made
	}
	r.FollowUp(ctx, action, s, func(out engine.Recorded, _ error) { r.tellCorrection(s, action, out) })
	return false
}

func (r *run) tellCorrection(s engine.Settlement, action admin.Action, out engine.Recorded) {
	if r.corrected != nil && (out.Limits > 0 || action == admin.ActionRefund) {
		r.corrected(s, action)
	}
}
