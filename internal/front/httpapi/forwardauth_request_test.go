package httpapi_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/test/must"
)

const byRequest = `
[limits]
pages.each = { kind = "window", per = ["method", "host", "path"], cap = 1, window = "1m" }
login.tries = { kind = "window", per = [], cap = 1, window = "1m", when = { path = "/login" } }
plain.all = { kind = "window", per = [], cap = 9, window = "1m" }
api.clients = { kind = "window", per = ["client"], cap = 2, window = "1m" }
api.agents = { kind = "window", per = ["agent"], cap = 1, window = "1m", replaces = ["clients"] }
`

// forwarded returns the headers in which a proxy describes a request.
func forwarded(method, host, target string, more ...string) []string {
	return append([]string{"X-Forwarded-For: 192.0.2.1", "X-Forwarded-Method: " + method, "X-Forwarded-Host: " + host, "X-Forwarded-Uri: " + target}, more...)
}

func TestForwardAuthKnowsMethodHostAndPath(t *testing.T) {
	s := newSite(t, byRequest, httpapi.Options{Auth: authFrom("127.0.0.1")})
	s.get("/v1/auth/pages", forwarded("post", "A.example.:443", "//x/../%6cogin?a=b")...).is(200)
	s.post("/v1/take", `{"policy":"pages","attrs":{"method":"POST","host":"a.example","path":"/login"}}`).is(429)
	s.get("/v1/auth/pages", forwarded("POST", "a.example", "/"+strings.Repeat("x/../", 2000)+"login")...).is(429).has("Sluice-Message", "rate limit exceeded")
	s.get("/v1/auth/pages", forwarded("POST", "a.example", "/caf%E9")...).is(200)
}

func TestViewersSeeOnlyThePathsThatALimitWentBy(t *testing.T) {
	s := newSite(t, byRequest+`
probed.all = { kind = "window", per = [], cap = 9, window = "1m", unless = { path = "/health" } }
tiered.all = { kind = "window", per = [], cap = 9, window = "1m", tier = "path", caps = { "/bulk" = 99 } }
`, httpapi.Options{Auth: authFrom("127.0.0.1")})
	for _, policy := range []string{"plain", "login", "probed", "tiered", "pages"} {
		for _, path := range []string{"/reset/secret", "/login", "/health", "/bulk"} {
			s.get("/v1/auth/"+policy, forwarded("GET", "a", path)...).is(200)
		}
	}
	s.post("/v1/take", `{"policy":"plain","attrs":{"path":"/sent"}}`).is(200)
	var seen []string
	for _, e := range must.Get(s.node.Events(t.Context(), admin.EventQuery{From: 1})).Events {
		if path := e.Attrs.Get("path"); path != "" {
			seen = append(seen, e.Policy+path)
		}
	}
	const want = "login/login probed/health tiered/bulk pages/reset/secret pages/login pages/health pages/bulk plain/sent"
	if got := strings.Join(seen, " "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAPathThatCannotBeToldIsNoFreePass(t *testing.T) {
	s := newSite(t, byRequest, httpapi.Options{Auth: authFrom("127.0.0.1")})
	for cause, headers := range map[string][]string{
		"must set X-Forwarded-Uri": {"X-Original-URI: /else"},
		"twice":                    {"X-Forwarded-Uri: /else", "X-Forwarded-Uri: /login"},
		"1 KiB":                    {"X-Forwarded-Uri: /" + strings.Repeat("a", engine.MaxValueBytes)},
		"is missing":               {"X-Forwarded-Uri: ?x"},
	} {
		s.get("/v1/auth/login", headers...).is(400, cause)
		s.get("/v1/auth/plain", headers...).is(200)
	}
	untrusted := newSite(t, byRequest, httpapi.Options{Auth: authFrom("192.0.2.9")})
	untrusted.get("/v1/auth/login", forwarded("GET", "a", "/else")...).is(400, "cannot tell path", "--trusted-proxies")
	untrusted.get("/v1/auth/plain", forwarded("GET", "a", "/else")...).is(200)
}

func TestAFlagTakesThePlaceOfAPartOfTheRequest(t *testing.T) {
	auth := authFrom("127.0.0.1")
	auth.Address, auth.Headers = []string{"host"}, must.Get(engine.ParseAttrs("path=X-Original-URI"))
	must.Do(t, auth.Validate())
	s := newSite(t, byRequest, httpapi.Options{Auth: auth})
	s.get("/v1/auth/pages", forwarded("GET", "a", "/else", "X-Original-URI: //as?sent")...).is(200)
	s.post("/v1/take", `{"policy":"pages","attrs":{"method":"GET","host":"192.0.2.1","path":"//as?sent"}}`).is(429)
	s.get("/v1/auth/pages", forwarded("GET", "a", "/else")...).is(400, "X-Original-URI header is missing")
}

func TestAPreflightIsCountedByTheLimitsThatHaveAKeyForIt(t *testing.T) {
	s := newSite(t, byRequest, httpapi.Options{Auth: authFrom("127.0.0.1")})
	const origin, announces = "Origin: https://page.example", "Access-Control-Request-Method: PUT"
	s.get("/v1/auth/api", forwarded("PUT", "a", "/", origin, announces)...).is(400, "x-agent header is missing")
	s.get("/v1/auth/api", forwarded("OPTIONS", "a", "/", origin)...).is(400, "x-agent header is missing")

	preflight := forwarded("OPTIONS", "a", "/", origin, announces)
	s.get("/v1/auth/api", preflight[1:]...).is(403)
	s.get("/v1/auth/api", preflight...).is(200).has("RateLimit-Policy", `"api.clients";q=2;w=60`)
	s.get("/v1/auth/api", preflight...).is(200)
	s.get("/v1/auth/api", preflight...).is(429)
	s.get("/v1/auth/api", append(preflight, "X-Agent: a")...).is(200).has("RateLimit-Policy", `"api.agents";q=1;w=60`)
	s.post("/v1/peek", `{"policy":"api","attrs":{"client":"a","cors_preflight":"true"}}`).
		is(200, `{"limit":"api.agents","field":"per","reason":"a CORS preflight has no agent"}`)
}
