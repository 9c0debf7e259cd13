package fleet_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

const plans = `
[limits.llm.requests]
kind = "ring"
per = ["agent"]
counts = "calls"
cap = 3
window = "1m"
tier = "plan"
caps = { pro = 6 }
ban = { after = 2, within = "1m", for = "15m" }

[limits.llm.tokens]
kind = "bucket"
per = ["agent"]
counts = "tokens"
cap = 200
window = "1m"
warn_at = "50%"

[limits.llm.budget]
kind = "quota"
per = ["org"]
when = { org = "*" }
counts = "cents"
cap = 100
period = "hour"
zone = "Europe/Berlin"
warn_at = "80%"

[limits.llm.running]
kind = "slots"
per = ["agent"]
cap = 4

[limits.web.address]
kind = "window"
per = ["client"]
when = { path = "/api/*" }
cap = 2
window = "1m"
ban = { for = "5m" }

[limits.web.network]
kind = "ring"
per = ["client"]
prefix = { client = [24, 56] }
when = { path = "/api/*" }
cap = 5
window = "1m"
tier = "plan"
caps = { pro = 9 }
`

func openPlans(t *testing.T, url string, clock engine.Clock) *node.Node {
	return openWith(t, attach.Options{DB: url, Policies: policiesFile(t, plans), Clock: clock})
}

func llm(id string, tokens int64, attrs ...string) engine.Request {
	req := request("llm", attrs...)
	req.ID = id
	req.Costs = engine.Costs{"tokens": tokens, "cents": 1}
	return req
}

// randomCall is made on the fleet and on a node in memory, which must answer alike.
type randomCall struct {
	name string
	// edits is set if the other nodes must hear of it.
	edits bool
	on    func(n *node.Node) (any, error)
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func randomRequest(rng *rand.Rand) engine.Request {
	id := "r" + strconv.Itoa(rng.IntN(12))
	plan := pick(rng, "plan=free", "plan=pro")
	if rng.IntN(2) == 0 {
		req := request("web", plan, pick(rng, "path=/", "path=/api/x", "path=/api/y"), pick(rng, "client=10.0.0.1", "client=10.0.0.2", "client=10.0.1.1", "client=2001:db8::1", "client=unix"))
		req.ID = pick(rng, "", "", id)
		return req
	}
	req := llm(id, pick[int64](rng, 0, 30, 150), plan, pick(rng, "agent=a", "agent=b"), pick(rng, "org=acme", "org=apex", "other=x"))
	req.Costs["cents"] = rng.Int64N(40)
	return req
}

func randomTraffic(t *testing.T, rng *rand.Rand) randomCall {
	ctx, req, id := t.Context(), randomRequest(rng), "r"+strconv.Itoa(rng.IntN(12))
	settlement := engine.Settlement{ID: id, Costs: engine.Costs{"tokens": pick[int64](rng, 5, 150, 900), "cents": pick[int64](rng, 2, 70)}}
	take := randomCall{name: fmt.Sprint("take ", req), on: func(n *node.Node) (any, error) { return n.Take(ctx, req) }}
	settle := randomCall{name: fmt.Sprint("settle ", settlement), on: func(n *node.Node) (any, error) { return n.Settle(ctx, settlement) }}
	return pick(rng, take, take, take, take, take, take, settle, settle,
		randomCall{name: fmt.Sprint("charge ", req), on: func(n *node.Node) (any, error) { return n.Charge(ctx, req) }},
		randomCall{name: fmt.Sprint("peek ", req), on: func(n *node.Node) (any, error) { return n.Peek(ctx, req) }},
		randomCall{name: "renew " + id, on: func(n *node.Node) (any, error) { return n.Renew(ctx, id) }},
		randomCall{name: "refund " + id, on: func(n *node.Node) (any, error) { return n.Refund(ctx, id) }},
	)
}

func randomOperation(t *testing.T, rng *rand.Rand) randomCall {
	ctx, id := t.Context(), "r"+strconv.Itoa(rng.IntN(12))
	words := strings.Fields(pick(rng, "llm.requests agent=a", "llm.requests agent~=*", "llm.tokens agent~=b*", "llm.budget org~=ac*",
		"web.address client~=10.0.0.0/24", "web.address client~=*", "web.network client=10.0.0.7", "web.network client~=10.0.0.0/8"))
	match, like := request("", words[1]).Attrs.SplitLike()
	query := engine.KeyQuery{Limit: words[0], Match: match, Like: like, Live: rng.IntN(2) == 0}
	override := admin.OverrideEdit{Override: engine.Override{Limit: words[0], Match: match, Like: like, Numbers: engine.Numbers{Cap: 4}, For: engine.Minute}}
	edit := pick(rng, set("llm.tokens", "cap", "100"), set("llm.tokens", "cap", "400"), set("llm.requests", "ban.for", "2m"), set("llm.budget", "period", "minute"))
	keysOf := func(c admin.Change, err error) (any, error) { return c.Keys, err }
	list := randomCall{name: fmt.Sprint("ls ", query), on: func(n *node.Node) (any, error) {
		page, err := n.Keys(ctx, query)
		return page.Keys, err
	}}
	return pick(rng, list, list, list,
		randomCall{name: "status", on: func(n *node.Node) (any, error) {
			status, err := n.Status(ctx)
			var counts []string
			for _, l := range status.Limits {
				counts = append(counts, fmt.Sprint(l.Name, l.Keys, l.Banned, l.InFlight))
			}
			return counts, err
		}},
		randomCall{fmt.Sprint("reset ", words), true, func(n *node.Node) (any, error) {
			return keysOf(n.Reset(ctx, admin.Reset{Limit: words[0], Match: match, Like: like}))
		}},
		randomCall{fmt.Sprint("override ", words), true, func(n *node.Node) (any, error) { return keysOf(n.Override(ctx, override)) }},
		randomCall{fmt.Sprint("set ", edit), true, func(n *node.Node) (any, error) { return keysOf(n.Edit(ctx, edit)) }},
		randomCall{"revoke " + id, true, func(n *node.Node) (any, error) { return keysOf(n.Revoke(ctx, admin.Revoke{ID: id})) }},
	)
}

func TestTwoNodesAnswerPlansAsOneEngineDoes(t *testing.T) {
	seeds := uint64(2)
	if testenv.Long() {
		seeds = 40
	}
	onEachTopology(t, func(t *testing.T, fresh func() string) {
		for seed := range seeds {
			compareWithOneEngine(t, fresh(), seed)
		}
	})
}

func compareWithOneEngine(t *testing.T, url string, seed uint64) {
	rng, clock := rand.New(rand.NewPCG(seed, 0)), new(engine.ManualClock)
	alone := must.Get(node.InMemory("policies.toml", []byte(plans), clock))
	nodes := []*node.Node{openPlans(t, url, clock), openPlans(t, url, clock)}
	for step := range 400 {
		clock.Advance(pick(rng, 0, 0, engine.Second, engine.Second, 3*engine.Second, pick(rng, 0, 20*engine.Second, 4*engine.Minute)))
		call := randomTraffic(t, rng)
		if rng.IntN(6) == 0 {
			call = randomOperation(t, rng)
		}
		want, wantErr := call.on(alone)
		got, err := call.on(pick(rng, nodes...))
		if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("seed %d, step %d, %s:\n got %+v, %v\nwant %+v, %v", seed, step, call.name, got, err, want, wantErr)
		}
		for i := 0; call.edits && i < len(nodes); i++ {
			_, _ = nodes[i].Confirm(t.Context(), admin.Confirm{}) // which reads the rules, and finds no trial
		}
	}
}

