package replay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/test/must"
)

const tokens = `[limits.llm.tokens]
kind = "window"
per = []
counts = "tokens"
cap = 100
window = "1m"
`

func withPolicies(mapping string, texts ...string) Options {
	o := using()
	o.Map = must.Get(engine.ParseAttrs(strings.Fields(mapping)...))
	for _, text := range texts {
		o.Sets = append(o.Sets, Set{Limits: must.Get(policy.Parse("policies.toml", []byte(text)))})
	}
	return o
}

func wantOutcome(t *testing.T, r Report, admitted, denied int64) {
	t.Helper()
	if r.Admitted != admitted || r.Denied != denied {
		t.Errorf("%d admitted and %d denied, want %d and %d", r.Admitted, r.Denied, admitted, denied)
	}
}

// Each recording spends 0, 60, 41 and 40 tokens, so only the third call is denied.
func TestWhereANamedCostComesFrom(t *testing.T) {
	const logLine = `192.0.2.1 - - [31/Jan/2026:12:00:00 +0000] "GET / HTTP/1.1" 200 `
	for name, c := range map[string]struct{ mapping, text string }{
		"its column": {"", "time,Tokens,cost\n0,0,0.00\n1,60,0.12\n2,41.0,0.08\n3,40,0.08"},
		"mapped":     {"cost.tokens=n", "time,n\n0,0\n1,60\n2,41\n3,40"},
		"a sum":      {"cost.tokens=in+out", "time,in,out\n0,0,0\n1,59,1\n2,1,40\n3,0,40"},
		"nested": {"cost.tokens=use.in+use.out", `{"ts":0,"use":{"in":0,"out":"-"}}
{"ts":1,"use":{"in":59,"out":1}}
{"ts":2,"use":{"in":1,"out":4e1}}
{"ts":3,"use":{"in":0,"out":40}}`},
		"json": {"", `{"time":0,"costs":{"tokens":0}}
{"time":1,"tokens":60}
{"time":2,"attrs":{"tokens":"41"}}
{"time":3,"tokens":99,"costs":{"tokens":40,"other":1}}`},
		"access log": {"cost.tokens=bytes", logLine + "-\n" + logLine + "60\n" + logLine + "41\n" + logLine + "40\n"},
	} {
		t.Run(name, func(t *testing.T) { wantOutcome(t, mustRun(t, c.text, withPolicies(c.mapping, tokens)), 3, 1) })
	}
}

func TestAPlainCostMayBeASumOrNothing(t *testing.T) {
	const policies = `limits.web.bytes = { kind = "ring", per = [], cap = 100, window = "1m" }
limits.web.calls = { kind = "window", per = [], counts = "calls", cap = 4, window = "1m" }`
	// Free calls take no bytes, so the 100th fits, but they are calls.
	r := mustRun(t, "time,a,b\n0,90,9\n1,0,0\n2,-,-\n3,1,0\n4,0,0", withPolicies("cost=a+b", policies))
	wantOutcome(t, r, 4, 1)
	if _, trouble := try(t, "time,a,b\n0,1,1\n1,1,", withPolicies("cost=a+b", policies)); fmt.Sprint(trouble) != "[line 3: the cost is empty]" {
		t.Error(trouble)
	}
}

func TestTroubleWithCostsIsNamed(t *testing.T) {
	for _, c := range []struct{ mapping, text, want string }{
		{"", "time,n\n0,1", `line 2: cost "tokens" is missing: the line has [time, n], and --map cost.tokens=NAME`},
		{"", "time,tokens\n0,", `line 2: cost "tokens" is empty`},
		{"", "time,tokens\n0,-1", `line 2: tokens "-1" is not a number of 0 or more`},
		{"", "time,tokens\n0,1.200", `line 2: tokens "1.200" is not a whole number`},
		{"", "time;tokens\n0;1.000", "--decimal-mark"},
		{"cost.tokens=n+m", "time,n\n0,1", "--map cost.tokens=n+m: the line has only [time, n]"},
		{"cost.tokens=m", `{"time":0,"n":1}`, "--map cost.tokens=m: the line has only [time, n]"},
		{"cost.token=n", "time,n\n0,1", "did you mean cost.tokens"},
		{"tokens=n", "time,n\n0,1", "write --map cost.tokens=n"},
		{"", `{"time":0,"action":"settle","costs":{}}`, "line 1: a settle needs an id"},
		{"", `{"time":0,"action":"charge","attrs":{}}`, "line 1: a charge needs a cost"},
	} {
		if _, trouble := try(t, c.text, withPolicies(c.mapping, tokens)); !strings.Contains(strings.Join(trouble, " "), c.want) {
			t.Errorf("%q: got %q, want %q", c.text, trouble, c.want)
		}
	}
}

