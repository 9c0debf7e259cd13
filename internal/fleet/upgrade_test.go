package fleet_test

import (
	"encoding/base64"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/format1"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

const oldRulesKey = "sluice:{rules}"

// oldStore holds what testdata/format1/write.sh left.
type oldStore struct {
	t      *testing.T
	url    string
	client valkey.Client
	clock  *engine.ManualClock
	loaded map[string]string
}

func loadOldStore(t *testing.T, s *server, dump string) *oldStore {
	client := must.Get(valkey.NewClient(valkey.ClientOption{InitAddress: []string{s.address()}, DisableCache: true}))
	t.Cleanup(client.Close)
	o := &oldStore{t: t, url: s.url(), client: client, clock: new(engine.ManualClock), loaded: map[string]string{}}
	dumpedAt := time.Unix(1798915688, 0)
	o.clock.Advance(engine.Time(dumpedAt.UnixNano()).Sub(o.clock.Now()))
	decode := func(text string) string { return string(must.Get(base64.StdEncoding.DecodeString(text))) }
	for line := range strings.Lines(string(must.Get(os.ReadFile("testdata/format1/" + dump)))) {
		fields := strings.Fields(line)
		key, value := decode(fields[0]), decode(fields[1])
		o.loaded[key] = value
		must.Do(t, client.Do(t.Context(), client.B().Set().Key(key).Value(value).Ex(time.Hour).Build()).Error())
	}
	return o
}

func (o *oldStore) open() *node.Node {
	return openWith(o.t, attach.Options{DB: o.url, Policies: "testdata/format1/policies.toml", Clock: o.clock})
}

func (o *oldStore) get(key string) string {
	value, _ := o.client.Do(o.t.Context(), o.client.B().Get().Key(key).Build()).ToString()
	return value
}

func (o *oldStore) isUntouched() bool {
	now := map[string]string{}
	for key := range o.loaded {
		now[key] = o.get(key)
	}
	return maps.Equal(now, o.loaded)
}

func (o *oldStore) isUpgraded() bool {
	return !strings.HasPrefix(o.get(oldRulesKey), o.loaded[oldRulesKey])
}

func wantRoom(t *testing.T, n *node.Node, room int64, policy string, attrs ...string) {
	t.Helper()
	if x := must.Get(n.Peek(t.Context(), request(policy, attrs...))); x.Remaining.N != room {
		t.Errorf("%s %v has room for %d, want %d", policy, attrs, x.Remaining.N, room)
	}
}

// wantOldContent only reads.
func wantOldContent(t *testing.T, n *node.Node) {
	t.Helper()
	wantRoom(t, n, 5, "usage", "agent=a")
	wantRoom(t, n, 300, "usage", "agent=big")
	wantRoom(t, n, 7, "usage", "agent=guest")
	wantRoom(t, n, 60, "tokens", "agent=a")
	wantRoom(t, n, 42, "payment", "invoice=1", "payer=b")
	if x := must.Get(n.Peek(t.Context(), request("payment", "invoice=1", "payer=a"))); x.Code != "cooldown" || !isBlocked(t, n, "mallory") {
		t.Errorf("a cooldown or a block is lost: %+v", x)
	}
	slots := must.Get(n.Peek(t.Context(), request("clone", "client=c"))).Limits[0]
	if len(slots.Leases) != 1 || slots.Leases[0].ID != "job" || slots.Leases[0].Note != "nightly" {
		t.Errorf("the leases are %+v", slots.Leases)
	}
	if page := must.Get(n.Keys(t.Context(), engine.KeyQuery{Limit: "payment.cooldown"})); page.Total != 2 {
		t.Errorf("%d payers are on cooldown, want 2", page.Total)
	}
	if history := must.Get(n.History(t.Context(), admin.HistoryQuery{})); len(history) != 5 || history[2].Reason != "fraud" {
		t.Errorf("the history is %+v", history)
	}
}

func TestAStoreOfFormat1OpensWhole(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		t.Run("single", func(t *testing.T) { useOldStore(t, loadOldStore(t, startServer(t), "single.keys")) })
		t.Run("cluster", func(t *testing.T) { useOldStore(t, loadOldStore(t, startCluster(t)[0], "cluster.keys")) })
	})
}

