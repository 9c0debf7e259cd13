package db

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

var errInjected = errors.New("injected failure")

// Long keys fill the journal, and so bring snapshots and trimming, in few commits.
var longKey = strings.Repeat("k", 900)

func TestAFailureAtEachStepOfACommit(t *testing.T) {
	const logged, tooManyToLog = 2, 20
	for _, c := range []struct {
		steps string
		keys  int
	}{
		{"journal", tooManyToLog}, {"snapshot", tooManyToLog}, {"trim", tooManyToLog}, {"head", tooManyToLog},
		{"sync", tooManyToLog}, {"confirm", tooManyToLog}, {"sync rewind", tooManyToLog},
		// The next try is a transaction, which has to fail too for the store to stay down.
		{"log journal", logged}, {"journal", logged}, {"sync", logged}, {"confirm", logged}, {"sync rewind", logged},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			m := newMachine(t)
			var broken atomic.Bool
			d := m.open(func(o *Options) {
				o.interrupt = func(step string) error {
					if broken.Load() && strings.Contains(c.steps, step) {
						return errInjected
					}
					return nil
				}
			})
			startLog(t, d)
			useEveryKind(t, d)
			broken.Store(true)
			var acknowledged int64
			var err error
			for round := 0; err == nil; round++ {
				if round == 1000 {
					t.Fatal("the step never came")
				}
				acknowledged = int64(round)
				err = takeMany(d, "count", longKey, c.keys)
			}
			must.Fail(t, err, engine.ErrUnavailable, "injected failure")

			inMemory := describe(t, d.Engine())
			must.Fail(t, takeMany(d, "count", "other", 1), engine.ErrUnavailable, "injected failure")
			wantState(t, describe(t, d.Engine()), inMemory)
			if health := d.Health(); !strings.Contains(health.Error, "injected failure") {
				t.Errorf("health is %+v", health)
			}
			var backup bytes.Buffer
			must.Do(t, d.Backup(ctx, &backup))
			after := newMachine(t)
			for _, content := range [][]byte{backup.Bytes(), m.contentBetweenCommits(d)} {
				must.Do(t, os.WriteFile(after.path, content, fileMode))
				reopened := after.open()
				if n := used(t, reopened, longKey+"1"); n != acknowledged && n != acknowledged+1 || used(t, reopened, "k4") != 1 {
					t.Fatalf("%d were acknowledged, and the failing file holds %d", acknowledged, n)
				}
				must.Do(t, reopened.Close())
			}

			_, err = Open(m.path, m.options())
			must.Fail(t, err, ErrLocked, m.path)

			broken.Store(false)
			testenv.Eventually(t, "the store recovers", func() bool { return d.Health().Error == "" })
			must.Do(t, takeMany(d, "count", "other", 1))
			m.wantStored(d)
		})
	}
}

// tear returns next with some of its sectors or pages as they were in old.
func tear(old, next []byte, lostOneIn int, random *rand.Rand) []byte {
	torn := bytes.Clone(next)
	unit := []int{512, pageSize}[random.IntN(2)]
	for at := 0; at < len(next); at += unit {
		if random.IntN(lostOneIn) == 0 {
			copy(torn[at:at+unit], old[at:])
		}
	}
	return torn
}

