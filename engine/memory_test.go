package engine_test

import (
	"errors"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func inPolicy(policy string, l engine.Limit) engine.Limit {
	l.Name = policy + "." + string(l.Kind)
	return l
}

func TestWhatGrowsIsStoppedWithinTheBoundAndOthersGoOn(t *testing.T) {
	const bound = 8 << 20
	long := func(i int) string { return strings.Repeat("x", 1000) + strconv.Itoa(i) }
	for name, flood := range map[string]struct {
		kind    engine.Kind
		request func(i int) engine.Request
	}{
		"short keys": {engine.Window, func(i int) engine.Request { return call(strconv.Itoa(i), 1) }},
		"long keys":  {engine.Ring, func(i int) engine.Request { return call(long(i), 1) }},
		"one ring":   {engine.Ring, func(int) engine.Request { return call("k", 2) }},
		"ids":        {engine.Window, func(i int) engine.Request { return named(long(i), call("k", 1)) }},
		"leases": {engine.Slots, func(i int) engine.Request {
			return engine.Request{Policy: "p", Attrs: attrs("k=" + long(i)), Cost: 1, ID: long(i), Note: long(i)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			clock, limits := new(engine.ManualClock), []engine.Limit{limit(flood.kind, 1<<40), inPolicy("other", limit(engine.Slots, 1))}
			e := must.Get(engine.New(engine.Options{Clock: clock, Limits: limits, MaxMemory: bound}))
			before := heapInUse()
			var err error
			for i := 0; err == nil && i < bound; i++ {
				_, err = e.Take(t.Context(), flood.request(i))
			}
			if !errors.Is(err, engine.ErrFull) || !strings.Contains(err.Error(), "--max-memory") {
				t.Fatalf("the flood ended with %v", err)
			}
			if grown := heapInUse() - before; grown < bound/2 || grown > bound*11/10 {
				t.Errorf("the heap grew by %d bytes under a bound of %d", grown, bound)
			}
			for i := range 100 {
				allowed(t, e, engine.Request{Policy: "other", Attrs: attrs("k=" + strconv.Itoa(i)), Cost: 1})
			}
			if states := must.Get(e.Host().LimitStates(t.Context())); !states[0].Full || states[1].Full {
				t.Errorf("the states are %+v", states)
			}
			clock.Advance(engine.Hour)
			sweep(e)
			if used, _ := e.Host().Memory(); used != 0 {
				t.Errorf("%d bytes are counted when nothing is left", used)
			}
			allowed(t, e, flood.request(0))
		})
	}
}

func TestOnePolicysIDsDoNotStopAnothersSlots(t *testing.T) {
	e := must.Get(engine.New(engine.Options{MaxKeys: 2, Limits: []engine.Limit{limit(engine.Window, 9), inPolicy("other", limit(engine.Slots, 1))}}))
	allowed(t, e, named("1", call("a", 1)))
	allowed(t, e, named("2", call("a", 1)))
	allowed(t, e, engine.Request{Policy: "other", Attrs: attrs("k=a"), Cost: 1})
}

func TestAFullShadowLimitTurnsNobodyAway(t *testing.T) {
	for _, kind := range []engine.Kind{engine.Window, engine.Ring, engine.Slots} {
		shadow, all := limit(kind, 1), limit(engine.Quota, 7)
		shadow.Shadow, all.Per = true, nil
		e := must.Get(engine.New(engine.Options{Clock: new(engine.ManualClock), Limits: []engine.Limit{shadow, all}, MaxKeys: 5}))
		for i := range 8 {
			d, err := e.Take(t.Context(), call(strconv.Itoa(i), 1))
			if err != nil || d.Allowed != (i < 7) {
				t.Errorf("%s, call %d: %+v, %v", kind, i, d, err)
			}
		}
		if kind != engine.Slots { // which a joint request cannot hold
			_, err := e.Host().TakeJoint(t.Context(), engine.Joint{Policy: "p", Spent: true, Parts: []engine.Part{{Attrs: attrs("k=new"), Cost: 1}}})
			must.Do(t, err)
		}
		if keys := e.Host().Counts().Keys; keys != 6 {
			t.Errorf("%s: %d keys", kind, keys)
		}
	}
}
