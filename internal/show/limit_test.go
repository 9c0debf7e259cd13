package show

import (
	"testing"

	"github.com/sluice/sluice/engine"
)

func TestARuleIsMadeOfTheFieldsThatGiveTheRate(t *testing.T) {
	for _, c := range []struct {
		kind    engine.Kind
		numbers engine.Numbers
		want    string
	}{
		{engine.Window, engine.Numbers{Cap: 1000, Window: engine.Minute, MaxCost: 5}, "1,000 / 1m"},
		{engine.Ring, engine.Numbers{Cap: 1000}, "off"},
		{engine.Bucket, engine.Numbers{Cap: 5, Window: engine.Second, Burst: 5}, "5 / 1s"},
		{engine.Bucket, engine.Numbers{Cap: 5, Window: engine.Second, Burst: 2000}, "5 / 1s, burst 2,000"},
		{engine.Cooldown, engine.Numbers{Window: 30 * engine.Second}, "30s"},
		{engine.Slots, engine.Numbers{Cap: 2, Lease: engine.Minute}, "2 slots"},
	} {
		if got := Rule(c.kind, c.numbers); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.kind, Numbers(c.numbers), got, c.want)
		}
	}
}

func TestALimitInWords(t *testing.T) {
	perMinute := func(size int64) engine.Numbers { return engine.Numbers{Cap: size, Window: engine.Minute} }
	plans := map[string]int64{"enterprise": 6000, "pro": 60}
	for want, got := range map[string]string{
		"1 call / 1m, by plan: pro 60, enterprise 6,000": LimitRule(engine.Limit{Kind: engine.Ring, Counts: "calls", Numbers: perMinute(1), Tier: "plan", Caps: plans}),
		"no cap / 1m, by plan: pro 60, enterprise 6,000": LimitRule(engine.Limit{Kind: engine.Ring, Numbers: perMinute(0), Tier: "plan", Caps: plans}),
		"2 slots, by plan: 'our staff' no cap":           LimitRule(engine.Limit{Kind: engine.Slots, Numbers: engine.Numbers{Cap: 2}, Tier: "plan", Caps: map[string]int64{"our staff": 0}}),
		"500 cents / month Asia/Tokyo":                   LimitRule(engine.Limit{Kind: engine.Quota, Counts: "cents", Numbers: engine.Numbers{Cap: 500, Period: "month", Zone: "Asia/Tokyo"}}),

		`when method is a or b or c or \x1b or 2 more and org is given`: Conditions(engine.Limit{When: engine.Patterns{"org": {"*"}, "method": {"a", "b", "c", "\x1b", "e", "f"}}}),
		"unless client is 10.0.0.0/8, or user is given; replaces x, y":  Conditions(engine.Limit{Unless: engine.Patterns{"user": {"*"}, "client": {"10.0.0.0/8"}}, Replaces: []string{"x", "y"}}),

		"off":         RuleInForce(engine.Limit{Kind: engine.Window}, 0),
		"by override": RuleInForce(engine.Limit{Kind: engine.Window}, 1),
		"as sent":     RuleInForce(engine.Limit{Kind: engine.Window, Per: []string{engine.SentPer}}, 0),
		"7 / 1m":      RuleInForce(engine.Limit{Kind: engine.Window, Numbers: perMinute(7)}, 1),

		"path,client(/24,/56)":                 Per(engine.Limit{Per: []string{"path", "client"}, Prefix: map[string]engine.PrefixLengths{"client": {24, 56}}}),
		"bans for 1h at the first strike":      Ban(engine.Ban{For: engine.Hour}),
		"bans for 1h after 3 strikes in 1h":    Ban(engine.Ban{After: 3, For: engine.Hour}),
		"bans for 1h after 100 strikes in 30s": Ban(engine.Ban{After: 100, Within: 30 * engine.Second, For: engine.Hour}),

		"2,750 of 2,000 tokens": Used(engine.Usage{Kind: engine.Bucket, Unit: "tokens", Used: 2750, Size: 2000}),
		"1 of 2":                Used(engine.Usage{Kind: engine.Slots, Unit: "calls", Used: 1, Size: 2}),
		"3 of 5":                Used(engine.Usage{Kind: engine.Window, Unit: "cost", Used: 3, Size: 5}),
		"3 calls":               Used(engine.Usage{Kind: engine.Window, Unit: "calls", Used: 3, Exempt: true}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
