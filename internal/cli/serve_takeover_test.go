//go:build unix

package cli_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

const (
	roomyCap         = 100_000_000
	takeoverPolicies = `
[limits.roomy.all]
kind = "window"
cap = 100_000_000
window = "1d"

[limits.job.one]
kind = "slots"
cap = 1
lease = "1h"

[limits.clone.running]
kind = "slots"
cap = 1

[limits.clone.daily]
kind = "window"
cap = 100
window = "1d"
`
	takeRoomy = `{"policy":"roomy"}`
)

func newTakeoverMachine(t *testing.T) *machine {
	m := newMachine(t)
	m.write("policies.toml", []byte(takeoverPolicies))
	m.env = []string{"SLUICE_LISTEN=" + testenv.FreeAddress(t), "TMPDIR=" + m.dir}
	return m
}

func onEachStore(t *testing.T, test func(*machine)) {
	t.Parallel()
	t.Run("file", func(t *testing.T) { test(newTakeoverMachine(t)) })
	t.Run("shared", func(t *testing.T) {
		m := newTakeoverMachine(t)
		address := testenv.FreeAddress(t)
		_, port, _ := net.SplitHostPort(address)
		store := exec.CommandContext(t.Context(), testenv.Program(t, "redis-server"), "--bind", "127.0.0.1", "--port", port, "--dir", m.dir, "--appendonly", "yes", "--appendfsync", "always")
		m.launch(store).await("Ready to accept connections")
		m.env = append(m.env, "SLUICE_DB=redis://"+address)
		test(m)
	})
}

func (m *machine) status(flags string) (s admin.Status) {
	m.check(json.Unmarshal([]byte(m.run(0, "status --json "+flags)), &s))
	return s
}

// underLoad makes calls without ids, none of which is sent twice, until the test asks how many were admitted.
type underLoad struct {
	*machine
	stopped  atomic.Bool
	admitted []*atomic.Int64
	callers  sync.WaitGroup
}

func (l *underLoad) add(name string, call func() error) {
	admitted := new(atomic.Int64)
	l.admitted = append(l.admitted, admitted)
	l.t.Cleanup(func() { l.stop() })
	for range 3 {
		l.callers.Go(func() {
			for !l.stopped.Load() {
				if err := call(); err != nil && !l.stopped.Swap(true) {
					l.t.Errorf("a call over %s failed: %v", name, err)
				}
				admitted.Add(1)
			}
		})
	}
}

func (l *underLoad) addHTTP(name, url string, transport *http.Transport) {
	l.add(name, func() error {
		// Without GetBody, net/http sends no request again.
		req := must.Get(http.NewRequest(http.MethodPost, url, io.MultiReader(strings.NewReader(takeRoomy))))
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		text, err := io.ReadAll(resp.Body)
		if err == nil && (resp.StatusCode != http.StatusOK || resp.Header.Get("RateLimit") == "") {
			return fmt.Errorf("%s %v %s", resp.Status, resp.Header, text)
		}
		return err
	})
}

// progress waits until each sort of caller has had some more answers.
func (l *underLoad) progress() {
	for _, admitted := range l.admitted {
		goal := admitted.Load() + 20
		testenv.Eventually(l.t, "calls are answered", func() bool { return admitted.Load() >= goal || l.stopped.Load() })
	}
}

func (l *underLoad) stop() (admitted int64) {
	l.stopped.Store(true)
	l.callers.Wait()
	for _, n := range l.admitted {
		admitted += n.Load()
	}
	return admitted
}

func (l *underLoad) expectEachChargedOnce() (admitted int64) {
	l.progress()
	admitted = l.stop()
	var room struct{ Remaining int64 }
	l.check(json.Unmarshal([]byte(l.run(0, "peek roomy --json")), &room))
	if charged := roomyCap - room.Remaining; charged != admitted {
		l.t.Errorf("%d calls were admitted, and %d charged", admitted, charged)
	}
	return admitted
}

