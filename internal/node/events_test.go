package node_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"encoding/json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

const planPolicies = `
[limits.llm.budget]
kind = "quota"
per = ["org"]
when = { org = "*" }
counts = "cents"
cap = 100
period = "day"
warn_at = "80%"

[limits.llm.requests]
kind = "window"
per = ["agent"]
counts = "calls"
cap = 5
window = "1m"
tier = "plan"
caps = { pro = 10 }

[limits.web.networks]
kind = "window"
per = ["client"]
prefix = { client = [24, 56] }
unless = { path = "/health" }
cap = 2
window = "1m"
ban = { after = 2, for = "15m" }

[limits.ssh.addresses]
kind = "window"
per = ["client"]
cap = 2
window = "1m"
`

func withPlans(t *testing.T) *fixture {
	f := &fixture{t: t, clock: new(engine.ManualClock)}
	f.Node = must.Get(node.InMemory("policies.toml", []byte(planPolicies), f.clock))
	return f
}

// spend takes an estimate in cents, and settles it if it passes.
func (f *fixture) spend(id, key string, estimate, actual int64) {
	d := must.Get(f.Take(f.t.Context(), engine.Request{Policy: "llm", Attrs: attrs(key), Costs: engine.Costs{"cents": estimate}, ID: id}))
	if d.Allowed {
		must.Get(f.Settle(f.t.Context(), engine.Settlement{ID: id, Costs: engine.Costs{"cents": actual}}))
	}
}

func (f *fixture) events(q admin.EventQuery) []admin.Event {
	return must.Get(f.Events(f.t.Context(), q)).Events
}

func TestTheRecordHoldsCostsSettlementsAndCharges(t *testing.T) {
	f, ctx := withPlans(t), t.Context()
	must.Get(f.Take(ctx, engine.Request{Policy: "llm", Attrs: attrs("agent=a org=o model=m"), Costs: engine.Costs{"cents": 0}, ID: "r"}))
	must.Get(f.Renew(ctx, "r"))
	must.Get(f.Settle(ctx, engine.Settlement{ID: "r", Cost: engine.Count{Present: true}, Costs: engine.Costs{"cents": 85}}))
	must.Get(f.Charge(ctx, engine.Request{Policy: "llm", Attrs: attrs("org=o"), Costs: engine.Costs{"cents": 5}}))
	want := []string{
		`"action":"take","policy":"llm","attrs":{"agent":"a","org":"o","model":"m"},"costs":{"cents":0},"id":"r","decision":{"allowed":true,"remaining":4,"id":"r"}}`,
		`"action":"renew","id":"r"}`,
		`"action":"settle","policy":"llm","attrs":{"org":"o","agent":"a"},"cost":0,"costs":{"cents":85},"id":"r",` +
			`"recorded":{"limits":1,"remaining":15,"warnings":[{"limit":"llm.budget","used":85,"size":100,"crossed":true}]}}`,
		`"action":"charge","policy":"llm","attrs":{"org":"o"},"costs":{"cents":5},` +
			`"recorded":{"limits":1,"remaining":10,"warnings":[{"limit":"llm.budget","used":90,"size":100}]}}`,
	}
	events := f.events(admin.EventQuery{})
	if len(events) != len(want) {
		t.Fatalf("got %+v", events)
	}
	for i, e := range events {
		if got := string(must.Get(json.Marshal(e))); !strings.HasSuffix(got, want[i]) {
			t.Errorf("got  %s\nwant %s", got, want[i])
		}
	}
	if alerts := f.events(admin.EventQuery{Alerts: true, Match: attrs("org=o")}); len(alerts) != 1 || len(alerts[0].Crossings()) != 1 {
		t.Errorf("the alerts are %+v", alerts)
	}
}

func TestOnlyTheStartOfABanIsAnAlert(t *testing.T) {
	f := withPlans(t)
	for i := range 6 {
		f.take("web", fmt.Sprint("client=10.1.2.", i))
	}
	alerts := f.events(admin.EventQuery{Alerts: true})
	if len(alerts) != 1 || alerts[0].Seq != 4 || fmt.Sprint(alerts[0].Bans) != "[{web.networks client=10.1.2.0/24 15m false}]" {
		t.Errorf("the alerts are %+v", alerts)
	}
}

func TestEventsByAddressAndPattern(t *testing.T) {
	f := withPlans(t)
	for _, client := range []string{"10.1.2.3", "10.1.2.4", "10.9.9.9", "2001:db8::/64", "gateway"} {
		f.take("web", "client="+client)
	}
	f.take("ssh", "client=10.1.2.5")
	for filter, want := range map[string]string{
		"client=10.1.2.3":         "10.1.2.3",
		"client=::ffff:10.1.2.3":  "10.1.2.3",
		"client=10.1.2.0/24":      "10.1.2.3 10.1.2.4",
		"client=10.0.0.0/8":       "",
		"client~=10.0.0.0/8":      "10.1.2.3 10.1.2.4 10.9.9.9 10.1.2.5",
		"client=2001:DB8::7":      "2001:db8::/64",
		"client=2001:db8::/64":    "2001:db8::/64",
		"client=2001:db8::/56":    "2001:db8::/64",
		"client~=2001:db8::/32":   "2001:db8::/64",
		"client=gate*":            "",
		"client~=gate*":           "gateway",
		"client~=gate* path~=/a*": "",
	} {
		var q admin.EventQuery
		q.Match, q.Like = attrs(filter).SplitLike()
		var clients []string
		for _, e := range f.events(q) {
			clients = append(clients, e.Attrs.Get("client"))
		}
		if got := strings.Join(clients, " "); got != want {
			t.Errorf("%s finds %q, want %q", filter, got, want)
		}
	}
	if _, err := f.Events(t.Context(), admin.EventQuery{Like: attrs("client=10.0.0.1/8")}); !errors.Is(err, engine.ErrInvalid) {
		t.Errorf("a pattern that cannot match gives %v", err)
	}
}

func TestALimitCountsOnlyTheCallsThatItAppliedTo(t *testing.T) {
	f := withPlans(t)
	for i := range 6 {
		f.take("web", fmt.Sprint("client=10.1.2.", i))
		f.take("web", "client=10.1.2.9 path=/health")
	}
	f.take("web", "client=10.7.7.7")
	f.spend("1", "agent=a", 1, 1)
	f.clock.Advance(20 * engine.Second)
	f.spend("2", "agent=a org=o", 1, 1)
	ranking := must.Get(f.Denials(t.Context(), admin.DenialQuery{}))
	if got, want := fmt.Sprint(ranking.Limits), "[{web.networks false 7 4 2 1 [{client=10.1.2.0/24 6 4}]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	tallies := map[string]string{}
	for _, l := range f.status().Limits {
		tallies[l.Name] = fmt.Sprint(l.Total, l.Recent)
	}
	want := "map[llm.budget:{1 0 0} {1 0 0} llm.requests:{2 0 0} {1 0 0} ssh.addresses:{0 0 0} {0 0 0} web.networks:{3 4 0} {0 0 0}]"
	if got := fmt.Sprint(tallies); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
