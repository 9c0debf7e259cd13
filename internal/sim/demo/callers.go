package demo

import (
	"fmt"
	"math"
	"time"

	"github.com/sluice/sluice/engine"
)

// Three who misbehave.
const (
	Runaway   = "crawler-7"
	Flooded   = "inv-2041"
	BuildHost = "10.0.4.17"
)

// Each steady agent spends about perMinute. Some were already at work when the
// demo began, and the others join later, so their windows end at different times.
var steadyAgents = []struct {
	name             string
	perMinute, spent float64
	joins            time.Duration
}{
	{"acme", 2400, 1500, 0}, {"billing", 420, 430, 0}, {"indexer", 300, 520, 0}, {"support-bot", 260, 350, 0},
	{"translator", 180, 260, 0}, {"mailer", 340, 170, 0}, {"reports", 120, 110, 0}, {"triage", 90, 60, 0},
	{"summarizer", 780, 40, 1}, {"code-review", 700, 20, 3}, {"scheduler", 150, 10, 5}, {"ocr-worker", 740, 30, 8},
	{"fraud-check", 560, 10, 11}, {"onboarding", 200, 10, 14}, {"embedder", 800, 10, 18}, {"moderation", 480, 10, 22},
	{"changelog", 80, 10, 27}, {"forecast", 620, 10, 31}, {"backfill", 760, 10, 36}, {"pager", 60, 10, 41},
	{"geocoder", 380, 10, 46}, {"audit", 140, 10, 52},
}

var (
	payers  = []string{"ann", "bo", "chen", "dara", "eli", "femi", "gus", "hana", "ivo", "jun", "kai", "lena"}
	users   = []string{"maya", "noor", "omar", "pia", "quinn", "ravi", "sol", "tess"}
	repos   = []string{"web.git", "api.git", "infra.git", "docs.git", "mobile.git"}
	mirrors = []string{"10.0.1.5", "10.0.1.6", "10.0.1.9", "10.0.1.12", "10.0.1.14"}
)

func request(policy string, cost int, attrs ...string) engine.Request {
	r := engine.Request{Policy: policy, Cost: int64(cost)}
	for i := 0; i < len(attrs); i += 2 {
		r.Attrs = append(r.Attrs, engine.Attr{Name: attrs[i], Value: attrs[i+1]})
	}
	return r
}

// wave swings about 1, by up to depth, so that the charts have a shape.
func (c *Callers) wave(period time.Duration, depth float64) float64 {
	return 1 + depth*math.Sin(2*math.Pi*c.now.Seconds()/period.Seconds())
}

// opening returns n in the first step, which stands for the calls made before it.
func (c *Callers) opening(n int) int {
	if c.now == 0 {
		return n
	}
	return 0
}

// spend makes an agent's earlier calls. They are small enough to pass a lower
// cap one by one, or a preview of that cap would mislead.
func (c *Callers) spend(agent string, total int) {
	const most = 100
	for ; total > 0; total -= most {
		c.call(request("usage", min(total, most), "agent", agent), 0)
	}
}

func (c *Callers) agents() {
	const meanCost = 2
	for _, agent := range steadyAgents {
		joins := agent.joins * time.Second
		if c.now == joins {
			c.spend(agent.name, int(agent.spent))
		}
		if c.now > joins {
			for range c.calls(agent.perMinute / 60 / meanCost * c.wave(20*time.Second, 0.35)) {
				c.call(request("usage", 1+c.random.IntN(2*meanCost-1), "agent", agent.name), 0)
			}
		}
	}
	if c.now == 0 {
		c.spend(Runaway, 1100)
	}
	for range c.calls(22 * c.wave(33*time.Second, 0.6)) {
		c.call(request("usage", 20, "agent", Runaway), 0)
	}
}

func (c *Callers) payers() {
	// Invoices come due one after another, and each gets a few payments.
	for range c.opening(7) + c.calls(1.1) {
		invoice := fmt.Sprintf("inv-%d", 2100+int(c.now.Seconds()/5)+c.random.IntN(10))
		c.call(request("payment", 1, "invoice", invoice, "payer", c.pick(payers)), 0)
	}
	rate := 3 * c.wave(17*time.Second, 0.9)
	if c.now < time.Second { // it opens with a rush
		rate = 8
	}
	for range c.opening(4) + c.calls(rate) {
		c.call(request("payment", 1, "invoice", Flooded, "payer", fmt.Sprintf("bot-%03d", c.random.IntN(1000))), 0)
	}
}

func (c *Callers) gitClients() {
	git := func(policy, client, repo string, least, most time.Duration) {
		r := request(policy, 1, "client", client)
		r.Note = repo
		c.call(r, c.between(least, most))
	}
	for range c.opening(5) + c.calls(0.9) {
		git("clone", fmt.Sprintf("10.0.%d.%d", 7+c.random.IntN(3), 20+7*c.random.IntN(20)), c.pick(repos), 4*time.Second, 20*time.Second)
	}
	for i, mirror := range mirrors {
		for range c.opening(5-i) + c.calls(2.2/float64(1+i)) {
			git("fetch", mirror, c.pick(repos), time.Second, 6*time.Second)
		}
	}
}

// searchers has one user who searches a little faster than the shadow limit allows.
func (c *Callers) searchers() {
	for i, user := range users {
		rate := 2.6 * math.Pow(0.85, float64(i)) * c.wave(time.Duration(23+5*i)*time.Second, 0.6)
		if c.now == 0 {
			c.call(request("search", 28-3*i, "user", user), 0)
		}
		for range c.calls(rate) {
			c.call(request("search", 1, "user", user), 0)
		}
	}
}