func TestThreeNodesStartOneBanAndWarnOnce(t *testing.T) {
	onEachTopology(t, func(t *testing.T, fresh func() string) {
		url, clock := fresh(), new(engine.ManualClock)
		nodes := []*node.Node{openPlans(t, url, clock), openPlans(t, url, clock), openPlans(t, url, clock)}
		var allowed, struck, crossed atomic.Int64
		race(nodes, func(n *node.Node, caller, _ int) {
			if d := must.Get(n.Take(t.Context(), llm("", 0, "agent=a"))); d.Allowed {
				allowed.Add(1)
			} else if d.Code != engine.CodeBanned {
				struck.Add(1)
			}
			charge := request("llm", "org=acme")
			charge.Costs = engine.Costs{"cents": 1}
			for _, w := range must.Get(n.Charge(t.Context(), charge)).Warnings {
				if w.Crossed {
					crossed.Add(1)
				}
			}
		})
		budget := must.Get(nodes[0].Keys(t.Context(), engine.KeyQuery{Limit: "llm.budget"})).Keys[0]
		if allowed.Load() != 3 || struck.Load() != 1 || crossed.Load() != 1 || budget.Used != 960 {
			t.Errorf("%d allowed, %d denied before the ban, %d crossings and %d cents; want 3, 1, 1 and 960", allowed.Load(), struck.Load(), crossed.Load(), budget.Used)
		}
	})
}

func TestALiveViewShowsAKeyThatHasOnlyItsBan(t *testing.T) {
	t.Parallel()
	url, clock := startCluster(t)[0].url(), new(engine.ManualClock)
	n := openPlans(t, url, clock)
	for range 3 {
		must.Get(n.Take(t.Context(), request("web", "client=10.0.0.1", "path=/api/x")))
	}
	clock.Advance(2 * engine.Minute)
	view := openWith(t, attach.Options{DB: url, Policies: policiesFile(t, plans), Clock: clock, Watch: true})
	query := engine.KeyQuery{Limit: "web.address", Live: true}
	if rows := must.Get(view.Keys(t.Context(), query)).Keys; len(rows) != 1 || rows[0].BannedFor != 3*engine.Minute {
		t.Fatalf("the rows are %+v", rows)
	}
	must.Get(n.Reset(t.Context(), admin.Reset{Limit: "web.address", All: true}))
	if rows := must.Get(view.Keys(t.Context(), query)).Keys; len(rows) != 0 {
		t.Errorf("after the reset the rows are %+v", rows)
	}
}

