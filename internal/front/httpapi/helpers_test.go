package httpapi_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

const policies = `
[limits]
usage.per-agent = { kind = "window", per = ["agent"], cap = 2, window = "90500ms", message = "slow down" }
web.per-client = { kind = "ring", per = ["client"], cap = 1, window = "1m" }
clone.per-client = { kind = "slots", per = ["client"], cap = 2 }
clone.daily = { kind = "window", per = ["client"], cap = 10, window = "1d" }
"größe".alle = { kind = "bucket", per = [], cap = 9000000000000000000, window = "1s" }
`

var tokens = access.Tokens{Caller: []access.Token{{Secret: "c-old"}, {Secret: "c-new"}}, Viewer: []access.Token{{Secret: "v"}}, Admin: []access.Token{{Secret: "a"}}}

// site is a limiter behind a listener of its own.
type site struct {
	t      *testing.T
	node   *node.Node
	clock  *engine.ManualClock
	server *front.Server
	url    string
}

func newSite(t *testing.T, text string, options httpapi.Options) *site {
	t.Helper()
	s := &site{t: t, clock: new(engine.ManualClock)}
	s.node = must.Get(node.InMemory("policies.toml", []byte(text), s.clock))
	if options.Service == nil {
		options.Service = s.node
	}
	ln := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	s.server, s.url = front.Start(ln, httpapi.Handler(options), front.Config{IsShort: httpapi.IsDecision}), "http://"+ln.Addr().String()
	t.Cleanup(func() {
		if err := s.server.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

var direct = &http.Transport{DisableKeepAlives: true}

// newRequest takes headers as "Name: value".
func newRequest(method, url, body string, headers ...string) *http.Request {
	req := must.Get(http.NewRequest(method, url, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
		if name == "Host" {
			req.Host = value
		}
	}
	return req
}

func roundTrip(t *testing.T, via http.RoundTripper, req *http.Request) reply {
	t.Helper()
	resp, err := via.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") == "application/x-ndjson" { // it never ends
		return reply{t, resp.StatusCode, resp.Header, ""}
	}
	return reply{t, resp.StatusCode, resp.Header, string(must.Get(io.ReadAll(resp.Body)))}
}

func (s *site) call(method, path, body string, headers ...string) reply {
	s.t.Helper()
	return roundTrip(s.t, direct, newRequest(method, s.url+path, body, headers...))
}

func (s *site) post(path, body string, headers ...string) reply {
	s.t.Helper()
	return s.call(http.MethodPost, path, body, headers...)
}

func (s *site) get(path string, headers ...string) reply {
	s.t.Helper()
	return s.call(http.MethodGet, path, "", headers...)
}

// admitted counts the calls that the limiter has let through.
func (s *site) admitted() int64 { return must.Get(s.node.Status(s.t.Context())).Total.Allowed }

func (r reply) is(status int, parts ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Errorf("status %d, want %d: %.300s", r.status, status, r.body)
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			r.t.Errorf("%.300s lacks %s", r.body, part)
		}
	}
	return r
}

func (r reply) has(name, value string) reply {
	r.t.Helper()
	if got := r.header.Get(name); got != value {
		r.t.Errorf("%s is %q, want %q", name, got, value)
	}
	return r
}

func (r reply) hides(secrets ...string) {
	r.t.Helper()
	for _, secret := range secrets {
		if strings.Contains(r.body, secret) {
			r.t.Errorf("%.300s shows %s", r.body, secret)
		}
	}
}

func as(token string) string { return "Authorization: Bearer " + token }
