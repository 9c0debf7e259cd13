// Package demo simulates the callers of the starter policies, and of some of its
// own. They reach the limiter as any other caller would.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/nudge"
)

//go:embed more.toml
var morePolicies []byte

// Policies returns the starter policies with the demo's own, so that there is a limit of each kind.
func Policies(starter []byte) []byte { return slices.Concat(starter, []byte("\n"), morePolicies) }

// Step is the time that one call of [Callers.Step] stands for.
const Step = 50 * time.Millisecond

// Callers are the simulated callers.
type Callers struct {
	limiter engine.Limiter
	chances
	// prompts counts the calls to the llm policy, for their ids.
	prompts int
	// now is the time since the start.
	now time.Duration
	// calling are this step's calls, and running those that have been admitted and go on.
	calling   []call
	running   []work
	buildHost buildHost
}

type call struct {
	engine.Request
	// lasts is how long the work takes once it is admitted.
	lasts time.Duration
	// realCosts, if set, are settled when it ends.
	realCosts engine.Costs
}

type work struct {
	id        string
	until     time.Duration
	realCosts engine.Costs
}

// New returns callers who do the same thing each time.
func New(limiter engine.Limiter) *Callers {
	return &Callers{limiter: limiter, chances: newChances(2041), buildHost: buildHost{chances: newChances(4800)}}
}

// Run calls in real time until ctx ends. Like real callers these carry on after
// an error: the user may have deleted their policy, or a server may be taking over.
func (c *Callers) Run(ctx context.Context) {
	step := func() { _ = c.Step(ctx) }
	step()
	nudge.Every(ctx.Done(), Step, step)
}

// Step makes the calls of the next [Step] of time, and returns their errors.
func (c *Callers) Step(ctx context.Context) error {
	errs := append(c.finishWork(ctx), c.builders(ctx)...)
	c.agents()
	c.payers()
	c.gitClients()
	c.searchers()
	c.prompters()
	c.now += Step
	return errors.Join(append(errs, c.send(ctx))...)
}

// send makes this step's calls.
func (c *Callers) send(ctx context.Context) error {
	if len(c.calling) == 0 {
		return nil
	}
	var errs []error
	requests := make([]engine.Request, len(c.calling))
	for i, call := range c.calling {
		requests[i] = call.Request
	}
	results, err := c.limiter.Batch(ctx, requests)
	for i, result := range results {
		call := c.calling[i]
		if result.Err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", call.Policy, call.Attrs, result.Err))
		} else if result.Decision.Allowed && result.Decision.ID != "" {
			c.running = append(c.running, work{result.Decision.ID, c.now + call.lasts, call.realCosts})
		}
	}
	c.calling = c.calling[:0]
	return errors.Join(append(errs, err)...)
}

// finishWork settles or releases what is due. It tries again only while the limiter is away.
func (c *Callers) finishWork(ctx context.Context) (errs []error) {
	c.running = slices.DeleteFunc(c.running, func(w work) bool {
		if w.until > c.now {
			return false
		}
		var err error
		if w.realCosts != nil {
			_, err = c.limiter.Settle(ctx, engine.Settlement{ID: w.id, Costs: w.realCosts})
		} else {
			_, err = c.limiter.Release(ctx, w.id)
		}
		errs = append(errs, err)
		return !errors.Is(err, engine.ErrUnavailable)
	})
	return errs
}

// chances are random choices that are the same in each run.
type chances struct{ random *rand.Rand }

func newChances(seed uint64) chances { return chances{rand.New(rand.NewPCG(7, seed))} }

// calls returns how many calls fall in this step, at a mean rate a second.
func (ch chances) calls(rate float64) int { return int(rate*Step.Seconds() + ch.random.Float64()) }

func (c *Callers) call(request engine.Request, lasts time.Duration) {
	c.calling = append(c.calling, call{Request: request, lasts: lasts})
}

func (ch chances) between(least, most time.Duration) time.Duration {
	return least + time.Duration(ch.random.Int64N(int64(most-least)))
}

func (ch chances) pick(names []string) string { return names[ch.random.IntN(len(names))] }
