package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

func (f *fixture) preview(limit, fields string) admin.Preview {
	return must.Get(f.Preview(f.t.Context(), admin.Edit{Op: admin.EditSet, Limit: limit, Fields: attrs(fields)}))
}

func (f *fixture) wantPreview(limit, fields, want string) {
	f.t.Helper()
	p := f.preview(limit, fields)
	if got := fmt.Sprint(p.Calls, p.DeniedBefore, p.DeniedAfter, p.Keys); got != want {
		f.t.Errorf("%s: got %s, want %s", fields, got, want)
	}
}

func (f *fixture) wantWarnings(limit, fields string, want ...string) {
	f.t.Helper()
	if got := strings.Join(f.preview(limit, fields).Warnings, "\n"); got != strings.Join(want, "\n") {
		f.t.Errorf("%s: got\n%s\nwant\n%s", fields, got, strings.Join(want, "\n"))
	}
}

func TestPreviewReplaysSettlementsAndCharges(t *testing.T) {
	f := withPlans(t)
	f.spend("1", "agent=a org=o", 90, 10)
	must.Get(f.Charge(t.Context(), engine.Request{Policy: "llm", Attrs: attrs("org=o"), Costs: engine.Costs{"cents": 40}}))
	f.spend("2", "agent=a org=o", 45, 45)
	f.wantPreview("llm.budget", "cap=95", "2 0 0 []")
	f.wantPreview("llm.budget", "cap=94", "2 0 1 [{org=o 2 0 1}]")
}

func TestPreviewGuessesTheSettlementOfANewlyAdmittedCall(t *testing.T) {
	// Each call really costs 50, so 200 holds four whatever the estimate.
	for _, estimate := range []int64{0, 10} {
		f := withPlans(t)
		for i := range 8 {
			f.spend(fmt.Sprint(i), "agent=a plan=pro org=o", estimate, 50)
			f.clock.Advance(engine.Second)
		}
		f.wantPreview("llm.budget", "cap=200", "8 6 4 [{org=o 8 6 4}]")
		f.wantWarnings("llm.budget", "cap=200",
			"real costs are guessed from other settlements for 2 calls denied then and admitted here",
			"these figures cannot show who would run out later, since the record is shorter than the day that llm.budget counts by")
	}
}

func TestAPreviewCountsWhatAShadowLimitWouldDeny(t *testing.T) {
	const unedited = "[limits.api.tight]\nkind = 'window'\ncap = 1\nwindow = '1s'\nshadow = true\n"
	f := newInMemory(t, fmt.Sprintf(measuredPolicies, "kind = 'window'\nwindow = '1s'\nshadow = true", 5, 5)+unedited)
	for range 7 {
		f.take("api", "user=ann path=/")
	}
	for fields, want := range map[string][4]int64{"cap=3": {0, 0, 2, 4}, "cap=3 shadow=false": {0, 4, 2, 0}} {
		p := must.Get(f.Preview(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "api.measured", Fields: attrs(fields)}))
		if got := [4]int64{p.DeniedBefore, p.DeniedAfter, p.ShadowBefore, p.ShadowAfter}; got != want {
			t.Errorf("%s: got %v, want %v", fields, got, want)
		}
	}
}

func TestPreviewFollowsTheDate(t *testing.T) {
	f := &fixture{t: t, clock: new(engine.ManualClock)}
	f.clock.Advance(20*engine.Day - engine.Minute)
	f.Node = must.Get(node.InMemory("policies.toml", []byte(planPolicies), f.clock))
	f.spend("1", "agent=a org=o", 100, 100)
	f.clock.Advance(2 * engine.Minute)
	f.spend("2", "agent=a org=o", 100, 100)
	f.wantPreview("llm.budget", "zone=Asia/Tokyo", "2 0 1 [{org=o 2 0 1}]")
}

func TestPreviewGoesByNetworksAndPatterns(t *testing.T) {
	f := withPlans(t)
	must.Get(f.Override(t.Context(), admin.OverrideEdit{Override: engine.Override{Limit: "web.networks", Like: attrs("client=10.0.0.0/8"), Exempt: true}}))
	for _, client := range []string{"10.1.1.1", "10.1.1.2", "10.1.1.3", "192.0.2.1", "192.0.2.2"} {
		f.take("web", "client="+client)
	}
	f.wantPreview("web.networks", "cap=1", "5 0 1 [{client=192.0.2.0/24 2 0 1}]")
}

func TestPreviewTellsWhatTheRecordLacksOfQuotasAndTiers(t *testing.T) {
	f := onDisk(t, false)
	f.write(strings.NewReplacer(`"day"`, `"year"`, `"1m"`, `"1d"`).Replace(planPolicies))
	f.restart()
	for i := range 4 {
		f.spend(fmt.Sprint("f", i), "agent=free org=o", 10, 10)
		f.spend(fmt.Sprint("p", i), "agent=paying plan=pro", 0, 0)
	}
	f.restart()
	f.spend("last", "agent=quiet", 0, 0)
	const short = "these figures may leave out earlier use, since the record is shorter than the 1d window of llm.requests"
	f.wantWarnings("llm.requests", "cap=3", short,
		"1 key would be denied at once, having used 3 or more already, such as llm.requests agent=free")
	f.wantWarnings("llm.requests", "caps.pro=4",
		short,
		"1 key would be denied at once, having used 4 or more already, such as llm.requests agent=paying")
	f.wantWarnings("llm.requests", "caps.trial=2",
		"these figures say nothing of plan=trial in llm.requests, since no recorded call is in such a tier", short,
		"1 key could, depending on the tier, be denied at once, having used 2 or more already, such as llm.requests agent=free")
	f.wantWarnings("llm.budget", "cap=40",
		"these figures may leave out earlier use, since the record is shorter than the year that llm.budget counts by",
		"1 key would be denied at once, having used 40 or more already, such as llm.budget org=o")
}
