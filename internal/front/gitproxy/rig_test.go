//go:build unix

package gitproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

func slots(policy string, size int64) engine.Limit {
	return engine.Limit{Name: policy + ".per-client", Kind: engine.Slots, Per: []string{"client"}, Numbers: engine.Numbers{Cap: size}, Message: "too many at once"}
}

// A rig is a proxy in front of an upstream, on loopback.
type rig struct {
	*testing.T
	url, dir string
	// program is git, for the client and the upstream.
	program string
	proxy   *Proxy
	server  *front.Server
	// lfs serves the upstream's LFS paths.
	lfs    http.Handler
	engine *engine.Engine
	clock  engine.ManualClock
	// posts counts the POSTs that reached the upstream.
	posts atomic.Int64
	// A request with an X-Stall header stalls in the upstream if it asks for a pack.
	stalled chan stall
	ended   chan struct{}
	// packing counts the stalled requests, and mostPacking is its peak.
	packing, mostPacking atomic.Int64
}

// A stall is a request that hangs in the upstream.
type stall struct {
	name   string
	resume func()
}

func newRig(t *testing.T, upstream http.Handler, limits ...engine.Limit) *rig {
	r := &rig{T: t, dir: t.TempDir(), program: "git", stalled: make(chan stall, 100), ended: make(chan struct{}, 100)}
	r.engine = must.Get(engine.New(engine.Options{Limits: limits, Clock: &r.clock}))
	if upstream == nil {
		upstream = r.gitServer()
	}
	back := httptest.NewServer(http.StripPrefix("/base", upstream))
	t.Cleanup(back.Close)
	target, _ := url.Parse(back.URL + "/base")
	trusted, _ := access.ParseTrusted([]string{"127.0.0.1"})
	r.proxy = New(Options{Upstream: target, Limiter: r.engine, Identity: trusted})
	r.proxy.credits.after = func(d time.Duration, expire func()) func() bool {
		stop := r.clock.At(r.clock.Now().Add(engine.Duration(d/time.Second)*engine.Second), expire)
		return func() bool { stop(); return true }
	}
	r.listen(trusted, 256<<20, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		defer func() {
			if req.Header.Get("X-Stall") != "" && req.Context().Err() != nil {
				r.ended <- struct{}{}
			}
		}()
		r.proxy.ServeHTTP(w, req)
	}))
	return r
}

// listen starts the proxy as serve does under ulimit -n 1024.
func (r *rig) listen(identity access.Resolver, bytes int, proxy http.Handler) {
	ln := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	budget := front.NewBudget(front.Load{Connections: 180, Bytes: bytes}, nil)
	r.server = front.Start(ln, proxy, front.Config{Transfers: true, Budget: budget, Identity: identity, OnStop: r.proxy.StopWaiting})
	r.Cleanup(func() { must.Do(r, r.server.Stop()) })
	r.url = "http://" + ln.Addr().String()
}

// load imports a history.
func (r *rig) load(repo, history string) {
	r.Helper()
	cmd := r.command(r.Context(), "-C", repo, "fast-import", "--quiet")
	cmd.Stdin = strings.NewReader(history)
	if out, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("%v: %s", err, out)
	}
}

// commit adds commits to a branch, each with a file of its own. Each is newer than all before it.
func (r *rig) commit(repo, branch string, count int) {
	r.Helper()
	var history strings.Builder
	from := r.git("-C", repo, "for-each-ref", "--format=from %(objectname)", "refs/heads/"+branch)
	for range count {
		n := commits.Add(1)
		fmt.Fprintf(&history, "commit refs/heads/%s\ncommitter a <a@example.org> %d +0000\ndata 0\n%s\nM 100644 inline dir/%d\ndata <<.\n%[4]d\n.\n", branch, 1e9+n, cmp.Or(from, "#"), n)
		from = ""
	}
	r.load(repo, history.String())
}

var commits atomic.Int64

// gitServer serves app.git, which has enough branches for git to gzip its wants.
func (r *rig) gitServer() http.Handler {
	r.git("init", "-q", "--bare", "-b", "main", "app.git")
	r.git("-C", "app.git", "config", "uploadpack.allowFilter", "true")
	r.git("-C", "app.git", "config", "uploadpack.allowAnySHA1InWant", "true")
	var history strings.Builder
	for i := range 40 {
		fmt.Fprintf(&history, "commit refs/heads/b%d\ncommitter a <a@example.org> %d +0000\ndata 0\n\n", i, i)
	}
	r.load("app.git", history.String())
	r.commit("app.git", "main", 5)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.Contains(req.URL.Path, "lfs/") {
			r.lfs.ServeHTTP(w, req)
			return
		}
		// net/http/cgi takes no chunked body.
		body, _ := io.ReadAll(req.Body)
		req.Body, req.ContentLength, req.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		if req.Method == http.MethodPost {
			r.posts.Add(1)
		}
		asksForPack := readRequest(req.Header, body).done()
		if _, password, _ := req.BasicAuth(); asksForPack && password != req.Header.Get("X-Password") {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if name := req.Header.Get("X-Stall"); name != "" && asksForPack && !r.hang(req.Context(), name) {
			return
		}
		backend := &cgi.Handler{
			Path: testenv.Program(r, r.program), Args: []string{"http-backend"}, Stderr: io.Discard,
			Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ann"},
		}
		backend.ServeHTTP(w, req)
	})
}

