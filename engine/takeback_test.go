package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/test/must"
)

// failingTape keeps every record, as a journal does that stores them once it can.
type failingTape struct {
	*tape
	// wait, unless nil, answers the next Wait.
	wait func() error
}

func (j *failingTape) Wait(context.Context, persist.Position) error {
	wait := j.wait
	if wait == nil {
		return nil
	}
	j.wait = nil
	return wait()
}

var errDiskFull = errors.New("the disk is full")

func diskFull() error { return errDiskFull }

func startFailing(limits ...engine.Limit) (*engine.Engine, *failingTape, *engine.ManualClock) {
	journal, clock := &failingTape{tape: newTape()}, new(engine.ManualClock)
	return must.Get(engine.New(engine.Options{Clock: clock, Journal: journal, Seed: 1, Limits: limits})), journal, clock
}

func TestAnErrorIsNotACharge(t *testing.T) {
	for _, kind := range engine.Kinds() {
		for _, id := range []string{"", "named"} {
			t.Run(string(kind)+"/"+id, func(t *testing.T) {
				pair := limit(kind, 1)
				pair.Name, pair.Per = "p.pair", []string{"k", "j"}
				e, journal, clock := startFailing(limit(kind, 1), pair)
				request := func(key, id string) engine.Request {
					return engine.Request{Policy: "p", Attrs: attrs("j=y k=" + key), Cost: 1, ID: id}
				}
				allowed(t, e, request("before", ""))
				journal.wait = diskFull
				_, takeErr := e.Take(t.Context(), request("single", id))
				journal.wait = diskFull
				_, batchErr := e.Batch(t.Context(), []engine.Request{request("a", id), request("a", id), request("before", ""), request("b", "")})
				if !errors.Is(takeErr, errDiskFull) || !errors.Is(batchErr, errDiskFull) {
					t.Fatalf("got %v and %v", takeErr, batchErr)
				}
				for _, e := range []*engine.Engine{e, journal.open(t, clock)} {
					for key, want := range map[string]bool{"single": true, "a": true, "b": true, "before": false} {
						if x := must.Get(e.Peek(t.Context(), request(key, id))); x.Allowed != want || x.Replayed {
							t.Errorf("%s: %+v", key, x.Decision)
						}
					}
				}
			})
		}
	}
}

func TestAChargeStaysOnceARepeatWasToldAllowed(t *testing.T) {
	e, journal, _ := startFailing(limit(engine.Window, 1))
	journal.wait = func() error {
		allowed(t, e, named("r", call("x", 1)))
		return context.Canceled
	}
	if _, err := e.Take(t.Context(), named("r", call("x", 1))); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	denied(t, e, call("x", 1), "window", engine.Minute)
}

// Among this many keys some share a table, where removing one moves another.
func TestTakingBackAJointRequestKeepsWhatOthersWereCharged(t *testing.T) {
	e, journal, _ := startFailing(limit(engine.Ring, 5))
	for round := range 100 {
		j := joint()
		for i := range engine.MaxParts {
			j.Parts = append(j.Parts, part(fmt.Sprint("k=", round, ".", i), 1))
		}
		busy := j.Parts[engine.MaxParts/2:]
		journal.wait = func() error {
			for _, p := range busy {
				allowed(t, e, call(p.Attrs.Get("k"), 1))
			}
			return errDiskFull
		}
		if _, err := e.Host().TakeJoint(t.Context(), j); !errors.Is(err, errDiskFull) {
			t.Fatal(err)
		}
		for _, p := range busy {
			if used := must.Get(e.Peek(t.Context(), call(p.Attrs.Get("k"), 1))).Limits[0].Used; used != 1 {
				t.Fatalf("%s has used %d", p.Attrs, used)
			}
		}
	}
}
