package proof

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

// The released sluice wrote format1.db, with every kind of record. This is its policies file.
const (
	format1DB       = "testdata/format1.db"
	format1Policies = "testdata/format1.toml"
)

// The file holds the same records twice: once in snapshots and once in the journal.
var format1Halves = []string{"snapshot", "journal"}

func named(policy, value, id string, cost int64) engine.Request {
	return engine.Request{Policy: policy, Attrs: key(value), Cost: cost, ID: value + "-" + id, Note: "a note"}
}

// skipToNow makes the file's last commit seem to have just happened, in the
// way that a wall clock would that is set while sluice runs.
func skipToNow(t *testing.T, path string) {
	report, err := db.Check(path, db.Options{})
	must.Do(t, err)
	if report.Format != 1 || report.SnapshotBytes == 0 || report.JournalBytes == 0 {
		t.Fatalf("the file is not what it should be: %+v", report)
	}
	var behind atomic.Int64
	behind.Store(int64(time.Since(report.LastCommit)))
	d, err := db.Open(path, db.Options{Wall: func() time.Time { return time.Now().Add(-time.Duration(behind.Load())) }})
	must.Do(t, err)
	behind.Store(0)
	must.Do(t, d.Close())
}

func TestAFormat1DatabaseOpensWithEveryKindOfRecord(t *testing.T) {
	for name, arrive := range map[string]func(*site){
		"in place": func(*site) {},
		"as a backup": func(s *site) {
			backup := filepath.Join(s.t.TempDir(), "backup.db")
			must.Do(s.t, os.Rename(s.db, backup))
			must.Get(db.Restore(s.db, backup, db.Options{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t, "")
			putFormat1(site)
			arrive(site)
			skipToNow(t, site.db)
			n := site.open()
			checkFormat1Usage(t, n)
			checkFormat1History(t, n)
		})
	}
}

func putFormat1(s *site) {
	must.Do(s.t, os.WriteFile(s.policies, []byte(s.read(format1Policies)), 0o644))
	must.Do(s.t, os.WriteFile(s.db, []byte(s.read(format1DB)), 0o600))
}

func TestOnlyAWriterUpgradesAFormat1DatabaseAndItKeepsTheOldFile(t *testing.T) {
	site := newSite(t, "")
	putFormat1(site)
	site.want(0, "format       1", "doctor")
	site.want(1, "blocked", "peek all key=journal-blocked")
	if site.read(site.db) != site.read(format1DB) {
		t.Fatal("looking changed the file")
	}
	site.want(1, "blocked", "take all key=journal-blocked")
	site.want(0, "format       2", "doctor")
	if site.read(site.db+".format1") != site.read(format1DB) {
		t.Fatal("the old file was not kept")
	}
}

func TestATrialOfFormat1EndsOnTimeEvenIfCompactComesFirst(t *testing.T) {
	site := newSite(t, "")
	putFormat1(site)
	written := must.Get(db.Check(site.db, db.Options{})).LastCommit
	after := func(d time.Duration) db.Options { return db.Options{Wall: func() time.Time { return written.Add(d) }} }
	_, _, err := db.Compact(site.db, after(time.Hour))
	must.Do(t, err)
	for passed, want := range map[time.Duration]int64{23 * time.Hour: 9, 25 * time.Hour: 3} {
		scratch := must.Get(db.OpenScratch(site.db, after(passed)))
		if got := must.Get(scratch.Engine().Host().Limit("hold.slots")).Cap; got != want {
			t.Errorf("after %s the cap is %d, want %d", passed, got, want)
		}
		must.Do(t, scratch.Close())
	}
}

func wantUsage(t *testing.T, n *node.Node) func(policy, value, want string) {
	return func(policy, value, want string) {
		t.Helper()
		var got []string
		for _, row := range usage(t, n, policy, value) {
			got = append(got, fmt.Sprintf("%s %d/%d", row.Kind, row.Used, row.Size))
			if row.Blocked || row.Exempt {
				got = append(got, fmt.Sprintf("blocked=%t exempt=%t", row.Blocked, row.Exempt))
			}
		}
		if !strings.Contains(strings.Join(got, ", "), want) {
			t.Errorf("%s key=%s has %q, want %q", policy, value, got, want)
		}
	}
}

func checkFormat1Usage(t *testing.T, n *node.Node) {
	want := wantUsage(t, n)
	want("all", "filed", "window 0/500")
	for _, half := range format1Halves {
		want("all", half, "window 3/100, ring 3/100, bucket 3/100")
		want("all", half+"-reset", "window 7/100, ring 0/100, bucket 7/100")
		want("all", half+"-vip", "window 0/300")
		want("all", half+"-blocked", "blocked=true exempt=false")
		want("all", half+"-exempt", "blocked=false exempt=true")
		want("once", half, "cooldown 1/1")
		want("hold", half, "slots 1/9")
		if lease := usage(t, n, "hold", half)[0].Leases; len(lease) != 1 || lease[0].ID != half+"-held" || lease[0].Note != "a note" {
			t.Errorf("the leases are %+v", lease)
		}
		if d, err := n.Take(ctx, named("all", half, "kept", 3)); !d.Replayed || d.Remaining.N != 97 {
			t.Errorf("a repeated id gave %+v, %v", d, err)
		}
		for id, known := range map[string]bool{"kept": true, "refunded": false, "released": false} {
			if got, err := n.Refund(ctx, half+"-"+id); got != known || err != nil {
				t.Errorf("a refund of %s-%s gave %t, %v", half, id, got, err)
			}
		}
		want("all", half, "window 0/100, ring 0/100, bucket 0/100")
	}
}

func checkFormat1History(t *testing.T, n *node.Node) {
	want := wantUsage(t, n)
	history, err := n.History(ctx, admin.HistoryQuery{})
	must.Do(t, err)
	var kinds []string
	for _, change := range slices.Backward(history) {
		kinds = append(kinds, string(change.Kind))
	}
	const half = "reset override override override override edit "
	if got := strings.Join(kinds, " "); got != "reload "+half+half+"edit trial" || history[0].By != "ann" || history[0].Reason != "a reason" {
		t.Errorf("the history is %q, the newest being %+v", got, history[0])
	}
	for range 6 { // back to before the last timed override
		_, err := n.Undo(ctx, admin.Undo{})
		must.Do(t, err)
	}
	want("hold", "journal", "slots 1/3")
	want("gone", "remembered", "window 1/5")
	want("all", "journal-vip", "window 0/200")
}
