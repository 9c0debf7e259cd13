package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// window outlasts any run, so that the ledger knows every verdict.
	window = 24 * time.Hour
	// maxKeys is high enough never to end a long run.
	maxKeys = 1_000_000_000
)

var policyNames = [2]string{"roomy", "tight"}

// policiesOf repeats a template, which takes a policy's name, cap and window, for both tiers.
func policiesOf(template string) (text string) {
	for i, name := range policyNames {
		text += fmt.Sprintf(template, name, caps[i], engine.Duration(window))
	}
	return text
}

var windowPolicies = policiesOf(`
[limits.%s.window]
kind = "window"
per = ["key"]
cap = %d
window = "%s"
`)

func newEngine(policies string, clock engine.Clock) *engine.Engine {
	return must(engine.New(engine.Options{Limits: must(policy.Parse("policies.toml", []byte(policies))), Clock: clock, MaxKeys: maxKeys}))
}

// project makes a directory with a policies file.
func (b *bench) project(policies string) (dir string) {
	dir = b.tempDir()
	check(os.WriteFile(filepath.Join(dir, "policies.toml"), []byte(policies), 0o600))
	return dir
}

// useSharedStores keeps the state of each of the step's projects in a Redis of its own.
func (b *bench) useSharedStores() {
	b.sharedStores = map[string]string{}
	b.cleanup(func() { b.sharedStores = nil })
}

// storeOf is what --db would be for a project.
func (b *bench) storeOf(dir string) string {
	if b.sharedStores == nil {
		return filepath.Join(dir, "sluice.db")
	}
	if b.sharedStores[dir] == "" {
		b.sharedStores[dir] = "redis://" + b.startRedis(b.tempDir()).addr
	}
	return b.sharedStores[dir]
}

// openNode embeds sluice in this process. An empty store is the project's own.
func (b *bench) openNode(dir, store string) *node.Node {
	store = cmp.Or(store, b.storeOf(dir))
	n := must(attach.Embed(b.ctx, attach.Options{Policies: filepath.Join(dir, "policies.toml"), DB: store, Seed: true, MaxKeys: maxKeys}))
	b.cleanup(func() { n.Close() })
	return n
}

// limiterCaller calls Take for one key and Batch for several. A payer makes it a payment.
func limiterCaller(ctx context.Context, limiter engine.Limiter, nextPayer func() string) caller {
	attrs := make(engine.Attrs, 2*batchSize) // which also keeps callers off each other's cache lines
	request := func(i int, key string) engine.Request {
		own := attrs[2*i : 2*i+1]
		own[0] = engine.Attr{Name: "key", Value: key}
		if nextPayer != nil {
			own = append(own, engine.Attr{Name: "payer", Value: nextPayer()})
		}
		return engine.Request{Policy: policyNames[tier(key)], Attrs: own, Cost: 1}
	}
	var batch []engine.Request
	return func(keys string) (admitted int, err error) {
		if len(keys) == keyBytes {
			decision, err := limiter.Take(ctx, request(0, keys))
			if decision.Allowed {
				admitted = 1
			}
			return admitted, err
		}
		for batch = batch[:0]; len(keys) > 0; keys = keys[keyBytes:] {
			batch = append(batch, request(len(batch), keys[:keyBytes]))
		}
		results, err := limiter.Batch(ctx, batch)
		for _, result := range results {
			if result.Err != nil {
				return 0, result.Err
			} else if result.Decision.Allowed {
				admitted++
			}
		}
		return admitted, err
	}
}

// limiterContender spreads its callers over the limiters.
func (b *bench) limiterContender(limiters ...engine.Limiter) contender {
	dialled := 0
	return contender{during: b.profileSelf, dial: func() caller {
		dialled++
		return limiterCaller(b.ctx, limiters[dialled%len(limiters)], nil)
	}}
}

// sluice prepares a command of the real binary, to run in a project.
func (b *bench) sluice(dir string, args ...string) *exec.Cmd {
	cmd := b.command(dir, b.build(product, "."), args...)
	cmd.Env = append(cmd.Env, "SLUICE_DB="+b.storeOf(dir))
	return cmd
}

type server struct {
	*process
	dir, addr string
}

// serve starts `sluice serve` as a process of its own.
func (b *bench) serve(dir string, args ...string) server {
	addr := freeAddr()
	args = append([]string{"serve", "--listen", addr}, args...)
	cmd := b.sluice(dir, args...)
	if b.profileDir != "" {
		cmd.Path = b.build(product+"/bench", "./profiled")
		cmd.Args = slices.Insert(cmd.Args, 1, b.profilePath("server"))
	}
	s := server{b.start(b.onThisDisk(cmd)), dir, addr}
	b.await(s.process, listening(addr))
	remote := b.connect(s)
	b.await(s.process, func() error {
		_, err := remote.Release(b.ctx, "none")
		return err
	})
	return s
}

func (b *bench) connect(s server) *client.Client {
	c := must(client.New("http://"+s.addr, client.Options{Timeout: startTimeout}))
	b.cleanup(func() { c.Close() })
	return c
}

// operate attaches through the control socket, since TCP serves only decisions without a token.
func (b *bench) operate(s server) admin.Service {
	session := must(attach.Once(b.ctx, attach.Options{Policies: filepath.Join(s.dir, "policies.toml"), DB: b.storeOf(s.dir)}))
	b.cleanup(func() { session.Close() })
	return session
}

func (b *bench) httpContender(s server) contender {
	return contender{dial: func() caller { return b.httpCaller(s.addr, sluiceDialect) }}
}

// fill brings a workload's keys to life, for rows that measure something else.
func (b *bench) fill(s contender, w *workload) {
	b.drive(s, load{callers: fillCallers, batch: batchSize}, w)
}
