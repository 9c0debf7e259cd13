package engine_test

import (
	"reflect"
	"strconv"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/test/must"
)

// FuzzRestore checks that no stored bytes crash the engine, when loaded or when used.
func FuzzRestore(f *testing.F) {
	clock, journal := new(engine.ManualClock), newTape()
	e := journal.open(f, clock)
	var limits []engine.Limit
	for _, kind := range engine.Kinds() {
		limits = append(limits, limit(kind, 3))
	}
	must.Do(f, e.SetLimits(f.Context(), limits))
	rules := string(journal.data)
	must.Do(f, e.Override(f.Context(), engine.Override{Limit: "p.ring", Match: attrs("k=x"), Numbers: engine.Numbers{Window: engine.Hour}}))
	allowed(f, e, named("id", call("x", 2)))
	_, err := e.Apply(f.Context(), engine.Update{Notes: map[string][]byte{"a": {1}}, Reset: &engine.Reset{Limit: "p.window", All: true}})
	must.Do(f, err)
	f.Add(journal.data[len(rules):])
	var snapshots []byte
	for part := range persist.Parts {
		snapshots = e.Host().Snapshot(part, snapshots).Data
	}
	f.Add(snapshots)

	f.Fuzz(func(t *testing.T, stored []byte) {
		e, err := engine.New(engine.Options{Clock: clock, Seed: 1})
		must.Do(t, err)
		if e.Host().Restore(make([]persist.Snapshot, persist.Parts), []persist.Segment{{Data: append([]byte(rules), stored...)}}) != nil {
			return
		}
		_, _ = e.Peek(t.Context(), named("id", call("x", 2)))
		_, _ = e.Take(t.Context(), call("x", 1))
		_, _ = e.Renew(t.Context(), "id")
		_, _ = e.Refund(t.Context(), "id")
		_, _ = e.Host().LimitStates(t.Context())
		again := newTape()
		for part := range persist.Parts {
			again.snapshots[part] = e.Host().Snapshot(part, nil)
		}
		if got, want := again.open(t, clock).Host().Counts(), e.Host().Counts(); got != want {
			t.Errorf("what loaded does not survive a snapshot: %+v, want %+v", got, want)
		}
	})
}

func TestAStartReadsOnlyTheLimitsThatEachEditChanged(t *testing.T) {
	clock, journal := new(engine.ManualClock), newTape()
	e := journal.open(t, clock)
	limits := make([]engine.Limit, 50)
	for i := range limits {
		limits[i] = limit(engine.Window, 1)
		limits[i].Name += strconv.Itoa(i)
		limits[i].Tier = "plan"
		limits[i].Caps = map[string]int64{"free": 1, "team": 2, "pro": 3}
	}
	must.Do(t, e.SetLimits(t.Context(), limits))
	restart := func() { journal.open(t, clock) }
	unedited := testing.AllocsPerRun(1, restart)
	const edits = 10
	for i := range edits {
		limits[i].Cap = 2
		must.Do(t, e.SetLimits(t.Context(), limits))
	}
	if each := (testing.AllocsPerRun(1, restart) - unedited) / edits; each > unedited/3 {
		t.Errorf("a start makes %.0f allocations, and %.0f more for each edit", unedited, each)
	}
	if restored := journal.open(t, clock).Limits(); !reflect.DeepEqual(restored, e.Limits()) {
		t.Errorf("the limits came back as %+v", restored)
	}
}

func TestLoadingTheSameLimitsAgainUndoesAnEdit(t *testing.T) {
	r := engine.NewReplica(new(engine.ManualClock), nil)
	must.Do(t, r.SetLimits(t.Context(), []engine.Limit{limit(engine.Window, 1)}))
	stored := [][]byte{r.RulesLog()}
	must.Do(t, r.LoadRules(stored, true))
	must.Do(t, r.SetLimits(t.Context(), []engine.Limit{limit(engine.Window, 2)}))
	must.Do(t, r.LoadRules(stored, true))
	if got := r.Limits()[0].Cap; got != 1 {
		t.Errorf("the cap is %d", got)
	}
}
