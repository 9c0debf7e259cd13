package tui

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

const planPolicies = `
[limits.llm.requests]
kind = "ring"
per = ["agent"]
counts = "calls"
cap = 2
window = "1m"
tier = "plan"
caps = { pro = 60 }
ban = { after = 3, within = "1m", for = "15m" }

[limits.llm.tokens]
kind = "bucket"
per = ["agent"]
counts = "tokens"
cap = 2_000
window = "1m"

[limits.llm.budget]
kind = "quota"
per = ["org"]
when = { org = "*" }
counts = "cents"
cap = 500
period = "month"
warn_at = "80%"
`

func (l limiter) prompt(id string, tokens, cents int64, args ...string) {
	costs := engine.Costs{"tokens": tokens, "cents": cents}
	must.Get(l.Take(l.t.Context(), engine.Request{Policy: "llm", Attrs: attrs(args...), Costs: costs, ID: id}))
}

// withPlans has an agent in debt, whose organization is warned, and one that is banned.
func withPlans(t *testing.T) limiter {
	l := newLimiter(t, planPolicies)
	l.prompt("r1", 100, 1, "agent=a7", "org=acme", "plan=pro")
	must.Get(l.Settle(t.Context(), engine.Settlement{ID: "r1", Costs: engine.Costs{"tokens": 2750, "cents": 400}}))
	for range 6 {
		l.prompt("", 10, 1, "agent=rude")
	}
	return l
}

func TestRowsShowTierUnitDebtWarningAndBan(t *testing.T) {
	t.Parallel()
	l := withPlans(t)
	for _, width := range []int{80, 120} {
		term := watch(t, l, width, 24)
		term.see("Overview", "Quotas", "llm.requests…1 banned", "2,000 tokens / 1m", "rude…BANNED…15m", "a7…pro", "a7…DEBT", "acme…WARN")
		term.press("2")
		term.see("a7…2,750/2,000 tokens  DEBT 750")
		term.press("3")
		term.see("agent…plan…calls", "rude…2/2 calls…BANNED 15m", "a7…pro…1/60 calls")
		term.press("7")
		term.see("llm.requests…1 banned", "caps by plan: pro 60 · bans for 15m after 3 strikes in 1m")
		term.press("G")
		term.see("when org is given · warns at 80%")
	}
}

func TestAQuotaTellsWhenItResetsAndRunsOut(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, planPolicies)
	l.prompt("", 1, 100, "agent=a", "org=fast")
	l.prompt("", 1, 1, "agent=b", "org=slow")
	l.clock.Advance(engine.Day)
	left := must.Get(l.Keys(t.Context(), engine.KeyQuery{Limit: "llm.budget"})).Keys[0].ResetsIn
	term := watch(t, l, 80, 24)
	term.press("9")
	term.see("at this pace", "▌fast…100/500…out in 4d", "!slow…out in")
	term.press("p")
	term.see("PAUSED")
	var reset time.Time
	term.inside(func(m *model) { reset = m.poll.asOf.Add(time.Duration(left)).Round(time.Minute) })
	term.see("slow…" + reset.Format("2 Jan 15:04"))
	term.press("p", enter)
	term.see("Resets on …, in "+countdown(left)+".", "At this pace it runs out in 4d.")
}

func TestABanIsExplainedAndLifted(t *testing.T) {
	t.Parallel()
	l := withPlans(t)
	term := watch(t, l, 80, 24)
	term.see("▌rude", "r lift ban")
	term.press(enter)
	term.see("✗ DENIED by llm.requests", "do not prolong it", "Banned until …bans for 15m after 3 strikes", "in 15m.",
		"cap 2  for any plan without its own", "llm.budget is left out: org is not given.")
	term.press("r")
	term.see("Lift the ban of agent=rude under llm.requests?", "$ sluice reset llm.requests agent=rude")
	term.press("y")
	term.see("✓ PASSES now with room for 2 calls", "!lift ban")
	for range 3 {
		l.prompt("", 10, 1, "agent=rude")
	}
	term.press("?", esc)
	term.see("It has 1 strike.", "!would start a ban")
	l.prompt("", 10, 1, "agent=rude")
	term.see("It has 2 strikes.", "This call would start a ban of 15m.")
}

func TestDenialsShowBansCostsAndWarnings(t *testing.T) {
	t.Parallel()
	l := withPlans(t)
	l.prompt("", 1234, 1, "agent=a7", "plan=pro")
	term := watch(t, l, 80, 24)
	term.press("6")
	term.see("▌  rude BANNED", "r lift ban", "BAN …llm.requests…agent=rude…for 15m", "banned…agent=rude", "WARN…llm.budget…org=acme…at 80%", "denied…llm.tokens…1,234 tokens")
	term.press(tabKey, enter)
	term.see("✗ DENIED by llm.tokens", "its debt of 750", "costs 1 cent and 1,234 tokens")
}

