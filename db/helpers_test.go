package db

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

var ctx = context.Background()

func testLimits() []engine.Limit {
	limit := func(name string, kind engine.Kind, n engine.Numbers) engine.Limit {
		return engine.Limit{Name: name, Kind: kind, Per: []string{"key"}, Numbers: n}
	}
	return []engine.Limit{
		limit("count.window", "window", engine.Numbers{Cap: 1 << 40, Window: engine.Hour}),
		limit("count.ring", "ring", engine.Numbers{Cap: 1 << 40, Window: engine.Hour}),
		limit("brief.window", "window", engine.Numbers{Cap: 1 << 40, Window: engine.Second}),
		limit("once.cooldown", "cooldown", engine.Numbers{Window: engine.Minute}),
		limit("hold.slots", "slots", engine.Numbers{Cap: 2}),
		limit("drip.bucket", "bucket", engine.Numbers{Cap: 100, Window: engine.Hour}),
	}
}

// machine is a directory, and two clocks that move only when told to.
type machine struct {
	t               testing.TB
	path            string
	wall, monotonic atomic.Int64
}

func newMachine(t testing.TB) *machine {
	m := &machine{t: t, path: filepath.Join(t.TempDir(), "sluice.db")}
	m.wall.Store(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	return m
}

func (m *machine) pass(d time.Duration) {
	m.monotonic.Add(int64(d))
	m.setWall(d)
}

func (m *machine) setWall(by time.Duration) { m.wall.Add(int64(by)) }

type clockFunc func() engine.Time

func (f clockFunc) Now() engine.Time { return f() }

func (m *machine) options() Options {
	return Options{
		Wall: func() time.Time { return time.Unix(0, m.wall.Load()) },
		Clock: func(start engine.Time) engine.Clock {
			since := m.monotonic.Load()
			return clockFunc(func() engine.Time { return start + engine.Time(m.monotonic.Load()-since) })
		},
	}
}

func (m *machine) open(adjust ...func(*Options)) *DB {
	m.t.Helper()
	opts := m.options()
	opts.Limits = testLimits()
	for _, f := range adjust {
		f(&opts)
	}
	d, err := Open(m.path, opts)
	must.Do(m.t, err)
	m.t.Cleanup(func() { d.Close() })
	return d
}

// oneShot does what a command does that embeds the engine, for the key ann.
func (m *machine) oneShot(policy string) engine.Decision {
	m.t.Helper()
	d := m.open()
	decision := take(m.t, d, policy, "ann")
	must.Do(m.t, d.Close())
	return decision
}

// stateOf opens a file with that content, as after a crash, and describes it.
func (m *machine) stateOf(content []byte) (string, error) {
	m.t.Helper()
	path := m.path + ".copy"
	must.Do(m.t, os.WriteFile(path, content, fileMode))
	d, err := Open(path, m.options())
	if err != nil {
		return "", err
	}
	defer d.Close()
	return describe(m.t, d.Engine()), nil
}

// wantStored checks that a crash now would lose nothing of what d holds.
func (m *machine) wantStored(d *DB) {
	m.t.Helper()
	got, err := m.stateOf(m.content())
	must.Do(m.t, err)
	wantState(m.t, got, describe(m.t, d.Engine()))
}

func (m *machine) content() []byte {
	m.t.Helper()
	content, err := os.ReadFile(m.path)
	must.Do(m.t, err)
	return content
}

// contentBetweenCommits is for a file whose writer keeps trying.
func (m *machine) contentBetweenCommits(d *DB) []byte {
	m.t.Helper()
	d.writer.store.committing.Lock()
	defer d.writer.store.committing.Unlock()
	return m.content()
}

func (m *machine) files() []string {
	m.t.Helper()
	entries, err := os.ReadDir(filepath.Dir(m.path))
	must.Do(m.t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func request(policy, key string) engine.Request {
	return engine.Request{Policy: policy, Attrs: engine.Attrs{{Name: "key", Value: key}}, Cost: 1}
}

func take(t testing.TB, d *DB, policy, key string) engine.Decision {
	t.Helper()
	decision, err := d.Engine().Take(ctx, request(policy, key))
	must.Do(t, err)
	return decision
}

// takeMany admits one request for each of n keys, in one batch.
func takeMany(d *DB, policy, prefix string, n int) error {
	requests := make([]engine.Request, n)
	for i := range requests {
		requests[i] = request(policy, prefix+strconv.Itoa(i))
	}
	results, err := d.Engine().Batch(ctx, requests)
	for _, r := range results {
		if r.Err != nil {
			return r.Err
		} else if !r.Decision.Allowed {
			return fmt.Errorf("denied: %+v", r.Decision)
		}
	}
	return err
}

func used(t testing.TB, d *DB, key string) int64 {
	t.Helper()
	explanation, err := d.Engine().Peek(ctx, request("count", key))
	must.Do(t, err)
	return explanation.Limits[0].Used
}

// useEveryKind leaves some of each kind of usage.
func useEveryKind(t testing.TB, d *DB) {
	t.Helper()
	for _, policy := range []string{"count", "once", "hold", "drip"} {
		must.Do(t, takeMany(d, policy, "k", 5))
	}
}

// startLog makes enough small commits for the next ones to go to the log.
func startLog(t testing.TB, d *DB) {
	t.Helper()
	for range commitsBeforeLog + 1 {
		take(t, d, "count", "warm")
	}
	if d.writer.store.log.page == 0 {
		t.Fatal("the log is not in use")
	}
}

// describe lists the limits and every live key.
func describe(t testing.TB, e *engine.Engine) string {
	t.Helper()
	var out strings.Builder
	for _, l := range e.Limits() {
		page, err := e.Keys(ctx, engine.KeyQuery{Limit: l.Name, Order: engine.ByKey, Count: engine.MaxPage})
		must.Do(t, err)
		fmt.Fprintln(&out, l.Name, l.Kind, l.Per, l.Numbers)
		for _, u := range page.Keys {
			fmt.Fprintln(&out, " ", u.Key, u.Used, u.ResetsIn, u.Entries, u.Leases)
		}
	}
	return out.String()
}

func wantState(t testing.TB, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("line %d of the state is %.200q, want %.200q", i+1, gotLines[i], wantLines[i])
		}
	}
}
