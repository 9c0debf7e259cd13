package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/sluice/sluice/engine"
)

// A site is a project that has much or little of one thing. Its server starts when a row first needs it.
type site struct {
	*bench
	dir, policies, envoyAddr string
	server                   server
	edits                    int
}

func (s *site) served() server {
	if s.server.process == nil {
		hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		s.cleanup(hook.Close)
		s.envoyAddr = freeAddr()
		s.server = s.serve(s.dir, "--envoy-listen", s.envoyAddr, "--notify", hook.URL, "--trusted-proxies", "127.0.0.1", "--auth-header", "key=X-Key")
	}
	return s.server
}

// uses prepare what is timed on a site, by the row's name.
var uses = map[string]func(*site) func(){
	"library, 10,000 settled takes":    func(s *site) func() { return inTurn(10_000, s.settler(newEngine(s.policies, nil))) },
	"HTTP, 100 settled takes":          func(s *site) func() { return inTurn(100, s.settler(s.connect(s.served()))) },
	"forward auth, 100 calls":          func(s *site) func() { return inTurn(100, s.forwardAuthCaller(s.served().addr)) },
	"Envoy, 100 calls":                 func(s *site) func() { return s.envoyCalls(1) },
	"metrics":                          (*site).scrape,
	"live view, start and three views": (*site).tour,
	"one-shot take":                    func(s *site) func() { return s.run("allowed", "take roomy key=k") },
	"one-shot set":                     (*site).set,
	"attached set":                     (*site).setAttached,
	"attached status":                  attached("roomy.window", "status"),
	"attached ls":                      attached("tight.window", "ls tight.window"),
	"attached log":                     attached("banned", "log tight --denied --since 1h"),
	"attached history":                 attached("roomy.window", "history roomy.window --since 1d"),
	"attached suggest":                 attached("95%", "suggest tight.window"),
	"attached preview":                 attached("dry run", "set tight.window cap=2 --dry-run"),
	"attached override":                attached("block", "override roomy.window key~=*crawler* --block"),
}

func attached(want, command string) func(*site) func() {
	return func(s *site) func() {
		s.served()
		return s.run(want, command)
	}
}

func (s *site) run(want, command string) func() {
	return func() { s.expect(s.dir, want, strings.Fields(command)...) }
}

func (s *site) set() func() {
	return func() {
		s.edits++
		s.expect(s.dir, "caps", "set", "roomy.window", "caps.pro="+strconv.Itoa(roomyCap+s.edits))
	}
}

func (s *site) setAttached() func() {
	s.served()
	return s.set()
}

func (b *bench) settler(limiter engine.Limiter) caller {
	return each(func(key string) (bool, error) {
		req := request(key)
		req.ID = newRequestID()
		req.Attrs = append(req.Attrs, engine.Attr{Name: "plan", Value: "pro"}, engine.Attr{Name: "path", Value: "/api/search"})
		allowed := must(limiter.Take(b.ctx, req)).Allowed
		_, err := limiter.Settle(b.ctx, engine.Settlement{ID: req.ID, Cost: engine.Count{N: 2, Present: true}})
		return allowed, err
	})
}

// inTurn makes calls one after another, which must all be admitted.
func inTurn(calls int, call caller) func() {
	return func() {
		for id := range calls {
			if must(call(keyName(id%100, false))) != 1 {
				failf("a call with room was denied")
			}
		}
	}
}

func (s *site) envoyCalls(descriptors int) func() {
	s.served()
	conn, call := s.dialGRPC(s.envoyAddr, rls.RateLimitService_ShouldRateLimit_FullMethodName), &grpcCall{done: make(chan error, 1)}
	return inTurn(100, each(func(key string) (bool, error) {
		req := &rls.RateLimitRequest{Domain: "roomy"}
		for i := range descriptors {
			entries := []*common.RateLimitDescriptor_Entry{{Key: "key", Value: key + strconv.Itoa(i)}}
			req.Descriptors = append(req.Descriptors, &common.RateLimitDescriptor{Entries: entries})
		}
		call.request = grpcMessage(req)
		return envoyGRPC.admitted(must(conn.invoke(call)))
	}))
}

func (s *site) metrics() string {
	url := "http://" + s.served().addr + "/metrics"
	response := must(http.DefaultClient.Do(must(http.NewRequestWithContext(s.ctx, http.MethodGet, url, nil)))) //nolint:bodyclose // the next line does
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func (s *site) scrape() func() {
	s.served()
	return func() {
		if !strings.Contains(s.metrics(), "sluice_keys_banned") {
			failf("the metrics have no bans")
		}
	}
}

// tour visits Windows, Limits and History, and waits for each to have its answers.
func (s *site) tour() func() {
	s.served()
	return func() {
		t := s.openView(s.server)
		defer t.stop()
		t.press("2", regexp.MustCompile(`by pressure.*\d keys`))
		t.press("7", regexp.MustCompile(`Overrides \w+\.\w+ ─`))
		t.press("8", regexp.MustCompile(`Change \d`))
	}
}
