package traffic_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/internal/traffic/archive"
	"github.com/sluice/sluice/internal/traffic/recordfile"
)

const policies = `
[limits.pay.per-payer]
kind = "window"
per = ["payer"]
cap = 3
window = "1h"

[limits.pay.per-invoice]
kind = "window"
per = ["invoice"]
when = { invoice = "*" }
cap = 1000
window = "1h"

[limits.web.per-net]
kind = "window"
per = ["client"]
prefix = { client = [24, 56] }
cap = 1_000_000_000
window = "1h"

[limits.job.running]
kind = "slots"
per = ["agent"]
cap = 2

[limits.job.tokens]
kind = "bucket"
per = ["agent"]
counts = "tokens"
cap = 1000
window = "10s"
warn_at = "50%"

[limits.job.trying]
kind = "ring"
per = ["agent"]
counts = "calls"
cap = 2
window = "5s"
shadow = true
`

var opening = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// site is a database and its record on a virtual clock, which outlive a node.
type site struct {
	*node.Node
	t     *testing.T
	dir   string
	clock engine.ManualClock
	// dateError is how far the date has been set.
	dateError atomic.Int64
	failing   atomic.Bool
	// wrap, if set, stands between the record and its file.
	wrap func(archive.Shelf) archive.Shelf
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir()}
	must.Do(t, os.WriteFile(s.path("policies.toml"), []byte(policies), 0o600))
	t.Cleanup(s.stop)
	return s
}

func running(t *testing.T, settings archive.Settings) *site {
	s := newSite(t)
	s.start(traffic.Keeping{Settings: settings})
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) now() time.Time {
	return opening.Add(time.Duration(s.clock.Now()) - time.Second + time.Duration(s.dateError.Load()))
}

type resumedClock struct {
	manual *engine.ManualClock
	ahead  engine.Time
}

func (c resumedClock) Now() engine.Time { return c.manual.Now() + c.ahead }

type fallible struct {
	*db.DB
	failing *atomic.Bool
}

func (f fallible) Health() admin.StoreHealth {
	if f.failing.Load() {
		return admin.StoreHealth{Error: "the disk is full"}
	}
	return f.DB.Health()
}

func (s *site) start(keeping traffic.Keeping) {
	clock := func(start engine.Time) engine.Clock { return resumedClock{&s.clock, start - s.clock.Now()} }
	d := must.Get(db.Open(s.path("sluice.db"), db.Options{Sync: time.Hour, Wall: s.now, Clock: clock}))
	file := must.Get(node.OwnFile(d.Engine().Host(), node.FileChoice{Path: s.path("policies.toml"), Database: s.path("sluice.db")}))
	keeping.Shelf = recordfile.Beside(s.path("sluice.db"))
	if s.wrap != nil {
		keeping.Shelf = s.wrap(keeping.Shelf)
	}
	s.Node = must.Get(node.Open(s.t.Context(), node.Local(d.Engine(), fallible{d, &s.failing}), file, node.Options{Watch: true, Record: keeping}))
}

func (s *site) stop() {
	if s.Node != nil {
		must.Do(s.t, s.Close())
		s.Node = nil
	}
}

func (s *site) restartAfter(d engine.Duration) {
	s.stop()
	s.clock.Advance(d)
	s.start(traffic.Keeping{})
}

func attrs(text string) engine.Attrs { return must.Get(engine.ParseAttrs(strings.Fields(text)...)) }

func (s *site) take(policy, format string, args ...any) engine.Decision {
	return must.Get(s.Take(s.t.Context(), engine.Request{Policy: policy, Attrs: attrs(fmt.Sprintf(format, args...)), Cost: 1}))
}

func (s *site) flush() { must.Do(s.t, s.FlushRecord(s.t.Context())) }

// log reads all pages.
func (s *site) log(q admin.LogQuery) (events []admin.Event, gaps []admin.Gap) {
	for {
		page := must.Get(s.Log(s.t.Context(), q))
		if q.Newest {
			events = append(page.Events, events...)
		} else {
			events = append(events, page.Events...)
		}
		gaps = append(gaps, page.Gaps...)
		if page.Next == "" {
			return events, gaps
		}
		q.After = page.Next
	}
}

func (s *site) count(q admin.LogQuery) (calls int64) {
	q.Count = engine.MaxPage
	events, _ := s.log(q)
	for _, e := range events {
		calls += 1 + e.Repeats
	}
	return calls
}

func (s *site) recordBytes() int64 { return must.Get(os.Stat(s.path("sluice.db.record"))).Size() }

// describeGaps gives times as they follow the opening.
func describeGaps(gaps []admin.Gap) string {
	var parts []string
	for _, g := range gaps {
		parts = append(parts, fmt.Sprint(g.Lacks, " ", g.Cause, " ", max(g.Since.Sub(opening), 0), "-", g.Until.Sub(opening)))
	}
	return strings.Join(parts, ", ")
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
