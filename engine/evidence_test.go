package engine_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

func TestTheEvidenceOfADenialIsWhatPeekSaidJustBefore(t *testing.T) {
	window, ring, bucket, quota := limit(engine.Window, 6), limit(engine.Ring, 8), limit(engine.Bucket, 9), limit(engine.Quota, 12)
	window.Ban = engine.Ban{After: 3, For: 20 * engine.Second}
	window.Overrides = []engine.Override{{Match: attrs("k=1"), Numbers: engine.Numbers{Cap: 3}}}
	ring.Tier, ring.Caps, ring.WarnAt = "plan", map[string]int64{"free": 4}, 50
	bucket.Per, bucket.Prefix = []string{"ip", "k"}, map[string]engine.PrefixLengths{"ip": {24, 56}}
	quota.Shadow, quota.Cap = true, 2
	e, clock := start(t, window, ring, bucket, quota, limit(engine.Slots, 10))
	e.Host().KeepEvidence()
	_, err := e.Apply(t.Context(), engine.Update{Overrides: []engine.OverrideStack{
		{Limit: "p.ring", Match: attrs("k=2"), At: e.Now(), Overrides: []engine.Override{{Block: true, For: engine.Minute, By: "ann", Reason: "abuse"}}},
		{Limit: "p.bucket", Like: attrs("ip=10.0.0.0/8"), At: e.Now(), Overrides: []engine.Override{{Numbers: engine.Numbers{Burst: 4}}}},
		{Limit: "p.window", Match: attrs("k=3"), At: e.Now(), Overrides: []engine.Override{{Exempt: true}}},
	}})
	must.Do(t, err)
	random, codes := rand.New(rand.NewPCG(1, 2)), map[engine.Code]bool{}
	for range 2000 {
		clock.Advance(engine.Duration(random.IntN(1000)) * engine.Millisecond)
		req := engine.Request{Policy: "p", Cost: 1 + random.Int64N(2)*random.Int64N(7), Note: "private", WithTrace: true}
		req.Attrs = attrs(fmt.Sprintf("k=%d ip=%d.0.0.9 plan=%s", random.IntN(5), 10+random.IntN(2), []string{"free", "pro"}[random.IntN(2)]))
		peeked, err := e.Peek(t.Context(), req)
		must.Do(t, err)
		d, err := e.Take(t.Context(), req)
		must.Do(t, err)
		want := peeked.Limits
		for i := range want {
			roundAsEvidence(&want[i])
		}
		if d.Allowed && len(d.Shadow) == 0 {
			want = nil
		}
		if got := d.Trace.Evidence.Verdicts(req.Attrs); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s:\n got %+v\nwant %+v", req.Attrs, got, want)
		}
		codes[d.Code] = true
	}
	for _, code := range []engine.Code{"", "cost", "blocked", "banned", "window", "ring", "bucket"} {
		if !codes[code] {
			t.Errorf("no call was answered %q", code)
		}
	}
}

func roundAsEvidence(v *engine.Verdict) {
	v.Entries, v.RunsOutIn = nil, 0
	if len(v.Leases) > 8 {
		v.Leases, v.OpensIn, v.ResetsIn = nil, 0, 0
	}
	waits := []*engine.Duration{&v.OpensIn, &v.ResetsIn}
	for i := range v.Leases {
		v.Leases[i].Note = ""
		waits = append(waits, &v.Leases[i].Age, &v.Leases[i].ExpiresIn)
	}
	if v.Denial != nil {
		waits = append(waits, &v.Denial.RetryAfter)
	}
	for _, d := range waits {
		*d = engine.Duration(d.In(engine.Millisecond)) * engine.Millisecond
	}
}
