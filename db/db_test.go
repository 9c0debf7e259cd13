package db

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

func TestAnAnswerMeansThatTheFileHasIt(t *testing.T) {
	m := newMachine(t)
	d := m.open()
	useEveryKind(t, d)
	m.wantStored(d)

	named := request("count", "ann")
	named.ID = "order-1"
	_, err := d.Engine().Take(ctx, named)
	must.Do(t, err)
	must.Do(t, d.Close())
	again, err := m.open(func(o *Options) { o.Limits = nil }).Engine().Take(ctx, named)
	if err != nil || !again.Replayed {
		t.Errorf("after a restart the id gave %+v, %v", again, err)
	}
}

func TestNewFileIsPrivateAndAlone(t *testing.T) {
	m := newMachine(t)
	leftover := filepath.Join(filepath.Dir(m.path), "."+filepath.Base(m.path)+".staged-123")
	must.Do(t, os.WriteFile(leftover, []byte("half a database"), fileMode))
	health := m.open().Health()
	info, err := os.Stat(m.path)
	must.Do(t, err)
	if runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("mode is %v", info.Mode())
	}
	if files := m.files(); !slices.Equal(files, []string{"sluice.db"}) {
		t.Errorf("the directory holds %v", files)
	}
	if health.Bytes != info.Size() || health.Location != m.path || health.Error != "" || health.SyncP99Micros == 0 {
		t.Errorf("health is %+v", health)
	}
}

func TestRacingOpenersAdmitExactlyTheCap(t *testing.T) {
	m := newMachine(t)
	var admitted atomic.Int64
	var openers sync.WaitGroup
	for range 50 {
		openers.Go(func() {
			d, err := Open(m.path, Options{Limits: testLimits(), LockTimeout: time.Minute})
			if err != nil {
				t.Error(err)
				return
			}
			decision, err := d.Engine().Take(ctx, request("hold", "shared"))
			if err := errors.Join(err, d.Close()); err != nil {
				t.Error(err)
			}
			if decision.Allowed {
				admitted.Add(1)
			}
		})
	}
	openers.Wait()
	if files := m.files(); admitted.Load() != 2 || len(files) != 1 {
		t.Errorf("admitted %d of a cap of 2, and left %v", admitted.Load(), files)
	}
}

func TestAHeldFileIsRefused(t *testing.T) {
	m := newMachine(t)
	m.open()
	for _, timeout := range []time.Duration{0, 20 * time.Millisecond} {
		_, err := Open(m.path, Options{LockTimeout: timeout})
		if !errors.Is(err, ErrLocked) || !errors.Is(err, engine.ErrUnavailable) {
			t.Errorf("with a timeout of %v: %v", timeout, err)
		}
	}
}

func TestPathsThatCannotHoldADatabase(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		dir:                              "cannot open " + dir + ": it is not a regular file",
		filepath.Join(dir, "no", "x.db"): "cannot create " + filepath.Join(dir, "no", "x.db") + ": ",
	} {
		_, err := Open(path, Options{})
		must.Fail(t, err, engine.ErrUnavailable, want)
	}
}

func TestClosedDatabaseAdmitsNothing(t *testing.T) {
	for _, interval := range []time.Duration{0, time.Hour} {
		m := newMachine(t)
		d := m.open(func(o *Options) { o.Sync = interval })
		var admitted atomic.Int64
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				for takeMany(d, "count", "k", 1) == nil {
					admitted.Add(1)
				}
			})
		}
		testenv.Eventually(t, "callers are admitted", func() bool { return admitted.Load() > 100 })
		must.Do(t, d.Close())
		callers.Wait()
		if stored := used(t, m.open(), "k0"); stored < admitted.Load() || stored > admitted.Load()+8 {
			t.Errorf("with Sync %v, %d were admitted and %d stored", interval, admitted.Load(), stored)
		}
	}
}

func TestDenialsAndReadsWriteNothing(t *testing.T) {
	m := newMachine(t)
	m.oneShot("once")
	before := m.content()
	d := m.open()
	for i := range 20_000 {
		m.pass(time.Millisecond)
		denied := request("once", "ann")
		denied.ID = strconv.Itoa(i)
		if decision, err := d.Engine().Take(ctx, denied); err != nil || decision.Allowed {
			t.Fatalf("%+v, %v", decision, err)
		}
	}
	describe(t, d.Engine())
	must.Do(t, d.Close())
	if !bytes.Equal(m.content(), before) {
		t.Error("the file changed")
	}
}

