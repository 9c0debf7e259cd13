package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// The roomy limit comes last, so that more fields can follow.
var planPolicies = farmPolicy + `
[limits.tight.window]
kind = "window"
per = ["key"]
cap = 1
window = "1d"
warn_at = "80%"
ban = { for = "1h" }

[limits.roomy.window]
kind = "window"
per = ["key"]
cap = ` + strconv.Itoa(roomyCap) + `
window = "1d"
tier = "plan"
caps = { pro = ` + strconv.Itoa(roomyCap) + ` }
`

// A dimension is something of which a site can have much or little.
type dimension struct {
	noun         string
	small, large int
	// rows are words from the names of the uses that it bears on.
	rows string
	make func(b *bench, size int) *site
}

var dimensions = []dimension{
	{"limit", 10, 1000, "library one-shot HTTP Envoy metrics view status set preview", manyLimits},
	{"pattern", 10, 10_000, "library one-shot HTTP auth view status set", manyPatterns},
	{"ban", 1000, 50_000, "one-shot metrics view status ls log suggest preview override", manyBans},
	{"waiter", 10, 1000, "HTTP metrics view status", manyWaiters},
	{"change", 10, 2000, "one-shot view history", manyChanges},
}

func featuresRow(b *bench) {
	b.build(product, ".")
	// Several of the large sizes are the most that sluice allows.
	defer func(scale float64) { b.scale = scale }(b.scale)
	b.scale = min(b.scale, 1)
	for _, d := range dimensions {
		b.step("features-"+d.noun, func() { b.timePaths(b.pathsOf(d, "")) })
	}
	b.step("features-other", func() { b.timePaths(b.otherFeatures()) })
	b.step("features-slow-disk", func() {
		b.slowDown()
		b.timePaths(b.pathsOf(dimension{"limit", 10, 1000, "HTTP Envoy override", manyLimits}, "slow disk, "))
	})
	for _, d := range dimensions {
		b.step("features-shared-"+d.noun, func() {
			b.useSharedStores()
			b.timePaths(b.sharedPathsOf(d))
		})
	}
}

// sharedPathsOf leaves out what needs no store. No command attaches to a shared one: each opens it.
func (b *bench) sharedPathsOf(d dimension) (paths []path) {
	for _, p := range b.pathsOf(d, "") {
		if !strings.HasPrefix(p.name, "library") && p.name != "attached set" {
			p.name = "shared store, " + strings.NewReplacer("attached ", "", "one-shot ", "").Replace(p.name)
			paths = append(paths, p)
		}
	}
	return paths
}

func (b *bench) pathsOf(d dimension, prefix string) (paths []path) {
	// One-shot commands go first, since they would attach to a server.
	names := slices.Sorted(maps.Keys(uses))
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(b, "one-shot") - strings.Count(a, "one-shot") })
	sites := map[int]*site{}
	for _, name := range names {
		if !slices.ContainsFunc(strings.Fields(d.rows), func(word string) bool { return slices.Contains(wordsOf(name), word) }) {
			continue
		}
		paths = append(paths, path{prefix + name, d.noun, d.small, d.large, func(size int) func() {
			if sites[size] == nil {
				sites[size] = d.make(b, size)
			}
			return uses[name](sites[size])
		}})
	}
	return paths
}

func wordsOf(name string) []string { return strings.Fields(strings.ReplaceAll(name, ",", "")) }

// newSite calls each policy three times with each of some keys, which bans those of the tight one.
func (b *bench) newSite(morePolicies string, keys int, policies ...string) *site {
	s := &site{bench: b, policies: planPolicies + morePolicies}
	s.dir = b.project(s.policies)
	var calls []engine.Request
	for _, policy := range append(policies, "roomy", "tight") {
		for id := range keys {
			req := request(keyName(id, false) + strings.Repeat("/long", 20))
			req.Policy = policy
			calls = append(calls, req, req, req)
		}
	}
	n := b.openNode(s.dir, "")
	for batch := range slices.Chunk(calls, 1000) {
		for _, result := range must(n.Batch(b.ctx, batch)) {
			check(result.Err)
		}
	}
	check(n.Close())
	return s
}

