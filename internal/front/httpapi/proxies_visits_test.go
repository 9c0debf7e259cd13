//go:build linux

package httpapi_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

// Visitors call from these addresses.
const annsHome, bobsHome, balancer = "127.0.0.2", "127.0.0.3", "127.0.0.9"

// A proxiedSite is an application behind a real proxy, which asks a site.
type proxiedSite struct {
	*site
	recipe
	address string
	reached atomic.Int64
}

func testRecipe(t *testing.T, r recipe) {
	withToken := access.Tokens{Caller: []access.Token{{Secret: "CALLER_TOKEN"}}}
	for _, c := range []struct {
		name   string
		tokens access.Tokens
		visit  func(*proxiedSite)
	}{
		{"open", access.Tokens{}, (*proxiedSite).countsClients},
		{"tokens", withToken, (*proxiedSite).countsClients},
		{"balancer", withToken, (*proxiedSite).seesThroughABalancer},
		{"path", withToken, (*proxiedSite).knowsTheRequest},
		{"preflight", withToken, (*proxiedSite).passesPreflights},
		{"wait", withToken, (*proxiedSite).waits},
		{"down", withToken, (*proxiedSite).failsClosed},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProxiedSite(t, r, c.tokens)
			c.visit(p)
			if p.reached.Load() != p.admitted() {
				t.Errorf("%d requests reached the application, and %d were charged", p.reached.Load(), p.admitted())
			}
		})
	}
}

func newProxiedSite(t *testing.T, r recipe, tokens access.Tokens) *proxiedSite {
	const balancers = "198.51.100.0/24"
	m := readManual(balancers, balancer+"/32")
	trusted := regexp.MustCompile(`--trusted-proxies (\S+)`).FindStringSubmatch(m.examples("sh")[0])[1]
	p := &proxiedSite{site: newSite(t, m.examples("toml")[0], httpapi.Options{Auth: authFrom(trusted), Tokens: tokens}), recipe: r}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.reached.Add(1)
		if r.URL.Path == "/private" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(w, "app got [%s] with token [%s]", must.Get(io.ReadAll(r.Body)), r.Header.Get("Sluice-Token"))
	}))
	t.Cleanup(app.Close)
	p.address = r.start(t, readManual(balancers, balancer+"/32", "127.0.0.1:7070", strings.TrimPrefix(p.url, "http://"), "127.0.0.1:3000", app.Listener.Addr().String()))
	return p
}

func (p *proxiedSite) set(limit string, fields ...string) {
	must.Get(p.node.Edit(p.t.Context(), admin.Edit{Op: admin.EditSet, Limit: limit, Fields: must.Get(engine.ParseAttrs(fields...))}))
}

func (p *proxiedSite) request(method, path, body string, headers ...string) *http.Request {
	return newRequest(method, "http://"+p.address+path, body, append([]string{"Host: app.example.com"}, headers...)...)
}

func (p *proxiedSite) visit(from, method, path, body string, headers ...string) reply {
	p.t.Helper()
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	return roundTrip(p.t, &http.Transport{DisableKeepAlives: true, DialContext: dialer.DialContext}, p.request(method, path, body, headers...))
}

func (p *proxiedSite) countsClients() {
	p.set("web.per-client", "cap=3", "message=zu \"früh\",\n$host")
	first := p.visit(annsHome, "GET", "/", "", "Sec-Fetch-Site: cross-site", as("the-user's")).is(200, "app got [] with token []")
	if p.tellsRoom {
		first.has("RateLimit", `"web.per-client";r=2;t=60;a=2;w=60`).has("RateLimit-Policy", `"web.per-client";q=3;w=60`).has("Retry-After", "")
	}
	p.visit(annsHome, "POST", "/form", "a=1", "Origin: https://app.example.com", "Expect: 100-continue").is(200, "app got [a=1]")
	p.visit(annsHome, "GET", "/private", "").is(403, "app got")
	p.clock.Advance(17500 * engine.Millisecond)
	for _, path := range []string{"/", "/page.html"} {
		p.visit(annsHome, "GET", path, "").is(429, `zu "früh",`, "$host").has("Content-Type", "text/plain; charset=utf-8").has("Retry-After", "43").
			has("RateLimit", `"web.per-client";r=0;t=43;a=0;w=43`).has("RateLimit-Policy", `"web.per-client";q=3;w=60`)
	}
	p.visit(annsHome, "POST", "/?client=x", "a=1", "X-Forwarded-For: 192.0.2.1").is(429).has("Retry-After", "43")
	p.visit(bobsHome, "GET", "/api/x?agent=x", "").is(400, "x-agent header is missing")
	p.visit(bobsHome, "GET", "/api/x", "", "X-Agent: a", "X-Agent: b").is(400, "twice")
	p.visit(bobsHome, "GET", "/api/x", "", "X-Agent: a").is(200)
	p.clock.Advance(43 * engine.Second)
	p.visit(annsHome, "GET", "/", "").is(200)
	p.visit(annsHome, "GET", "/socket", "", "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: c2x1aWNlIHRlc3Qga2V5IQ==", "X-Empty: ").is(200, "app got")
}

