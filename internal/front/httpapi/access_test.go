package httpapi_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front/forwardauth"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/wire"
)

func record(t *testing.T, handler http.Handler, req *http.Request) reply {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, req)
	return reply{t, w.Code, w.Header(), w.Body.String()}
}

// The lists are written out, so that a new route or a changed right must be thought about here.
func TestWhatEachRoleMayCall(t *testing.T) {
	const (
		anyone = "/healthz "
		caller = anyone + "/v1/take /v1/batch /v1/peek /v1/plan /v1/settle /v1/settlements /v1/charge /v1/renew /v1/release /v1/auth/{policy} "
		viewer = anyone + "/v1/peek /v1/plan /v1/status /v1/limits /v1/health /v1/keys /v1/overrides /v1/events /v1/log /v1/series /v1/denials /v1/preview /v1/suggest /v1/history /v1/tail /metrics "
		all    = caller + viewer + "/v1/refund /v1/edit /v1/override /v1/reset /v1/revoke /v1/undo /v1/confirm /v1/backup"
	)
	guarded, open := newSite(t, policies, httpapi.Options{Tokens: tokens}), newSite(t, policies, httpapi.Options{})
	adminOnly := newSite(t, policies, httpapi.Options{Tokens: access.Tokens{Admin: []access.Token{{Secret: "a"}}}})
	for _, c := range []struct {
		site           *site
		token, allowed string
		refusal        int
	}{
		{guarded, "", anyone, 401}, {guarded, "wrong", anyone, 401}, {guarded, "c-", anyone, 401},
		{guarded, "c-old", caller, 403}, {guarded, "c-new", caller, 403}, {guarded, "v", viewer, 403}, {guarded, "a", all, 0},
		{open, "", caller + "/metrics", 403}, {open, "a", caller + "/metrics", 403},
		{adminOnly, "", anyone, 401},
	} {
		for _, route := range wire.All {
			got := c.site.call(route.Method, route.Path, "", as(c.token))
			if strings.Contains(got.body, "no such path") {
				t.Errorf("%s is not served", route.Path)
			}
			if !slices.Contains(strings.Fields(c.allowed), route.Path) {
				got.is(c.refusal, `"forbidden"`).hides("wrong", "c-old")
			} else if got.status == 401 || got.status == 403 {
				t.Errorf("token %q may not call %s: %s", c.token, route.Path, got.body)
			}
		}
	}
}

func TestWebPagesCannotDriveOrRead(t *testing.T) {
	s := newSite(t, policies, httpapi.Options{Auth: forwardauth.Sources{Headers: engine.Attrs{{Name: "agent", Value: "User-Agent"}}}})
	for _, header := range []string{
		"Origin: https://page.example", "Origin: null", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
		"Host: rebound.example:7070", "Host: 127.0.0.1.rebound.example", "Host: localhost.rebound.example", "Host: 0.0.0.0:7070",
	} {
		s.post("/v1/take", ann, header).is(403).has("Access-Control-Allow-Origin", "")
		s.get("/metrics", header).is(403)
		s.get("/v1/auth/usage", header).is(403)
	}
	s.get("/v1/auth/usage", "Host: rebound.example", "X-Forwarded-For: 192.0.2.1").is(403)
	s.call(http.MethodOptions, "/v1/auth/usage", "", "Origin: https://page.example", "Access-Control-Request-Headers: x-forwarded-for").is(403)
	if s.admitted() != 0 {
		t.Error("a page was able to charge a key")
	}
	for _, header := range []string{"Host: localhost:1", "Host: LOCALHOST", "Host: [::1]:7070", "Host: [::1]", "Sec-Fetch-Site: none"} {
		s.get("/healthz", header).is(200)
	}
	guarded := newSite(t, policies, httpapi.Options{Tokens: tokens})
	guarded.post("/v1/take", ann, as("a"), "Host: sluice.example").is(200)
	guarded.post("/v1/take", ann, as("a"), "Origin: https://page.example").is(403)
}

func TestOnlyLoopbackMayGoWithoutTokens(t *testing.T) {
	for address, safe := range map[string]bool{"127.0.0.1": true, "::1": true, "0.0.0.0": false, "::": false, "": false, "192.0.2.1": false} {
		addr := &net.TCPAddr{IP: net.ParseIP(address)}
		if err := (access.Tokens{}).Check(addr); (err == nil) != safe {
			t.Errorf("%q without tokens: %v", address, err)
		}
		if err := tokens.Check(addr); err != nil {
			t.Errorf("%q with tokens: %v", address, err)
		}
	}
	err := access.Tokens{Caller: []access.Token{{Secret: "shared-secret"}}, Admin: []access.Token{{Secret: "shared-secret"}}}.Check(&net.TCPAddr{})
	if err == nil || strings.Contains(err.Error(), "shared-secret") {
		t.Errorf("one token for two roles: %v", err)
	}
}

func TestAChangeOverTCPCannotPassForALocalOne(t *testing.T) {
	s := newSite(t, policies, httpapi.Options{Tokens: tokens})
	s.post("/v1/take", `{"policy":"clone","attrs":{"client":"a"},"id":"job"}`, as("a")).is(200)
	for _, call := range [][2]string{
		{"/v1/override", `"limit":"usage.per-agent","match":{"agent":"x"},"block":true`},
		{"/v1/undo", `"reason":"slip"`},
		{"/v1/edit", `"op":"set","limit":"usage.per-agent","fields":{"cap":"9"},"for_ms":60000`},
		{"/v1/confirm", `"reason":"fine"`},
		{"/v1/revoke", `"id":"job"`},
		{"/v1/reset", `"limit":"clone.daily","all":true`},
	} {
		s.post(call[0], `{"by":"root",`+call[1]+`}`, as("a")).is(200, `"by":"admin via 127.0.0.1 as \"root\""`)
	}
	s.post("/v1/override", `{"limit":"usage.per-agent","match":{"agent":"y"},"block":true}`, as("a")).is(200, `"by":"admin via 127.0.0.1"`)
}

func TestACallerLearnsNoIDsOrReasons(t *testing.T) {
	s := newSite(t, policies, httpapi.Options{Tokens: tokens})
	s.post("/v1/take", `{"policy":"clone","attrs":{"client":"a"},"id":"job-1","note":"secret.git"}`, as("c-old")).is(200)
	s.post("/v1/override", `{"limit":"clone.per-client","match":{"client":"a"},"cap":1,"reason":"suspected fraud","by":"olga"}`, as("a")).is(200)
	const peek = `{"policy":"clone","attrs":{"client":"a"}}`
	s.post("/v1/peek", peek, as("c-new")).is(200, `"expires_in_ms"`, `"override"`).hides("job-1", "secret.git", "fraud", "olga")
	s.post("/v1/peek", peek, as("v")).is(200, "job-1", "secret.git", "fraud", "olga")
}

func TestStatusTellsAViewerSo(t *testing.T) {
	s := newSite(t, policies, httpapi.Options{Tokens: tokens})
	s.get("/v1/status", as("v")).is(200, `"read_only":true`)
	s.get("/v1/status", as("a")).is(200).hides("read_only")
}
