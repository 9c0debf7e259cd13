package engine_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/test/must"
)

// BenchmarkTake is for profiling one decision. bench/ has the comparisons.
func BenchmarkTake(b *testing.B) {
	for _, keys := range []int{1, 100_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			e, err := engine.New(engine.Options{Limits: []engine.Limit{limit(engine.Window, 1<<60)}})
			must.Do(b, err)
			reqs := make([]engine.Request, keys)
			for i := range reqs {
				reqs[i] = call(fmt.Sprintf("agent-%010d", i), 1)
			}
			for i := 0; b.Loop(); i++ {
				if d, err := e.Take(context.Background(), reqs[i%keys]); !d.Allowed {
					b.Fatal(d, err)
				}
			}
		})
	}
}

// conditional returns limits of which the first two apply to conditionalCall.
func conditional(n int) (limits []engine.Limit) {
	for i := range n {
		l := inTokens(engine.Window, 1)
		l.Name, l.Tier, l.Caps = fmt.Sprint("p.n", i), "plan", map[string]int64{"pro": 1 << 60}
		l.Prefix = map[string]engine.PrefixLengths{"k": {24, 56}}
		l.When = engine.Patterns{"path": {fmt.Sprintf("/api/v%d/*", i/2)}, "method": {"POST", "PUT"}}
		limits = append(limits, l)
	}
	return limits
}

func conditionalCall() engine.Request {
	return engine.Request{Policy: "p", Attrs: attrs("k=10.1.2.3 path=/api/v0/chat method=POST plan=pro"), Costs: engine.Costs{"tokens": 3}}
}

func BenchmarkConditions(b *testing.B) {
	for _, limits := range []int{2, 64} {
		b.Run(fmt.Sprint(limits), func(b *testing.B) {
			e, _ := start(b, conditional(limits)...)
			takeAgain(b, e, conditionalCall())
		})
	}
}

func BenchmarkNetworkOverrides(b *testing.B) {
	for _, networks := range []int{1, 100_000} {
		b.Run(fmt.Sprint(networks), func(b *testing.B) {
			l := limit(engine.Window, 1)
			for i := range networks {
				like := attrs(fmt.Sprintf("k=%d.%d.%d.0/24", 10+i>>16, i>>8&255, i&255))
				l.Overrides = append(l.Overrides, engine.Override{Like: like, Numbers: engine.Numbers{Cap: 1 << 60}})
			}
			e, _ := start(b, l)
			takeAgain(b, e, call("10.0.0.7", 1))
		})
	}
}

func takeAgain(b *testing.B, e *engine.Engine, req engine.Request) {
	for b.Loop() {
		if d, err := e.Take(context.Background(), req); !d.Allowed {
			b.Fatal(d, err)
		}
	}
}

// forgetful is a journal that stores nothing.
type forgetful struct{ tape }

func (*forgetful) Append([]byte) persist.Position { return 1 }

func BenchmarkTakeAndSettle(b *testing.B) {
	limits := []engine.Limit{limit(engine.Ring, 1<<40), inTokens(engine.Bucket, 1<<40), inTokens(engine.Quota, 1<<40), limit(engine.Slots, 4)}
	e, err := engine.New(engine.Options{Limits: limits, Journal: new(forgetful)})
	must.Do(b, err)
	req, actual := tokens("", 2000), engine.Costs{"tokens": 2750}
	for i := 0; b.Loop(); i++ {
		req.ID = strconv.Itoa(i)
		req.Attrs[0].Value = strconv.Itoa(i % 10_000)
		d, err := e.Take(context.Background(), req)
		_, settleErr := e.Settle(context.Background(), engine.Settlement{ID: req.ID, Costs: actual})
		if !d.Allowed || settleErr != nil {
			b.Fatal(d, err, settleErr)
		}
	}
}
