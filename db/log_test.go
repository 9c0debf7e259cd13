package db

import (
	"bytes"
	"context"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/test/must"
)

func TestACrashLosesNothingWhereverTheLogStands(t *testing.T) {
	m := newMachine(t)
	d := m.open()
	var logged, transactions int
	for i := range 300 {
		before := d.writer.store.synced.Transaction
		// Entries of one to five pages, and now and then a commit that is too large for one.
		must.Do(t, takeMany(d, "count", longKey, 1+i%97*i%10))
		if d.writer.store.synced.Transaction == before {
			logged++
		} else {
			transactions++
		}
		if i%7 == 0 {
			m.wantStored(d)
		}
	}
	if logged < 200 || transactions <= commitsBeforeLog {
		t.Errorf("%d commits were logged, and %d were transactions", logged, transactions)
	}
}

func TestAFullLogStartsOver(t *testing.T) {
	m := newMachine(t)
	d := m.open()
	startLog(t, d)
	first := d.writer.store.synced.Transaction
	for range 2 * logBytes / pageSize {
		take(t, d, "count", "ann")
	}
	if transactions := d.writer.store.synced.Transaction - first; transactions != 2 {
		t.Errorf("two logs' worth of commits took %d transactions", transactions)
	}
	m.wantStored(d)
}

func TestWhatWasLoggedSurvivesASecondCrash(t *testing.T) {
	m := newMachine(t)
	content, _ := wornTwice(m)
	for crash := range 3 {
		must.Do(t, os.WriteFile(m.path, content, fileMode))
		d := m.open()
		if n := used(t, d, "k0"); n != 41+int64(crash) {
			t.Fatalf("after %d crashes %d are used", crash+1, n)
		}
		if crash == 1 {
			startLog(t, d)
		}
		take(t, d, "count", "k0")
		content = m.content()
		must.Do(t, d.Close())
	}
}

func TestOnlyAFileInUseNeedsItsLog(t *testing.T) {
	m := newMachine(t)
	for range 2 * commitsBeforeLog {
		m.oneShot("count")
	}
	if size := len(m.content()); size >= logBytes {
		t.Errorf("one-shot commands made a file of %d bytes", size)
	}

	d := m.open()
	startLog(t, d)
	useEveryKind(t, d)
	want := describe(t, d.Engine())
	var live, offline bytes.Buffer
	must.Do(t, d.Backup(ctx, &live))
	crashed := newMachine(t)
	must.Do(t, os.WriteFile(crashed.path, m.content(), fileMode))
	must.Do(t, Backup(ctx, crashed.path, &offline, crashed.options()))
	must.Do(t, d.Close())
	for name, content := range map[string][]byte{"closed": m.content(), "backup": live.Bytes(), "backup after a crash": offline.Bytes()} {
		if must.Get(imageOf(content)).fromLog != nil {
			t.Errorf("the %s file has commits in its log", name)
		}
		wantState(t, must.Get(m.stateOf(content)), want)
	}
}

// A backup is a database. Had it kept the entries of later commits, it would take them for its own.
func TestABackupHasNoEntriesOfTheCommitsDuringIt(t *testing.T) {
	m := newMachine(t)
	d := m.open()
	startLog(t, d)
	var acknowledged atomic.Int64
	busy, stop := context.WithCancel(ctx)
	var caller sync.WaitGroup
	defer caller.Wait()
	defer stop()
	caller.Go(func() {
		for busy.Err() == nil && takeMany(d, "count", "k", 1) == nil {
			acknowledged.Add(1)
		}
	})
	for range 10 {
		before := acknowledged.Load()
		var backup bytes.Buffer
		must.Do(t, d.Backup(ctx, &backup))
		log := backup.Bytes()[logPageOf(d)*pageSize:][:logBytes]
		if bytes.Count(log, []byte{0}) != logBytes {
			t.Fatal("the backup's log is not empty")
		}
		restored := newMachine(t)
		must.Do(t, os.WriteFile(restored.path, backup.Bytes(), fileMode))
		if n := used(t, restored.open(), "k0"); n < before {
			t.Fatalf("%d were acknowledged before the backup, which holds %d", before, n)
		}
	}
}

func logPageOf(d *DB) uint64 {
	d.writer.store.committing.Lock()
	defer d.writer.store.committing.Unlock()
	return d.writer.store.log.page
}