// A node that forgot the old rate would refill the debt at the new one from the start.
func TestADebtOutlastsAnEditOnANodeThatNeverSawIt(t *testing.T) {
	t.Parallel()
	url, clock, ctx := startServer(t).url(), new(engine.ManualClock), t.Context()
	must.Get(openPlans(t, url, clock).Charge(ctx, llm("", 60_000, "agent=a")))
	clock.Advance(100 * engine.Minute)
	n := openPlans(t, url, clock)
	must.Get(n.Edit(ctx, set("llm.tokens", "cap", "400")))
	clock.Advance(10 * engine.Minute)
	must.Get(n.Edit(ctx, set("llm.running", "cap", "5"))) // an edit also drops the past that no longer matters
	if used := must.Get(n.Keys(ctx, engine.KeyQuery{Limit: "llm.tokens"})).Keys[0].Used; used != 60_000-100*200-10*400 {
		t.Errorf("the debt is %d", used)
	}
}

func TestASettlementReachesALimitThatWasJustAdded(t *testing.T) {
	t.Parallel()
	url, clock, ctx := startServer(t).url(), new(engine.ManualClock), t.Context()
	n, other := openPlans(t, url, clock), openPlans(t, url, clock)
	for i := range 3 {
		name := "extra" + strconv.Itoa(i)
		must.Get(n.Edit(ctx, admin.Edit{Op: admin.EditAdd, Limit: "llm." + name, Fields: request("", "kind=window", "per=agent", "counts=tokens", "cap=999", "window=1h").Attrs}))
		remaining(t, n, llm(name, 1, "agent="+name))
		if out := must.Get(other.Settle(ctx, engine.Settlement{ID: name, Costs: engine.Costs{"tokens": 7}})); out.Limits != 2+i {
			t.Errorf("%d limits were settled, want %d", out.Limits, 2+i)
		}
	}
}

func TestARequestThatNoLimitAppliesToStillNeedsTheStore(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	n, free := openPlans(t, server.url(), nil), request("web", "path=/")
	remaining(t, n, free)
	server.kill()
	testenv.Eventually(t, "it fails", func() bool { return errors.Is(takeErr(t, n, free), engine.ErrUnavailable) })
}

func TestAnIDIsFoundAfterAnEditMakesLimitsApply(t *testing.T) {
	t.Parallel()
	n, req := openPlans(t, startCluster(t)[0].url(), nil), request("web", "client=10.0.0.1", "path=/")
	req.ID = "once"
	remaining(t, n, req)
	must.Get(n.Edit(t.Context(), set("web.network", "when.path", "*")))
	if d := must.Get(n.Take(t.Context(), req)); !d.Replayed {
		t.Errorf("got %+v", d)
	}
}

func TestAClusterPlacesKeysByTheWidestNetwork(t *testing.T) {
	t.Parallel()
	masters, ctx := startCluster(t), t.Context()
	n := openPlans(t, masters[0].url(), nil)
	for i := range 30 {
		remaining(t, n, request("web", fmt.Sprintf("client=10.0.%d.1", i), "path=/api/x"))
	}
	for _, m := range masters {
		if len(m.keys("*use:*")) == 0 {
			t.Errorf("%s has none of the keys", m.address())
		}
	}
	wider := set("web.network", "prefix.client", "16,48")
	_, err := n.Edit(ctx, wider)
	must.Fail(t, err, engine.ErrConflict, "hash slots")
	must.Get(n.Edit(ctx, set("web.network", "prefix.client", "28,60")))
	wantRoom(t, n, 1, "web", "client=10.0.0.1", "path=/api/x")
}

// No node publishes a trial's end, so the keys must already be where they belong after it.
func TestAClusterPlacesKeysForTheEndOfATrialToo(t *testing.T) {
	t.Parallel()
	clock := new(engine.ManualClock)
	n := openWith(t, attach.Options{DB: startCluster(t)[0].url(), Policies: policiesFile(t, policies), Clock: clock})
	try(t, n, set("usage.per-agent", "prefix.agent", "24,56"), engine.Minute)
	fields := request("", "kind=ring", "per=agent", "prefix.agent=24,56", "cap=500", "window=1h").Attrs
	must.Get(n.Edit(t.Context(), admin.Edit{Op: admin.EditAdd, Limit: "usage.network", Fields: fields}))
	clock.Advance(engine.Minute)
	if got := remaining(t, n, request("usage", "agent=10.0.0.1")); got != 99 {
		t.Errorf("remaining %d, want 99", got)
	}
}

func TestAQuotaFollowsTheStoresClockAfterItWasSetBack(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	server.ok("SET", "sluice:{rules}:skew", strconv.FormatInt((10*24*time.Hour).Microseconds(), 10))
	file := policiesFile(t, "[limits.year.all]\nkind = 'quota'\nper = []\ncap = 1\nperiod = 'year'\n")
	n := openWith(t, attach.Options{DB: server.url(), Policies: file})
	remaining(t, n, request("year"))
	wait := time.Duration(must.Get(n.Take(t.Context(), request("year"))).RetryAfter)
	if opens := time.Now().Add(wait).UTC().Round(24 * time.Hour); opens.YearDay() != 1 {
		t.Errorf("the quota opens on %s", opens)
	}
}