func TestSettlementsAndChargesArePlayed(t *testing.T) {
	const text = `{"time":0,"id":"a","costs":{"tokens":100},"decision":{"allowed":true}}
{"time":5,"action":"settle","id":"a","costs":{"tokens":10}}
{"time":6,"action":"settle","id":"older","costs":{"tokens":500}}
{"time":7,"costs":{"tokens":50}}
{"time":8,"action":"charge","costs":{"tokens":40}}
{"time":8,"action":"charge","costs":{"cents":40}}
{"time":9,"costs":{"tokens":1}}`
	// A slot that the recording did not have is held until the settlement, and not for Hold.
	const slots = "[limits.llm.running]\nkind = 'slots'\nper = []\ncap = 9\nlease = '2s'\n"
	for _, policies := range []string{tokens, tokens + slots} {
		r := mustRun(t, text, withPolicies("", policies))
		wantOutcome(t, r, 2, 1)
		if r.Settlements != 2 || r.Charges != 2 {
			t.Errorf("%+v", r)
		}
	}
}

func TestANewlyAdmittedCallIsSettledLikeTheOthers(t *testing.T) {
	const text = `{"time":0,"policy":"llm","id":"a","costs":{"tokens":0},"decision":{"allowed":true}}
{"time":1,"policy":"llm","action":"settle","id":"a","costs":{"tokens":60}}
{"time":2,"policy":"llm","id":"b","costs":{"tokens":0},"decision":{"allowed":false}}
{"time":9,"policy":"llm","id":"c","costs":{"tokens":0},"decision":{"allowed":false}}`
	r := mustRun(t, text, withPolicies("", tokens))
	wantOutcome(t, r, 2, 1)
	if r.GuessedSettlements != 1 {
		t.Errorf("%d guesses", r.GuessedSettlements)
	}
}

func TestQuotasFollowTheDatesOfTheRecording(t *testing.T) {
	const daily = "[limits.api.daily]\nkind = 'quota'\nper = []\ncap = 1\nperiod = 'day'\n"
	const text = "time\n2026-07-01T21:59:58Z\n2026-07-01T21:59:59Z\n2026-07-01T22:00:00Z\n"
	r := mustRun(t, text, withPolicies("", daily+"zone = 'Europe/Berlin'", daily))
	wantOutcome(t, r, 2, 1)
	if r.Against.Admitted != 1 {
		t.Errorf("%d admitted in one day of UTC", r.Against.Admitted)
	}
	wantOutcome(t, mustRun(t, "time\n0\n86399.9\n86400", withPolicies("", daily)), 2, 1)
}

const conditional = `[limits.web.networks]
kind = "window"
per = ["client"]
prefix = { client = [24, 56] }
cap = 2
window = "1m"
tier = "plan"
caps = { pro = 100 }
warn_at = "100%"
ban = { after = 2, for = "1h" }

[limits.web.users]
kind = "window"
per = ["user"]
when = { user = "*" }
cap = 1
window = "1m"

[limits.web.uploads]
kind = "window"
per = ["repo"]
when = { method = "PUT" }
counts = "size"
cap = 1
window = "1m"
`

func TestOnlyTheLimitsThatApplyNeedAnythingOrCount(t *testing.T) {
	const text = "time,client,user\n0,10.0.0.1,\n1,10.0.0.2,ann\n2,10.0.0.3,\n3,10.0.0.4,\n100,10.0.0.5,\n"
	r := mustRun(t, text, withPolicies("", conditional))
	var got []string
	for _, l := range r.Limits {
		got = append(got, fmt.Sprint(l.Limit, " ", l.Admitted, l.Denied, l.Warnings, l.Bans, l.Keys))
	}
	want := "web.networks 2 3 1 1 [{client=10.0.0.0/24 3 0 1 0}] web.uploads 0 0 0 0 [] web.users 1 0 0 0 []"
	if strings.Join(got, " ") != want || fmt.Sprint(r.Unseen) != "[{web plan} {web repo} {web method}]" {
		t.Errorf("got %s, unseen %v", got, r.Unseen)
	}
	_, trouble := try(t, "time,client,method\n0,a,GET\n1,a,PUT", withPolicies("", conditional))
	if len(trouble) != 1 || !strings.Contains(trouble[0], `line 3: cost "size" is missing`) {
		t.Errorf("got %q", trouble)
	}
}

func TestADashInAnAccessLogIsNoUser(t *testing.T) {
	const line = `192.0.2.1 - - [31/Jan/2026:12:00:00 +0000] "GET / HTTP/1.1" 200 5` + "\n"
	wantOutcome(t, mustRun(t, line+line, withPolicies("", conditional)), 2, 0)
}
