package engine_test

import (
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