// numbered joins a format's texts for the numbers below n.
func numbered(n int, format, separator string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(texts, separator)
}

// manyLimits adds quotas with tiers, a warning and a ban: 50 to a policy, and the first to the roomy one.
func manyLimits(b *bench, limits int) *site {
	var text strings.Builder
	policies := []string{"roomy"}
	for i := range limits - 3 {
		if i/50 == len(policies) {
			policies = append(policies, fmt.Sprint("team", i))
		}
		fmt.Fprintf(&text, `[limits.%s.quota%d]
kind = "quota"
per = ["key"]
cap = %d
period = "month"
zone = "Europe/Berlin"
tier = "plan"
caps = { %s }
warn_at = "80%%"
ban = { for = "1h" }
`, policies[i/50], i, roomyCap, numbered(16, "plan%d = 100", ", "))
	}
	return b.newSite(text.String(), 100, policies[1:]...)
}

// manyPatterns has that many each of networks, paths with one start, and overrides that fix neither end.
func manyPatterns(b *bench, patterns int) *site {
	return b.newSite(fmt.Sprintf("unless = { client = [%s], path = [%s] }\noverrides = [%s]\n",
		numbered(patterns, `"2001:db8:%x::/48"`, ","), numbered(patterns, `"/api/*/thing%d"`, ","),
		numbered(patterns, `{ like = { key = "*bot%d;*" }, block = true }`, ",")), 100)
}

func manyBans(b *bench, bans int) *site { return b.newSite("", bans) }

func manyWaiters(b *bench, waiters int) *site {
	s := b.newSite("", 100)
	remote := b.connect(s.served())
	for key := range waiters {
		must(remote.Take(b.ctx, farmRequest(key, 0)))
		go remote.Take(b.ctx, farmRequest(key, 10*engine.Minute)) //nolint:errcheck // the metrics tell whether it waits
	}
	// On a shared store, only the server knows its own lines.
	allWait := regexp.MustCompile(fmt.Sprintf(`(?m)^sluice_queue_waiting\S* %d$`, waiters))
	b.await(s.server.process, func() error {
		if !allWait.MatchString(s.metrics()) {
			return fmt.Errorf("the metrics lack %d waiting calls", waiters)
		}
		return nil
	})
	return s
}

func manyChanges(b *bench, changes int) *site {
	s := b.newSite("", 100)
	n := b.openNode(s.dir, "")
	for i := range changes {
		must(n.Edit(b.ctx, admin.Edit{Op: admin.EditSet, Limit: "roomy.window", Fields: engine.Attrs{{Name: "cap", Value: strconv.Itoa(roomyCap + 1 + i)}}}))
	}
	check(n.Close())
	return s
}

func (b *bench) otherFeatures() []path {
	return []path{
		{"Envoy, 100 calls under 8 limits", "descriptor", 10, engine.MaxParts, func(n int) func() { return manyLimits(b, 10).envoyCalls(n) }},
		{"import envoy", "rule", 100, 10_000, func(n int) func() {
			dir := b.tempDir()
			writeLines(dir, "envoy.yaml", "domain: shop\ndescriptors:\n", n, func(w io.Writer, i int) {
				fmt.Fprintf(w, "- {key: customer, value: c%d, descriptors: [{key: path, rate_limit: {unit: minute, requests_per_unit: 5}}]}\n", i)
			})
			return func() { b.expect(dir, "[limits.shop.", "import", "envoy", "envoy.yaml") }
		}},
		{"HTTP, 100 settled takes", "token", 10, 1000, func(n int) func() {
			dir, addr := b.project(planPolicies), freeAddr()
			check(os.WriteFile(filepath.Join(dir, "tokens"), []byte(numbered(n, "team %032d policies=roomy", "\n")), 0o600))
			b.await(b.start(b.sluice(dir, "serve", "--listen", addr, "--caller-token-file", "tokens")), listening(addr))
			remote := must(client.New("http://"+addr, client.Options{Token: fmt.Sprintf("%032d", n-1)}))
			b.cleanup(func() { remote.Close() })
			return inTurn(100, b.settler(remote))
		}},
	}
}