// A power cut during a sync leaves any mixture of the old and the new sectors.
func TestAPowerCutLeavesOneCommitOrTheOther(t *testing.T) {
	m, rebooted := newMachine(t), newMachine(t)
	var trimmed atomic.Bool
	// written is the file as the last sync found it.
	var written atomic.Pointer[[]byte]
	d := m.open(func(o *Options) {
		o.interrupt = func(step string) error {
			if step == "trim" {
				trimmed.Store(true)
			}
			if step == "sync" {
				content, err := os.ReadFile(m.path)
				written.Store(&content)
				return err
			}
			return nil
		}
	})
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[string]int{}
	for round := 0; outcomes["logged"] < 10; round++ {
		// At first, every other commit that is cut carries snapshots. Later ones make the log and use it.
		for outcomes["trimmed"] < 3 && round%2 == 1 && d.writer.schedule.Credit < creditToSpend {
			must.Do(t, takeMany(d, "count", longKey, 10))
		}
		old, before := m.content(), describe(t, d.Engine())
		if round%3 == 2 {
			old = *written.Load() // the last confirmation has not reached the disk either
		}
		trimmed.Store(false)
		logUsed := d.writer.store.log.used
		// One call is one commit. Its id makes that up to three pages long.
		cut := request("count", longKey+"last")
		cut.ID = strconv.Itoa(round)
		for i := range round % 10 {
			cut.Attrs = append(cut.Attrs, engine.Attr{Name: "more" + strconv.Itoa(i), Value: longKey})
		}
		must.Get(d.Engine().Take(ctx, cut))
		if d.writer.store.log.used > logUsed {
			outcomes["logged"]++
		}
		if d.writer.store.log.used > logUsed+pageSize {
			outcomes["logged on several pages"]++
		}
		next, after := *written.Load(), describe(t, d.Engine())
		old = append(old, make([]byte, len(next)-len(old))...)
		if trimmed.Load() {
			outcomes["trimmed"]++
		}
		for _, lostOneIn := range []int{2, 5, 20, 100, 1 << 30} {
			torn := tear(old, next, lostOneIn, random)
			must.Do(t, os.WriteFile(rebooted.path, torn, fileMode))
			reopened := rebooted.open()
			got := describe(t, reopened.Engine())
			switch {
			case got == after:
				outcomes["whole"]++
			case !bytes.Equal(torn[:2*pageSize], old[:2*pageSize]):
				outcomes["torn"]++
				fallthrough
			default:
				wantState(t, got, before)
			}
			take(t, reopened, "count", "more")
			rebooted.wantStored(reopened)
			must.Do(t, reopened.Close())
		}
	}
	if outcomes["whole"] == 0 || outcomes["torn"] == 0 || outcomes["trimmed"] < 3 || outcomes["logged on several pages"] == 0 {
		t.Errorf("the cuts gave only %v", outcomes)
	}
}

func TestAStuckDiskBoundsWhatIsPending(t *testing.T) {
	for _, interval := range []time.Duration{0, time.Millisecond} {
		m := newMachine(t)
		var stuck atomic.Bool
		unstuck := make(chan struct{})
		d := m.open(func(o *Options) {
			o.Sync = interval
			o.interrupt = func(string) error {
				if stuck.Load() {
					<-unstuck
					return errInjected
				}
				return nil
			}
		})
		stuck.Store(true)
		j := d.writer.journal
		impatient, cancel := context.WithCancel(ctx)
		cancel()
		var answered int
		record := make([]byte, 1<<20)
		for appended := 0; j.Err() == nil; appended += len(record) {
			if appended > 3*backlogToRefuse {
				t.Fatal("changes are still accepted")
			}
			if j.Wait(impatient, j.Append(record)) == nil {
				answered += len(record)
			}
		}
		if limit := backlogToWait * int(min(interval, 1)); answered > limit {
			t.Errorf("with Sync %v, %d bytes were acknowledged", interval, answered)
		}
		must.Fail(t, takeMany(d, "count", "k", 1), engine.ErrUnavailable, "not keeping up")
		close(unstuck)
		must.Fail(t, d.Close(), errInjected, m.path)
	}
}

func TestAFileThatIsChangedWhileInUse(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows prevents it")
	}
	for name, c := range map[string]struct {
		change func(path string, older []byte) error
		want   string
	}{
		"deleted":     {func(path string, _ []byte) error { return os.Remove(path) }, "deleted or replaced"},
		"emptied":     {func(path string, _ []byte) error { return os.Truncate(path, 0) }, "another program changed it"},
		"cut":         {func(path string, _ []byte) error { return os.Truncate(path, 2*pageSize) }, "another program changed it"},
		"copied over": {func(path string, older []byte) error { return os.WriteFile(path, older, 0) }, "another program changed it"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			d := m.open()
			older := m.content()
			startLog(t, d)
			useEveryKind(t, d)
			want := describe(t, d.Engine())
			must.Do(t, c.change(m.path, older))
			d.writer.checkSurroundings()
			must.Fail(t, takeMany(d, "count", "k", 1), engine.ErrUnavailable, c.want)
			var backup bytes.Buffer
			if err := d.Backup(ctx, &backup); name != "deleted" {
				must.Fail(t, err, engine.ErrUnavailable, c.want)
			} else if got, err := m.stateOf(backup.Bytes()); err != nil || got != want {
				t.Errorf("the backup that the message asks for gave %v:\n%s", err, got)
			}
			d.Close()
			if _, err := Check(m.path, Options{}); errors.Is(err, ErrLocked) {
				t.Error("the file is still held")
			}
		})
	}
}