func (p *proxiedSite) seesThroughABalancer() {
	p.set("web.per-client", "cap=1")
	p.visit(balancer, "GET", "/", "", "X-Forwarded-For: 192.0.2.1").is(200)
	p.visit(balancer, "GET", "/", "", "X-Forwarded-For: 192.0.2.2").is(200)
	p.visit(balancer, "GET", "/", "", "X-Forwarded-For: 192.0.2.3, 192.0.2.1").is(429)
	p.visit(balancer, "GET", "/", "", "X-Forwarded-For: 192.0.2.3", "X-Forwarded-For: junk", "X-Forwarded-For: 192.0.2.1").is(429)
	p.visit(balancer, "GET", "/", "", "X-Forwarded-For: 192.0.2.1", "Connection: X-Forwarded-For").is(429)
	// Whoever goes around the balancer cannot pass for it.
	p.visit(annsHome, "GET", "/", "", "X-Forwarded-For: 192.0.2.4").is(200)
	p.visit(annsHome, "GET", "/", "", "X-Forwarded-For: 192.0.2.5, "+balancer).is(429)
}

func (p *proxiedSite) knowsTheRequest() {
	p.set("web.login", "cap=1", "when.host=app.example.com")
	lies := []string{"X-Forwarded-Method: GET", "X-Forwarded-Host: else.example", "X-Forwarded-Uri: /else", "X-Original-URI: /else", "X-Original-Method: GET"}
	for _, from := range []string{annsHome, balancer} {
		const client, refusal = "X-Forwarded-For: 192.0.2.1", "too many attempts to log in"
		p.visit(from, "POST", "/login", "", client).is(200)
		p.visit(from, "GET", "/login", "", client).is(200)
		p.visit(from, "POST", "/else?/../login", "", client).is(200)
		for _, path := range []string{"/login?a=b", "//login", "/x/../login", "/%6cogin", "/login/", "/;a/login;b", "/login?" + strings.Repeat("a", 4000)} {
			p.visit(from, "POST", path, "", client).is(429, refusal)
		}
		p.visit(from, "POST", "/x/..;/login", "", client).is(400, "ambiguous")
		p.visit(from, "POST", "/login", "", client, "Host: APP.example.com:80").is(429, refusal)
		p.visit(from, "POST", "/login", "", append(lies, client)...).is(429, refusal)
		p.visit(from, "POST", "/login", "", client, "Connection: X-Forwarded-Method, X-Forwarded-Host, X-Forwarded-Uri").is(429, refusal)
	}
}

func (p *proxiedSite) passesPreflights() {
	p.set("web.per-client", "cap=1")
	preflight := []string{"Origin: https://page.example", "Access-Control-Request-Method: PUT", "Access-Control-Request-Headers: x-agent"}
	for _, from := range []string{annsHome, balancer} {
		p.visit(from, "PUT", "/api/x", "", append(preflight, "X-Forwarded-Method: OPTIONS")...).is(400, "x-agent header is missing")
	}
	p.visit(annsHome, "OPTIONS", "/api/x", "", preflight...).is(200, "app got")
	p.visit(annsHome, "OPTIONS", "/api/x", "", preflight...).is(429)
}

func (p *proxiedSite) waits() {
	p.set("web.per-agent", "cap=1", "window=15s")
	const agent = "X-Agent: a"
	awaitWaiters := func(n int) {
		testenv.Eventually(p.t, fmt.Sprint(n, " requests wait"), func() bool { return p.waiting() == n })
	}
	p.visit(annsHome, "GET", "/api/x", "", agent).is(200)

	ctx, hangUp := context.WithCancel(p.t.Context())
	go func() {
		if resp, err := direct.RoundTrip(p.request("GET", "/api/x", "", agent).WithContext(ctx)); err == nil {
			resp.Body.Close()
		}
	}()
	awaitWaiters(1)
	hangUp()
	awaitWaiters(0)

	answered := make(chan reply)
	go func() { answered <- p.visit(annsHome, "POST", "/api/x", "a=1", agent) }()
	awaitWaiters(1)
	p.visit(bobsHome, "GET", "/api/x", "", agent).is(429).has("Retry-After", "30")
	p.clock.Advance(15 * engine.Second)
	(<-answered).is(200, "app got [a=1]")
}

func (p *proxiedSite) waiting() (n int) {
	for _, l := range must.Get(p.node.Status(p.t.Context())).Limits {
		n += int(l.Waiting)
	}
	return n
}

func (p *proxiedSite) failsClosed() {
	p.visit(annsHome, "GET", "/", "").is(200)
	must.Do(p.t, p.server.Stop())
	p.visit(annsHome, "GET", "/", "").is(p.statusWhenDown)
}
