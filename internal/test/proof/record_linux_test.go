package proof

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

const shutPolicies = `
[limits.shut.all]
kind = "window"
per = ["key"]
cap = 1
max_cost = 1
window = "1h"
`

// refused are denied for their cost, and so add to the record but not to the database.
func refused(count int) (requests []engine.Request) {
	for range count {
		requests = append(requests, engine.Request{Policy: "shut", Attrs: key(rand.Text() + rand.Text()), Cost: 2})
	}
	return requests
}

func TestTheRecordSurvivesKillsAndHandovers(t *testing.T) {
	site := newSite(t, shutPolicies)
	view := must.Get(attach.Hold(ctx, attach.Options{Policies: site.policies, DB: site.db}))
	must.Get(view.Take(ctx, request("shut", "held")))
	const rounds = 3
	for round := range rounds {
		server := site.serve()
		if round == 0 {
			must.Do(t, view.Close())
		}
		// A call's bytes reach the file before their commit ends, which the next call's bytes prove.
		for _, name := range []string{"round" + strconv.Itoa(round), "next" + strconv.Itoa(round)} {
			must.Get(server.Take(ctx, request("shut", name)))
			testenv.Eventually(t, "the call is in the file", func() bool { return strings.Contains(site.read(site.db+".record"), name) })
		}
		for range 20 * round {
			must.Get(server.Batch(ctx, refused(engine.MaxBatch)))
		}
		server.kill()
	}
	out, code := site.run("sluice", "log", "key~=*d*")
	if code != 0 || strings.Count(out, "allowed") != 1+rounds || strings.Contains(out, "damaged") {
		t.Errorf("exit %d: %s", code, out)
	}
	var starts int64
	for _, p := range must.Get(site.open().Series(ctx, admin.SeriesQuery{})).Points {
		starts += p.Starts
	}
	if starts != 1+rounds {
		t.Errorf("%d starts are marked", starts)
	}
}

func TestTheRecordLeavesTheDatabaseItsRoom(t *testing.T) {
	site, disk := newSite(t, shutPolicies), mountSmall(t)
	site.db = filepath.Join(disk, "sluice.db")
	n := site.open()
	size := func() int64 { return must.Get(os.Stat(site.db + ".record")).Size() }
	for range 100 {
		must.Get(n.Batch(ctx, refused(engine.MaxBatch)))
		must.Do(t, n.FlushRecord(ctx))
	}
	if full := size(); full < 2<<20 || full > 3<<20 {
		t.Errorf("the record takes %d bytes of 4 MiB", full)
	}

	fillUp(t, disk)
	must.Do(t, n.FlushRecord(ctx))
	if size() > 1<<20 {
		t.Errorf("on a full disk it keeps %d bytes", size())
	}
	if d, err := n.Take(ctx, request("shut", "ann")); err != nil || !d.Allowed {
		t.Errorf("got %+v, %v", d, err)
	}
	must.Do(t, n.Close())
	site.want(0, "key=ann  allowed", "log key=ann")
	site.want(0, "lacks denials from", "log key=ann")
}