func TestTakeoversUnderLoadFailNoCallAndChargeNoneTwice(t *testing.T) {
	onEachStore(t, func(m *machine) {
		const flags = "--takeover --envoy-listen 127.0.0.1:0"
		old := m.serve(flags)
		load := &underLoad{machine: m}
		load.addHTTP("keep-alive", old.URL+"/v1/take", &http.Transport{MaxIdleConnsPerHost: 3, IdleConnTimeout: idleFor})
		load.addHTTP("new connections", old.URL+"/v1/take", &http.Transport{DisableKeepAlives: true})
		load.addHTTP("forward auth", old.URL+"/v1/auth/roomy", &http.Transport{MaxIdleConnsPerHost: 3, IdleConnTimeout: idleFor})
		envoy := old.gateway(insecure.NewCredentials(), "").client
		load.add("gRPC", func() error {
			answer, err := envoy.ShouldRateLimit(context.Background(), &rls.RateLimitRequest{Domain: "roomy", Descriptors: []*common.RateLimitDescriptor{entry("a=b")}})
			if err == nil && answer.GetStatuses()[0].GetCurrentLimit().GetRequestsPerUnit() != roomyCap {
				return fmt.Errorf("the answer is %v", answer)
			}
			return err
		})
		for range 3 {
			load.progress()
			next := m.serve(flags)
			m.check(old.wait())
			old = next
		}
		admitted := load.expectEachChargedOnce()
		m.check(old.end(syscall.SIGTERM))
		if recorded := strings.Count(m.run(0, "log --json -n 100000"), "\n"); int64(recorded) != admitted {
			m.t.Errorf("%d calls were admitted, and %d recorded", admitted, recorded)
		}
	})
}

func TestTakeoversFailNoCallOverTLS(t *testing.T) {
	m := newTakeoverMachine(t)
	trusted := m.certify()
	const flags = "--takeover --tls-cert cert.pem --tls-key key.pem"
	old := m.serve(flags)
	load := &underLoad{machine: m}
	load.addHTTP("HTTP/1", old.URL+"/v1/take", &http.Transport{TLSClientConfig: trusted.Clone(), MaxIdleConnsPerHost: 3, IdleConnTimeout: idleFor})
	// HTTP/2 tells which calls a server has not taken, and its clients send those again.
	multiplexed := &http.Client{Transport: &http.Transport{TLSClientConfig: trusted.Clone(), ForceAttemptHTTP2: true, IdleConnTimeout: idleFor}}
	url := old.URL + "/v1/take"
	load.add("HTTP/2", func() error {
		resp, err := multiplexed.Post(url, "", strings.NewReader(takeRoomy))
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK || resp.ProtoMajor != 2 {
			err = fmt.Errorf("%s over %s", resp.Status, resp.Proto)
		}
		return errors.Join(err, resp.Body.Close())
	})
	for range 2 {
		load.progress()
		next := m.serve(flags)
		m.check(old.wait())
		old = next
	}
	load.expectEachChargedOnce()
}

// idleFor lets an old process end soon, since it waits for spare connections too.
const idleFor = 500 * time.Millisecond

func TestWaitersKeepTheirOrderThroughTakeovers(t *testing.T) {
	onEachStore(t, func(m *machine) {
		m.write("admin.token", []byte("secret"))
		const flags = "--takeover --admin-token-file admin.token"
		s := m.serve(flags)
		limiter := must.Get(client.New(s.URL, client.Options{Token: "secret", Timeout: time.Minute}))
		ctx := m.t.Context()
		waiting := func() (n int64) {
			for _, l := range must.Get(limiter.Status(ctx)).Limits {
				n += l.Waiting
			}
			return n
		}
		held := must.Get(limiter.Take(ctx, engine.Request{Policy: "job", Cost: 1})).ID
		var answers []chan engine.Result
		for i, id := range []string{"", "named", "", "", "also", ""} {
			answer := make(chan engine.Result, 1)
			answers = append(answers, answer)
			go func() {
				d, err := limiter.Take(ctx, engine.Request{Policy: "job", Cost: 1, ID: id, Wait: engine.Hour})
				answer <- engine.Result{Decision: d, Err: err}
			}()
			testenv.Eventually(m.t, "it waits", func() bool { return waiting() == int64(i+1) })
			if i%2 == 1 {
				m.serve(flags)
			}
		}
		if report := m.status("--token-file admin.token --server " + s.URL).Takeover; report.Waiters != 6 || !report.Draining {
			m.t.Errorf("the last takeover was %+v", report)
		}
		for i, answer := range answers {
			must.Get(limiter.Release(ctx, held))
			select {
			case result := <-answer:
				if result.Err != nil || !result.Decision.Allowed || result.Decision.Waited == 0 {
					m.t.Fatalf("waiter %d got %+v", i, result)
				}
				held = result.Decision.ID
			case <-time.After(time.Minute):
				m.t.Fatalf("waiter %d has lost its place", i)
			}
		}
	})
}

