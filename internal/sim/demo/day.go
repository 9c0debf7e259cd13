package demo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// dayStep is the time that one step of the day before the demo stands for.
const (
	dayStep        = time.Second
	stepsInDayStep = float64(dayStep / Step)
)

// An invoice that was flooded during that day, and a payer who was refused because of it.
const (
	FloodedBefore = "inv-1877"
	Bystander     = "hana"
)

// An incident is some callers who misbehaved for a while.
type incident struct {
	// ago is when it began.
	ago, lasts time.Duration
	// rate is its most calls a second.
	rate float64
	call func(c *Callers)
}

var incidents = []incident{
	{21 * time.Hour, 50 * time.Minute, 3, func(c *Callers) {
		c.call(request("clone", 1, "client", BuildHost), c.between(40*time.Second, 150*time.Second))
	}},
	{16*time.Hour + 20*time.Minute, 70 * time.Minute, 6, func(c *Callers) { c.call(request("usage", 8, "agent", "backfill"), 0) }},
	{6 * time.Hour, 80 * time.Minute, 7, func(c *Callers) {
		payer := fmt.Sprintf("bot-%03d", c.random.IntN(150))
		if c.random.IntN(200) == 0 {
			payer = Bystander
		}
		c.call(request("payment", 1, "invoice", FloodedBefore, "payer", payer), 0)
	}},
	{3 * time.Hour, 40 * time.Minute, 3, func(c *Callers) { c.prompt(Hammering, "", "free", 400) }},
	{45 * time.Minute, 12 * time.Minute, 12, func(c *Callers) { c.call(request("usage", 20, "agent", Runaway), 0) }},
}

// stepOfDay makes one step's calls, at a time that is ago before the demo. The last one ends all work instead.
func (c *Callers) stepOfDay(ctx context.Context, at time.Time, ago time.Duration, isLast bool) error {
	if isLast {
		c.now += time.Hour
		return errors.Join(c.finishWork(ctx)...)
	}
	errs := c.finishWork(ctx)
	c.dayCalls(at, ago)
	c.now += dayStep
	return errors.Join(append(errs, c.send(ctx))...)
}

// dayCalls are far fewer than the demo's own, so that a day takes only a moment.
func (c *Callers) dayCalls(at time.Time, ago time.Duration) {
	const busiestHour, meanRate = 14, 2
	hour := float64(at.Hour()) + float64(at.Minute())/60
	rate := meanRate * (1 + 0.65*math.Cos(2*math.Pi*(hour-busiestHour)/24)) * c.wave(97*time.Minute, 0.12) * c.wave(11*time.Minute, 0.2)
	for range c.calls(rate * stepsInDayStep) {
		c.everydayCall()
	}
	for _, i := range incidents {
		if into := i.ago - ago; into >= 0 && into < i.lasts {
			for range c.calls(i.rate * stepsInDayStep * math.Sin(math.Pi*into.Seconds()/i.lasts.Seconds())) {
				i.call(c)
			}
		}
	}
}

func (c *Callers) everydayCall() {
	switch share := c.random.IntN(100); {
	case share < 62:
		c.call(request("usage", 1+c.random.IntN(3), "agent", steadyAgents[c.random.IntN(len(steadyAgents))].name), 0)
	case share < 80:
		c.call(request("search", 1, "user", c.pick(users)), 0)
	case share < 92:
		invoice := fmt.Sprintf("inv-%d", 1000+int(c.now.Minutes()/2)+c.random.IntN(3))
		c.call(request("payment", 1, "invoice", invoice, "payer", c.pick(payers)), 0)
	case share < 96:
		c.call(request("fetch", 1, "client", c.pick(mirrors)), c.between(time.Second, 6*time.Second))
	default:
		// The spendthrift is to reach its warning mark only when the demo begins.
		if agent := llmAgents[c.random.IntN(len(llmAgents))]; agent.org != Spendthrift {
			c.prompt(agent.name, agent.org, agent.plan, agent.tokens)
		}
	}
}
