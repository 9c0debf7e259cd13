package engine

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/test/must"
)

// A scan reads the clock in each shard that it locks.
type readCountingClock struct {
	ManualClock
	reads int
}

func (c *readCountingClock) Now() Time {
	c.reads++
	return c.ManualClock.Now()
}

func manyLimitsCalledBy(t *testing.T, keys ...string) (*Engine, *readCountingClock) {
	t.Helper()
	var limits []Limit
	for i := range MaxPolicyLimits {
		limits = append(limits, Limit{Name: fmt.Sprint("p.l", i), Kind: Window, Per: []string{"key"}, Numbers: Numbers{Cap: 1, Window: Hour}, Ban: Ban{For: Hour}})
	}
	clock := new(readCountingClock)
	e, err := New(Options{Limits: limits, Clock: clock})
	must.Do(t, err)
	for _, key := range keys {
		_, err := e.Take(t.Context(), Request{Policy: "p", Attrs: Attrs{{"key", key}}, Cost: 1})
		must.Do(t, err)
	}
	return e, clock
}

func TestManyLimitsShareOneBoundOnTheKeysThatAreCounted(t *testing.T) {
	var keys []string
	for i := range 1000 {
		keys = append(keys, fmt.Sprint(i))
	}
	e, clock := manyLimitsCalledBy(t, keys...)
	clock.reads = 0
	states, err := e.Host().LimitStates(t.Context())
	must.Do(t, err)
	if clock.reads > 20*len(states) || states[0].Keys != 1000 {
		t.Errorf("it read the clock %d times, and found %d keys", clock.reads, states[0].Keys)
	}
}

func TestQuestionsLockOnlyTheShardsThatHaveKeys(t *testing.T) {
	e, clock := manyLimitsCalledBy(t, "ann", "bob", "bob")
	clock.reads = 0
	states, err := e.Host().LimitStates(t.Context())
	must.Do(t, err)
	fullness, err := e.Host().Fullness(t.Context())
	must.Do(t, err)
	page, err := e.Keys(t.Context(), KeyQuery{Limit: "p.l0"})
	must.Do(t, err)
	if clock.reads > 20*len(states) || page.Total != 2 {
		t.Errorf("three questions read the clock %d times, and found %d keys", clock.reads, page.Total)
	}
	for i := range states {
		if s, f := states[i], fullness[i]; s.Keys != 2 || s.Banned != 1 || f.Full != 2 {
			t.Errorf("%s has %d keys, %d banned and %d full; want 2, 1 and 2", s.Name, s.Keys, s.Banned, f.Full)
		}
	}
}