func TestALogThatCannotBeMadeIsNotTriedAgain(t *testing.T) {
	m := newMachine(t)
	var failures atomic.Int64
	var d *DB
	d = m.open(func(o *Options) {
		o.Limits = nil
		o.interrupt = func(step string) error {
			if step == "head" && d.writer.store.log.smallCommits == commitsBeforeLog {
				failures.Add(1)
				return errInjected
			}
			return nil
		}
	})
	must.Do(t, d.Engine().SetLimits(ctx, testLimits()))
	for i := 0; i < 3*commitsBeforeLog; {
		if err := takeMany(d, "count", strconv.Itoa(i), 1); err == nil {
			i++
		} else {
			must.Fail(t, err, engine.ErrUnavailable, "injected failure")
		}
	}
	if failures.Load() != 1 || logPageOf(d) != 0 {
		t.Errorf("after %d failures the log is at page %d", failures.Load(), logPageOf(d))
	}
	m.wantStored(d)
}

// The transaction number alone does not tell these copies from the file.
func TestARecentCopyOverAFileInUseStopsAdmissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows prevents it")
	}
	for name, recentCopy := range map[string]func(*machine, *DB) []byte{
		"from before the last entry": func(m *machine, d *DB) []byte {
			content := m.content()
			take(m.t, d, "count", "ann")
			return content
		},
		"a backup from before the last transaction": func(m *machine, d *DB) []byte {
			var backup bytes.Buffer
			must.Do(m.t, d.Backup(ctx, &backup))
			must.Do(m.t, takeMany(d, "count", longKey, 20))
			return backup.Bytes()
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			d := m.open()
			startLog(t, d)
			useEveryKind(t, d)
			must.Do(t, os.WriteFile(m.path, recentCopy(m, d), fileMode))
			must.Fail(t, takeMany(d, "count", "k", 1), engine.ErrUnavailable, "another program changed it")
		})
	}
}

func TestTheFileStaysNearTheSizeOfWhatItHolds(t *testing.T) {
	m := newMachine(t)
	d := m.open()
	for i := range 1500 {
		must.Do(t, takeMany(d, "brief", longKey+strconv.Itoa(i%100), 1+i%7))
	}
	im := must.Get(imageOf(m.content()))
	for _, segment := range im.segments {
		if len(segment.Data) > maxLoggedData {
			t.Fatalf("the log became a record of %d bytes", len(segment.Data))
		}
	}
	if size := int64(im.meta.Pages) * pageSize; size > im.usedBytes*3/2 {
		t.Errorf("%d bytes of %d are in use", im.usedBytes, size)
	}
}

func TestTheLogIsNeverWrittenPastItsEnd(t *testing.T) {
	for used := logBytes - 8*pageSize; used < logBytes; used += pageSize {
		for size := 0; size <= maxLoggedData; size += 16 {
			l, data := commitLog{page: 2, used: used}, make([]byte, size)
			emptyEntryAt := used + inWholePages(len(appendLogEntry(nil, 1, head{}, data)))
			if l.fits(&commit{segment: persist.Segment{Data: data}}) && emptyEntryAt >= logBytes {
				t.Fatalf("%d bytes are said to fit behind %d", size, used)
			}
		}
	}
}

func TestAnEntryWhoseSyncFailedIsTakenBack(t *testing.T) {
	m := newMachine(t)
	var broken atomic.Bool
	d := m.open(func(o *Options) {
		o.interrupt = func(step string) error {
			if broken.Load() && (step == "sync" || step == "journal") {
				return errInjected
			}
			return nil
		}
	})
	startLog(t, d)
	before := must.Get(imageOf(m.content())).head.End
	broken.Store(true)
	must.Fail(t, takeMany(d, "count", "k", 1), engine.ErrUnavailable, "injected failure")
	if after := must.Get(imageOf(m.contentBetweenCommits(d))).head.End; after != before {
		t.Errorf("the journal ended at %d, and now at %d", before, after)
	}
}

// The file stays in this state if the sync fails, and the way back fails too.
func TestACopyDoesNotAddTheLogToATransactionThatHasIt(t *testing.T) {
	m := newMachine(t)
	var d *DB
	var isArmed, addsLog, wasTried atomic.Bool
	var lastStep string
	d = m.open(func(o *Options) {
		o.interrupt = func(step string) error {
			syncsTransaction := step == "sync" && lastStep == "head"
			lastStep = step
			if !syncsTransaction || !isArmed.Swap(false) {
				return nil
			}
			tx, logged, err := d.writer.store.beginCopy()
			if err != nil {
				return err
			}
			wasTried.Store(true)
			addsLog.Store(logged != nil)
			return tx.Rollback()
		}
	})
	startLog(t, d)
	take(t, d, "count", "ann")
	isArmed.Store(true)
	for range logBytes / pageSize { // the log fills up at the latest
		if !wasTried.Load() {
			must.Do(t, takeMany(d, "count", longKey, 20))
		}
	}
	if !wasTried.Load() || addsLog.Load() {
		t.Errorf("a copy was begun: %t; it would add the log: %t", wasTried.Load(), addsLog.Load())
	}
}