func useOldStore(t *testing.T, o *oldStore) {
	n, ctx := o.open(), t.Context()
	wantOldContent(t, n)
	if !o.isUntouched() {
		t.Fatal("reading has changed the store")
	}
	paid := request("usage", "agent=a")
	paid.ID = "paid"
	paid.Cost = 5
	if d := must.Get(n.Take(ctx, paid)); !d.Replayed || !o.isUpgraded() {
		t.Fatalf("got %+v, want a replay from an upgraded store", d)
	}
	wantOldContent(t, o.open())
	for key := range o.loaded {
		if left := must.Get(o.client.Do(ctx, o.client.B().Ttl().Key(key).Build()).AsInt64()); left != -1 {
			t.Errorf("the server still drops %s in %d s", key, left)
		}
	}

	// These leave frames of both formats in one key.
	remaining(t, n, request("payment", "invoice=1", "payer=d"))
	must.Get(n.Renew(ctx, "job"))
	if !must.Get(n.Refund(ctx, "ring")) || !must.Get(n.Release(ctx, "job")) {
		t.Error("an id is lost")
	}
	other := o.open()
	wantRoom(t, other, 46, "payment", "invoice=1", "payer=c")
	wantRoom(t, other, 100, "clone", "client=c")

	o.clock.Advance(21 * engine.Minute)
	wantRoom(t, other, 65, "usage", "agent=a")
	o.clock.Advance(10 * engine.Minute)
	wantRoom(t, other, 100, "usage", "agent=guest")
	for range 2 {
		must.Get(other.Undo(ctx, admin.Undo{}))
	}
	if history := must.Get(other.History(ctx, admin.HistoryQuery{})); len(history) != 8 {
		t.Errorf("want the trial's end and two undos, got %+v", history)
	}
}

func TestATrialThatEndsWhileANodeLooksOnUpgradesNothing(t *testing.T) {
	t.Parallel()
	o := loadOldStore(t, startServer(t), "single.keys")
	n := o.open()
	o.clock.Advance(21 * engine.Minute)
	wantRoom(t, n, 65, "usage", "agent=a")
	history := must.Get(n.History(t.Context(), admin.HistoryQuery{}))
	if history[0].Kind != admin.ChangeTrialEnd || !o.isUntouched() {
		t.Fatalf("the store is untouched: %t; the history is %+v", o.isUntouched(), history)
	}
	must.Do(t, block(t, n, "eve"))
	other := o.open()
	if history := must.Get(other.History(t.Context(), admin.HistoryQuery{})); len(history) != 7 || !o.isUpgraded() || !isBlocked(t, other, "eve") {
		t.Errorf("want the trial's end once and the block, got %+v", history)
	}
}

// The first swap is an APPEND and the second an MSET, so taking those rights away stops an upgrade before each.
func TestAnUpgradeCanStopAtAnyStep(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	o := loadOldStore(t, server, "single.keys")
	for _, command := range []string{"append", "mset"} {
		server.ok("ACL", "SETUSER", "default", "-"+command)
		n := o.open()
		if d, err := n.Take(t.Context(), request("usage", "agent=a")); err == nil || o.isUpgraded() {
			t.Fatalf("without %s: %+v, %v", command, d, err)
		}
		must.Do(t, n.Close())
		server.ok("ACL", "SETUSER", "default", "+"+command)
		wantOldContent(t, o.open())
	}
	added := strings.TrimPrefix(o.get(oldRulesKey), o.loaded[oldRulesKey])
	if strings.Count(added, string(format1.Note("fleet/format", "2"))) != 1 {
		t.Errorf("nodes of format 1 have not been told to stop, once: %q", added)
	}

	var admitted atomic.Int64
	var nodes sync.WaitGroup
	for _, n := range []*node.Node{o.open(), o.open(), o.open()} {
		nodes.Go(func() {
			for range 5 {
				if must.Get(n.Take(t.Context(), request("usage", "agent=a"))).Allowed {
					admitted.Add(1)
				}
			}
		})
	}
	nodes.Wait()
	if admitted.Load() != 5 || !o.isUpgraded() {
		t.Errorf("three nodes that upgrade at once admitted %d, want the 5 that were left", admitted.Load())
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	o := loadOldStore(t, server, "single.keys")
	note := format1.Note("fleet/format", "3")
	server.do("APPEND", oldRulesKey, string(rune(len(note)))+string(note)+strings.Repeat("\x00", 15)+".")
	_, err := attach.Embed(t.Context(), attach.Options{DB: o.url})
	must.Fail(t, err, engine.ErrUnavailable, "newer sluice")
}
