package db

import (
	"os"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/nudge"
)

const (
	minRetry = 10 * time.Millisecond
	maxRetry = time.Second
	// A run that has stored nothing for this long stores its last time on closing.
	quietRun = engine.Minute
)

// writer is the one goroutine that commits.
type writer struct {
	path    string
	opts    Options
	engine  engine.Host
	journal *journal
	store   *store
	syncs   syncTimes

	// stored is the pair of clocks in the file.
	stored atomic.Pointer[clocks]
	// due asks for a commit even if nothing is pending.
	due               atomic.Bool
	stopping, stopped chan struct{}

	// The rest belongs to the goroutine.
	schedule snapshotSchedule
	coverage coverage
	// unstored is empty between commits, unless one failed.
	unstored   []byte
	failure    error
	isStopping bool
	gatherer   gatherer
	started    engine.Time
	lastBegan  time.Time
	lastTook   time.Duration
}

// startWriter takes over the file, and closes it if it fails.
func startWriter(path string, file *os.File, s *state, opts Options) (*writer, error) {
	store, err := openStore(file, s.image, opts.interrupt)
	if err != nil {
		return nil, cannot("open", path, err)
	}
	w := &writer{
		path: path, opts: opts, engine: s.engine, journal: s.journal, store: store,
		stopping: make(chan struct{}), stopped: make(chan struct{}),
		schedule: s.head.Schedule, coverage: coverageOf(s.snapshots), started: s.engine.Now(), lastBegan: time.Now(),
		gatherer: gatherer{journal: s.journal, answered: newGroup()},
	}
	stored := s.head.Clocks
	w.stored.Store(&stored)
	// Otherwise every run would start from the same stored time until the wall
	// clock caught up, and no window would end.
	if w.wallWasSet() {
		w.commit()
	}
	go w.run()
	return w, nil
}

func (w *writer) wallWasSet() bool { return w.stored.Load().misleads(readClocks(w.engine, w.opts)) }

// checkSurroundings notices what changes without any call.
func (w *writer) checkSurroundings() {
	if w.store.checkDeleted() || w.wallWasSet() {
		w.due.Store(true)
		nudge.Send(w.journal.hurry)
		nudge.Send(w.journal.wake)
	}
}

func (w *writer) run() {
	defer close(w.stopped)
	debug.SetPanicOnFault(true) // see store.commit
	for retry := minRetry; ; {
		if w.failure != nil {
			w.pause(retry, nil)
			retry = min(2*retry, maxRetry)
		} else {
			retry = minRetry
			w.awaitGroup()
		}
		select {
		case <-w.stopping:
			quiet := w.engine.Now().Sub(max(w.started, w.stored.Load().Engine)) >= quietRun
			w.isStopping = true
			if w.journal.hasUnstored() || w.store.log.held != nil || quiet || w.wallWasSet() {
				w.commit()
			}
			return
		default:
		}
		if w.due.Swap(false) || w.failure != nil || w.journal.hasUnstored() {
			w.commit()
		}
	}
}

// awaitGroup returns when it is time to commit.
func (w *writer) awaitGroup() {
	select {
	case <-w.journal.wake:
	case <-w.stopping:
		return
	}
	if w.opts.Sync > 0 {
		// The commit has to be over, not begun, within the interval.
		w.pause(w.opts.Sync-w.lastTook-time.Since(w.lastBegan), w.journal.hurry)
		return
	}
	w.gatherer.gather()
}

func (w *writer) pause(d time.Duration, unless <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-unless:
	case <-w.stopping:
	}
}

func (w *writer) commit() {
	w.lastBegan = time.Now()
	w.syncs.begin(w.lastBegan)
	// Snapshots come first, so that whatever they reflect is in this group or
	// an earlier one. The clocks come last, so that no stored time is later.
	schedule, coverage := w.schedule, w.coverage
	c := commit{snapshots: schedule.spend(w.engine), isLast: w.isStopping}
	if len(c.snapshots) > 0 {
		coverage = coverage.with(c.snapshots)
		c.covered = slices.Min(coverage)
	}
	w.unstored = w.journal.take(w.unstored)
	schedule.earn(len(w.unstored))
	c.segment = persist.Segment{From: persist.Position(w.journal.durable.Load()), Data: w.unstored}
	now := readClocks(w.engine, w.opts)
	c.head = head{End: c.segment.From + persist.Position(len(w.unstored)), Clocks: now, Schedule: schedule}

	err := w.store.commit(&c)
	w.lastTook = time.Since(w.lastBegan)
	w.syncs.end(w.lastTook)
	if err != nil {
		w.failure = cannot("write", w.path, err)
	} else {
		w.failure = nil
		w.schedule = schedule
		w.coverage = coverage
		w.unstored = w.unstored[:0]
		if cap(w.unstored) > 2*backlogToWait {
			w.unstored = nil
		}
		w.stored.Store(&now)
		w.opts.OnSync(w.lastTook)
	}
	w.gatherer.committed(w.journal.finish(w.failure), time.Now(), w.lastTook)
}

// stop makes the last commit. It fails if changes were left unstored.
func (w *writer) stop() error {
	w.journal.refuseChanges()
	close(w.stopping)
	<-w.stopped
	w.journal.shut()
	if w.journal.hasUnstored() {
		return w.failure
	}
	return nil
}