// keptAlive is one connection, which stays with the process that has accepted it.
type keptAlive struct {
	*machine
	conn    net.Conn
	answers *bufio.Reader
}

func (m *machine) keepAlive(url string) keptAlive {
	conn := must.Get(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	m.t.Cleanup(func() { conn.Close() })
	k := keptAlive{m, conn, bufio.NewReader(conn)}
	k.request("GET /healthz", "", "", 200)
	return k
}

func (k keptAlive) request(line, headers, body string, status int, want ...string) {
	k.t.Helper()
	fmt.Fprintf(k.conn, "%s HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n%s", line, headers, len(body), body)
	resp, err := http.ReadResponse(k.answers, nil)
	k.check(err)
	defer resp.Body.Close()
	k.expect(line, resp.StatusCode, status, string(must.Get(io.ReadAll(resp.Body))), want)
}

func TestAnOldConnectionIsAnsweredAsANewOneWouldBe(t *testing.T) {
	m := newTakeoverMachine(t)
	m.write("policies.toml", []byte(takeoverPolicies+"[limits.web.posts]\nkind = 'cooldown'\nwindow = '1d'\nwhen = { agent = 'bot' }\n"))
	m.write("caller.token", []byte("web held policies=web"))
	m.write("admin.token", []byte("olga secret"))
	const flags = "--takeover --caller-token-file caller.token --admin-token-file admin.token --auth-header agent=X-Agent"
	const held, free = "Authorization: Bearer held\r\n", "Authorization: Bearer secret\r\n"
	old := m.serve(flags)
	var conns [8]keptAlive
	for i := range conns {
		conns[i] = m.keepAlive(old.URL)
	}
	m.serve(flags)
	m.run(0, "take job --id mine")
	conns[0].request("POST /v1/take", held, takeRoomy, 403)
	conns[1].request("POST /v1/charge", held, `{"policy":"roomy","cost":1}`, 403)
	conns[2].request("GET /v1/auth/web", held+"X-Agent: bot\r\nX-Agent: ann\r\n", "", 400)
	conns[3].request("POST /v1/take", free, `{"policy":"job"}`, 429, "job.one")
	conns[4].request("POST /v1/release", free, `{"id":"mine"}`, 200, `"released":true`)
	conns[5].request("GET /metrics", free, "", 200, `sluice_decisions_total{limit="job.one",outcome="denied"} 1`)
	conns[6].request("GET /v1/status", free, "", 200, `"draining":true`)
	conns[7].request("POST /v1/reset", free, `{"limit":"job.one","all":true}`, 200, `"by":"olga via 127.0.0.1"`)
	m.check(old.wait())
	testenv.Eventually(t, "the new process knows that the old one has ended", func() bool { return !m.status("").Takeover.Draining })
	m.run(0, "status", "took over from", fmt.Sprint(old.cmd.Process.Pid))
}

func TestAGitOperationKeepsItsSlotAndItsChargeThroughATakeover(t *testing.T) {
	m := newTakeoverMachine(t)
	begun, finish := make(chan struct{}), make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must.Get(io.ReadAll(r.Body))
		switch {
		case r.Method == http.MethodPost && r.Header.Get("Authorization") == "":
			w.WriteHeader(http.StatusUnauthorized) // after which git asks again, for the same charge
		case len(body) > 0:
			begun <- struct{}{}
			<-finish
			fmt.Fprint(w, "the pack")
		}
	}))
	defer upstream.Close()
	flags := "--takeover --git-listen 127.0.0.1:0 --git-upstream " + upstream.URL
	clone := "0032want " + strings.Repeat("a", 40) + "\n00000009done\n"
	const post = "POST /repo.git/git-upload-pack"
	first := m.serve(flags)
	conn := m.keepAlive(first.GitURL)
	conn.request(post, "", clone, 401)

	second := m.serve(flags)
	m.run(1, "peek clone", "clone.running")
	var transfer sync.WaitGroup
	transfer.Go(func() { conn.request(post, "Authorization: Basic eDp5\r\n", clone, 200, "the pack") })
	<-begun
	m.serve(flags)
	m.check(second.wait())
	renewals := m.start("tail")
	renewals.await("renew")
	m.request(first.GitURL+"/repo.git/git-upload-pack", clone, 429)
	close(finish)
	transfer.Wait()
	m.check(first.wait())
	m.run(0, "peek clone", "1 of 100", "0 of 1\n")
}

