package engine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice/sluice/engine"
)

// A payer must wait between payments on one invoice, and each invoice takes
// three a minute. A payment is charged to both limits or to neither.
func Example() {
	ctx, clock := context.Background(), new(engine.ManualClock)
	limiter, err := engine.New(engine.Options{Clock: clock, Limits: []engine.Limit{
		{Name: "payment.cooldown", Kind: engine.Cooldown, Per: []string{"invoice", "payer"}, Numbers: engine.Numbers{Window: 30 * engine.Second}},
		{Name: "payment.flood", Kind: engine.Ring, Per: []string{"invoice"}, Numbers: engine.Numbers{Cap: 3, Window: engine.Minute}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	payment := engine.Request{Policy: "payment", Cost: 1, Attrs: engine.Attrs{{Name: "invoice", Value: "42"}, {Name: "payer", Value: "ann"}}}
	for range 3 {
		d, err := limiter.Take(ctx, payment)
		if err != nil {
			log.Fatal(err)
		}
		if d.Allowed {
			fmt.Println("allowed, remaining", d.Remaining.N)
		} else {
			fmt.Println("denied by", d.Limit, "for", d.RetryAfter)
		}
		clock.Advance(20 * engine.Second)
	}
	// Output:
	// allowed, remaining 2
	// denied by payment.cooldown for 10s
	// allowed, remaining 1
}

// One invoice gets a cooldown of its own, which can be read back.
func ExampleEngine_Override() {
	ctx := context.Background()
	limiter, err := engine.New(engine.Options{Limits: []engine.Limit{
		{Name: "payment.cooldown", Kind: engine.Cooldown, Per: []string{"invoice", "payer"}, Numbers: engine.Numbers{Window: 30 * engine.Second}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	invoice := engine.Attrs{{Name: "invoice", Value: "42"}}
	if err := limiter.Override(ctx, engine.Override{Limit: "payment.cooldown", Match: invoice, Numbers: engine.Numbers{Window: 2 * engine.Minute}}); err != nil {
		log.Fatal(err)
	}
	page, err := limiter.Overrides(ctx, engine.OverrideQuery{Limit: "payment.cooldown", Match: invoice})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(page.Overrides[0].Match, page.Overrides[0].Window)
	// Output: invoice=42 2m
}

// A slot is held until it is released or its lease ends.
func ExampleEngine_Release() {
	ctx := context.Background()
	limiter, err := engine.New(engine.Options{Limits: []engine.Limit{
		{Name: "clone.per-client", Kind: engine.Slots, Per: []string{"client"}, Numbers: engine.Numbers{Cap: 2}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	d, err := limiter.Take(ctx, engine.Request{Policy: "clone", Cost: 1, Attrs: engine.Attrs{{Name: "client", Value: "ci-7"}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Allowed, d.Lease)
	fmt.Println(limiter.Release(ctx, d.ID))
	fmt.Println(limiter.Release(ctx, d.ID))
	// Output:
	// true 10m
	// true <nil>
	// false <nil>
}