// hang reports whether the test let the request go on.
func (r *rig) hang(ctx context.Context, name string) bool {
	now := r.packing.Add(1)
	defer r.packing.Add(-1)
	for most := r.mostPacking.Load(); now > most && !r.mostPacking.CompareAndSwap(most, now); {
		most = r.mostPacking.Load()
	}
	resumed := make(chan struct{})
	r.stalled <- stall{name, func() { close(resumed) }}
	select {
	case <-resumed:
		return true
	case <-ctx.Done():
		return false
	}
}

func (r *rig) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, testenv.Program(r, r.program), append([]string{"-c", "user.name=a", "-c", "user.email=a@example.org"}, args...)...)
	cmd.Dir = r.dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "no_proxy=*", "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=0")
	return cmd
}

func (r *rig) git(args ...string) string {
	r.Helper()
	out, err := r.command(r.Context(), args...).CombinedOutput()
	if err != nil {
		r.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r *rig) refused(args ...string) {
	r.Helper()
	if out, err := r.command(r.Context(), args...).CombinedOutput(); err == nil || !strings.Contains(string(out), "429") {
		r.Fatalf("git %v should get 429: %v\n%s", args, err, out)
	}
}

// A job is git at work in the background.
type job struct {
	// result waits for it to end.
	result func() (output string, err error)
	kill   func()
}

func (r *rig) start(args ...string) job {
	cmd := r.command(context.Background(), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // git talks HTTP through a child
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	must.Do(r, cmd.Start())
	var ended atomic.Bool
	result := sync.OnceValues(func() (string, error) {
		err := cmd.Wait()
		ended.Store(true)
		return out.String(), err
	})
	kill := func() {
		if !ended.Load() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
		_, _ = result()
	}
	r.Cleanup(kill)
	return job{result, kill}
}

// stall starts git and returns, once it hangs in the upstream, what kills it.
func (r *rig) stall(args ...string) (abort func()) {
	job := r.start(append([]string{"-c", "http.extraHeader=X-Stall: yes"}, args...)...)
	<-r.stalled
	return func() {
		job.kill()
		<-r.ended
	}
}

// usage returns what the client on loopback has of a limit.
func (r *rig) usage(limit string) engine.Usage {
	page, err := r.engine.Keys(r.Context(), engine.KeyQuery{Limit: limit, Match: engine.Attrs{{Name: "client", Value: "127.0.0.1"}}})
	if !errors.Is(err, engine.ErrNotFound) {
		must.Do(r, err)
	}
	if len(page.Keys) == 0 {
		return engine.Usage{}
	}
	return page.Keys[0]
}

// counted gives a policy a window that only counts its charges.
func counted(policy string) engine.Limit {
	return engine.Limit{Name: policy + ".count", Kind: engine.Window, Per: []string{"client"}, Numbers: engine.Numbers{Cap: 1e6, Window: engine.Day}}
}

func cooldown(policy string) engine.Limit {
	return engine.Limit{Name: policy + ".cooldown", Kind: engine.Cooldown, Per: []string{"client"}, Numbers: engine.Numbers{Window: engine.Hour}}
}

type charges struct{ clones, fetches int64 }

func (r *rig) expectCharges(want charges) {
	r.Helper()
	if got := (charges{r.usage("clone.count").Used, r.usage("fetch.count").Used}); got != want {
		r.Errorf("charged %+v, want %+v", got, want)
	}
}

// eachProtocol passes the setting that makes git speak it.
func eachProtocol(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{"protocol.version=0", "protocol.version=2"} {
		t.Run(version, func(t *testing.T) { test(t, version) })
	}
}

func (r *rig) do(method, path string, header http.Header, body io.Reader) (*http.Response, string) {
	r.Helper()
	req, _ := http.NewRequestWithContext(r.Context(), method, r.url+path, body)
	req.Header = header.Clone()
	if header == nil {
		req.Header = http.Header{}
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		r.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		r.Fatal(err)
	}
	return resp, string(text)
}