func TestTheOldServerGoesOnIfTheNewOneCannotStart(t *testing.T) {
	m := newTakeoverMachine(t)
	const flags = "serve --takeover --envoy-listen 127.0.0.1:0 "
	old := m.serve("--envoy-listen 127.0.0.1:0")
	load := &underLoad{machine: m}
	load.addHTTP("keep-alive", old.URL+"/v1/take", &http.Transport{})
	m.run(0, "take job --id first")
	waiter := m.start("take job --wait 1h --server " + old.URL)
	testenv.Eventually(t, "it waits", func() bool { return strings.Contains(m.run(0, "status"), "queue") })

	m.write("bad.toml", []byte("not toml"))
	m.run(2, flags+"--tls-cert none", "go together")
	m.run(2, flags+"--policies bad.toml", "bad.toml:1")
	m.run(2, "serve --takeover", "whose callers would be dropped", "--envoy-listen")
	m.run(3, flags+"--git-upstream http://localhost --git-listen "+strings.TrimPrefix(old.URL, "http://"), "already in use")
	m.run(0, "status", "could not take over", "already in use")

	// The lock is the first thing that it asks of the file, once the old process has let go of that.
	for fault, cause := range map[string]string{"error=EIO": "input/output error", "signal=KILL": "it ended"} {
		load.progress()
		cmd := m.command(flags)
		cmd.Path = testenv.Program(t, "strace")
		cmd.Args = append([]string{"strace", "-f", "-o", filepath.Join(m.dir, "trace"), "-e", "trace=flock", "-e", "inject=flock:" + fault}, cmd.Args...)
		if out, err := cmd.CombinedOutput(); err == nil {
			t.Fatalf("it started: %s", out)
		}
		m.run(0, "status", "goes on after a pause", cause)
	}
	load.expectEachChargedOnce()
	m.run(0, "release first")
	m.check(waiter.wait())
	m.serve("--takeover --envoy-listen 127.0.0.1:0")
	m.request(old.URL+"/v1/take", takeRoomy, 200)
}

func TestATakeoverRepeatsNoAlert(t *testing.T) {
	m := newTakeoverMachine(t)
	var posted atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		posted.Add(int64(strings.Count(string(must.Get(io.ReadAll(r.Body))), `"kind":"denying"`)))
	}))
	defer hook.Close()
	old := m.serve("--notify " + hook.URL)
	m.run(0, "take job")
	m.run(1, "take job")
	next := m.serve("--takeover --notify " + hook.URL)
	m.check(old.wait())
	m.run(1, "take job")
	m.run(0, "take clone")
	m.run(1, "take clone")
	m.check(next.end(syscall.SIGTERM))
	if posted.Load() != 2 {
		t.Errorf("two limits started denying, and %d were posted", posted.Load())
	}
}