func TestSyncIntervalAnswersFirstAndStoresByItself(t *testing.T) {
	m := newMachine(t)
	disk := make(chan struct{})
	d := m.open(func(o *Options) {
		o.Sync = 5 * time.Millisecond
		o.interrupt = func(string) error { <-disk; return nil }
	})
	useEveryKind(t, d) // would hang if it waited for the disk
	close(disk)
	testenv.Eventually(t, "all is stored", func() bool { return !d.writer.journal.hasUnstored() })
	m.wantStored(d)
}

func TestCallersShareCommits(t *testing.T) {
	m := newMachine(t)
	var commits atomic.Int64
	var stall sync.Mutex
	d := m.open(func(o *Options) {
		o.OnSync = func(time.Duration) { commits.Add(1) }
		o.interrupt = func(string) error { stall.Lock(); defer stall.Unlock(); return nil }
	})
	commits.Store(0)
	stall.Lock()
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			if err := takeMany(d, "count", "k", 1); err != nil {
				t.Error(err)
			}
		})
	}
	testenv.Eventually(t, "all are charged", func() bool { return used(t, d, "k0") == 64 })
	stall.Unlock()
	callers.Wait()
	if commits.Load() > 2 {
		t.Errorf("64 callers took %d commits", commits.Load())
	}
}

func TestIdleKeysGoAwayWithoutTrafficOrWrites(t *testing.T) {
	m := newMachine(t)
	d := m.open()
	must.Do(t, takeMany(d, "brief", "k", 1000))
	before := m.content()
	m.pass(time.Second)
	testenv.Eventually(t, "keys are swept", func() bool { return d.Engine().Host().Counts().Keys < 1000 })
	if !bytes.Equal(m.content(), before) {
		t.Error("the file changed")
	}
}

// The state is one key, so whatever the journal holds is waste.
func TestShortRunsKeepTheJournalBounded(t *testing.T) {
	m := newMachine(t)
	for range 200 {
		d := m.open()
		requests := slices.Repeat([]engine.Request{request("brief", string(bytes.Repeat([]byte("k"), 1000)))}, 10)
		_, err := d.Engine().Batch(ctx, requests)
		must.Do(t, errors.Join(err, d.Close()))
	}
	stream := m.open().writer.journal.end.Load()
	im, err := readImage(bytes.NewReader(m.content()), int64(len(m.content())), false, m.options().withDefaults())
	must.Do(t, err)
	if kept := stream - uint64(im.segments[0].From); stream < 2_000_000 || kept > 1<<20 {
		t.Errorf("of %d bytes of journal, %d are kept", stream, kept)
	}
}

func BenchmarkTake(b *testing.B) {
	for _, callers := range []int{1, 64, 1024} {
		b.Run(strconv.Itoa(callers)+"callers", func(b *testing.B) {
			var commits, next atomic.Int64
			d, err := Open(filepath.Join(b.TempDir(), "db"), Options{
				Limits: []engine.Limit{{Name: "count.window", Kind: "window", Per: []string{"key"}, Numbers: engine.Numbers{Cap: 1 << 40, Window: engine.Hour}}},
				OnSync: func(time.Duration) { commits.Add(1) },
			})
			must.Do(b, err)
			defer d.Close()
			requests := make([]engine.Request, 100_000)
			for i := range requests {
				requests[i] = request("count", "agent-"+strconv.Itoa(i))
			}
			b.ResetTimer()
			var running sync.WaitGroup
			for range callers {
				running.Go(func() {
					for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
						if _, err := d.Engine().Take(ctx, requests[i%int64(len(requests))]); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "takes/s")
			b.ReportMetric(float64(b.N)/float64(commits.Load()), "takes/commit")
			b.ReportMetric(float64(d.Health().SyncP99Micros), "p99-µs/commit")
			b.ReportMetric(float64(d.Health().Bytes)/(1<<20), "MiB")
		})
	}
}