func TestExplainBorrowsFromTheLatestCallAndTakesChanges(t *testing.T) {
	t.Parallel()
	term := watch(t, withPlans(t), 120, 36)
	term.press("2")
	term.see("resets", "▌a7")
	term.press(enter)
	term.see("costs 1 cent and 100 tokens, with plan=pro and org=acme", "cap 60  for plan=pro from the limit", "acme…400/500 cents", "warning mark of 80%")
	term.press("a")
	term.see("$ sluice peek llm agent=a7 org=acme plan=pro --cost cents=1", "--cost tokens=100")
	term.press("fresh", tabKey, tabKey, "free", tabKey, "2001", enter)
	term.see("A cost of 2,001 tokens is outside", "cap 2  for any plan without its own")
}

const conditionalPolicies = `
[limits.web.network]
kind = "window"
per = ["client"]
prefix = { client = [24, 56] }
when = { path = ["/old/*", "/api/*"] }
unless = { path = "/old/*", client = "10.0.0.0/8" }
cap = 5
window = "1h"

[limits.web.user]
kind = "window"
per = ["user"]
when = { user = "*" }
replaces = ["network"]
cap = 50
window = "1h"
`

func TestExplainFindsACallThatTheLimitAppliesTo(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, conditionalPolicies)
	l.take("web", 1, "client=192.0.2.7", "path=/api/a")
	l.take("web", 1, "client=192.0.2.8", "path=/api/b", "user=ann")
	l.take("web", 1, "client=192.0.2.9", "path=/about")
	// A charge is no call to go by, so this key stands for one whose calls have left the record.
	must.Get(l.Charge(t.Context(), engine.Request{Policy: "web", Cost: 5, Attrs: attrs("client=198.51.100.1", "path=/api/c")}))
	term := watch(t, l, 100, 30)
	term.see("▌198.51.100.0/24")
	term.press(enter)
	term.see("✗ DENIED by web.network", `with path=/api/(new)`, "web.user left out: user is not given")
	term.press(esc, "j")
	term.see("▌192.0.2.0/24")
	term.press(enter)
	term.see("✓ PASSES now with room for 4", "with path=/api/a", "allowed…client=192.0.2.9")
	term.press("a", tabKey, "ann", enter)
	term.see("web.network is left out: web.user replaces it.")
}

func TestTheExampleCallMakesAKey(t *testing.T) {
	for _, policies := range []string{testPolicies, planPolicies, conditionalPolicies} {
		status := must.Get(newLimiter(t, policies).Status(t.Context()))
		for _, limit := range status.Limits {
			l := newLimiter(t, policies)
			call := exampleCall(status, limit.Limit)
			must.Get(l.Take(t.Context(), call))
			if must.Get(l.Keys(t.Context(), engine.KeyQuery{Limit: limit.Name})).Total != 1 {
				t.Errorf("%+v makes no key of %s", call, limit.Name)
			}
		}
	}
}

func TestFormsFoldAwayWhatIsUnused(t *testing.T) {
	t.Parallel()
	l := withPlans(t)
	term := watch(t, l, 80, 24)
	term.press("9e")
	term.see("▌cap", "period…month", "when…org=*", "warn_at…80%", "ctrl+o more fields", "!tier…none")
	term.press(tabKey, right)
	term.see("‹ year ›", "$ sluice set llm.budget period=year")
	term.press(ctrlO)
	term.see("▌wait", "tier…none")
	term.press(tabKey, tabKey, tabKey, tabKey, "org=internal-*", tabKey, tabKey, "plan")
	term.see("▌tier…!", "a tier needs caps")
	term.press(tabKey, "pro=900", ctrlO)
	term.see("!prefix…none", "No more and no fewer denials")
	term.press(enter)
	term.see("✓")
	got, _ := frame{status: must.Get(l.Status(t.Context()))}.limit("llm.budget")
	if text := fmt.Sprint(got.Period, got.Unless, got.Tier, got.Caps); text != "yearmap[org:[internal-*]]planmap[pro:900]" {
		t.Errorf("the limit has %s", text)
	}
}

func TestOverridesByPatternAndKeysThatLookLikeOne(t *testing.T) {
	t.Parallel()
	l := newLimiter(t, testPolicies)
	l.take("usage", 1, "agent=bot-*")
	term := watch(t, l, 100, 24)
	term.see(`▌"bot-*"`)
	l.clock.Advance(engine.Minute) // now only Exact can name it
	term.see("bot-*…idle")
	term.press("ry")
	term.see("✓ reset")
	term.press("b")
	term.see("read as…this very text", "--exact --block")
	term.press(enter)
	term.see("BLOCKED")
	if l.passes("agent=bot-*") || !l.passes("agent=bot-1") {
		t.Fatal("the key's text was read as a pattern")
	}
	term.press("7o", "bot-*", tabKey, tabKey, right)
	term.see("read as…a pattern", "agent~='bot-*' --block")
	term.press(enter)
	term.see("agent~='bot-*'…block…ann")
	if l.passes("agent=bot-1") {
		t.Fatal("the pattern blocks nobody")
	}
	l.take("usage", 1, "agent=bot-1")
	term.press(tabKey, "G")
	term.see("▌agent~=")
	term.press(enter)
	term.see("An override blocks it.", "from an override of agent~='bot-*' by ann", "with agent=bot-1")
	term.press("d")
	term.see("agent~='bot-*' --clear")
	term.press("y")
	term.see("✓ PASSES")
	if l.passes("agent=bot-*") {
		t.Error("the exact override went too")
	}
}
