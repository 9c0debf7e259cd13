package db

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const slowSync = 4 * time.Millisecond

// slowDisk is a journal, and a writer that only takes its time. It needs virtual time.
type slowDisk struct {
	journal     *journal
	calls, wait atomic.Int64
}

func withSlowDisk(t *testing.T, load func(*slowDisk)) (meanWait time.Duration) {
	synctest.Test(t, func(*testing.T) {
		d := &slowDisk{journal: newJournal(0, false)}
		go func() {
			g := gatherer{journal: d.journal, answered: newGroup()}
			for range d.journal.wake {
				g.gather()
				if len(d.journal.take(nil)) > 0 {
					time.Sleep(slowSync)
				}
				g.committed(d.journal.finish(nil), time.Now(), slowSync)
			}
		}()
		load(d)
		close(d.journal.wake)
		time.Sleep(time.Second)
		meanWait = time.Duration(d.wait.Load() / d.calls.Load())
	})
	return meanWait
}

func (d *slowDisk) call(t *testing.T) {
	began := time.Now()
	if err := d.journal.Wait(context.Background(), d.journal.Append([]byte{1})); err != nil {
		t.Error(err)
	}
	d.calls.Add(1)
	d.wait.Add(int64(time.Since(began)))
}

// inTurn has each caller ask again once its answer has crossed the network.
func inTurn(t *testing.T, callers int) func(*slowDisk) {
	return func(d *slowDisk) {
		var all sync.WaitGroup
		for i := range callers {
			all.Go(func() {
				for range 200 {
					time.Sleep(time.Duration(100+20*i) * time.Microsecond)
					d.call(t)
				}
			})
		}
		all.Wait()
	}
}

func TestCallersThatComeBackShareOneSync(t *testing.T) {
	if wait := withSlowDisk(t, inTurn(t, 16)); wait > slowSync*11/10 {
		t.Errorf("a call waited %v for syncs of %v", wait, slowSync)
	}
}

func TestALoneCallerWaitsForNobody(t *testing.T) {
	if wait := withSlowDisk(t, inTurn(t, 1)); wait != slowSync {
		t.Errorf("a call waited %v for syncs of %v", wait, slowSync)
	}
}

// Without any gathering, such a call waits for half a sync under way and then for its own.
func TestCallsAtARateOfTheirOwnAreHardlyDelayed(t *testing.T) {
	for _, gap := range []time.Duration{2 * time.Millisecond, 500 * time.Microsecond, 50 * time.Microsecond} {
		wait := withSlowDisk(t, func(d *slowDisk) {
			random := rand.New(rand.NewPCG(1, 2))
			var all sync.WaitGroup
			for range 5000 {
				time.Sleep(time.Duration(random.ExpFloat64() * float64(gap)))
				all.Go(func() { d.call(t) })
			}
			all.Wait()
		})
		if without := slowSync * 3 / 2; wait > without*103/100 {
			t.Errorf("with a call every %v, one waited %v rather than %v", gap, wait, without)
		}
	}
}
