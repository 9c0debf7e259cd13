package httpapi_test

import (
	"testing"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front/httpapi"
)

var namedTokens = access.Tokens{
	Caller: []access.Token{{Name: "site", Secret: "held", Policies: []string{"usage", "gone"}}, {Name: "ci", Secret: "free"}},
	Admin:  []access.Token{{Name: "olga", Secret: "o"}, {Secret: "a"}},
}

func TestNoClaimPassesForATokensName(t *testing.T) {
	const reset = `{"limit":"clone.daily","all":true,"by":`
	s := newSite(t, policies, httpapi.Options{Tokens: namedTokens})
	s.post("/v1/reset", reset+`""}`, as("o")).is(200, `"by":"olga via 127.0.0.1"`)
	s.post("/v1/reset", reset+`"bob"}`, as("o")).is(200, `"by":"olga via 127.0.0.1 as \"bob\""`)
	s.post("/v1/reset", reset+`"olga via 127.0.0.1"}`, as("a")).is(200, `"by":"admin via 127.0.0.1 as \"olga via 127.0.0.1\""`)
	socket := newSite(t, policies, httpapi.Options{Control: true})
	socket.post("/v1/reset", reset+`"olga via 127.0.0.1"}`).is(200, `"by":"owner as \"olga via 127.0.0.1\""`)
	socket.post("/v1/reset", reset+`"Ann Lee"}`).is(200, `"by":"Ann Lee"`)
}

func TestATokenIsHeldToItsPolicies(t *testing.T) {
	const (
		clone = `{"policy":"clone","attrs":{"client":"a"},"cost":1}`
		own   = `{"policy":"usage","attrs":{"agent":"ann"},"id":"own"}`
	)
	s := newSite(t, policies, httpapi.Options{Tokens: namedTokens, Auth: authFrom()})
	for _, path := range []string{"/v1/take", "/v1/peek", "/v1/plan", "/v1/charge"} {
		s.post(path, clone, as("held")).is(403, `may not use policy \"clone\", only usage and gone`)
		s.post(path, `{"policy":"clones","cost":1}`, as("held")).is(403).hides(`\"clone\"`)
	}
	s.get("/v1/auth/web", "Sluice-Token: held").is(403)
	if s.admitted() != 0 {
		t.Error("a refused call was charged")
	}
	s.post("/v1/batch", "["+clone+",7,"+own+","+clone+"]", as("held")).is(200, `[{"`, `"forbidden"`, `"invalid"`, `"id":"own"`)
	if s.admitted() != 1 {
		t.Errorf("the batch admitted %d calls", s.admitted())
	}

	s.post("/v1/take", `{"policy":"clone","attrs":{"client":"a"},"id":"job"}`, as("free")).is(200)
	for _, path := range []string{"/v1/renew", "/v1/release", "/v1/settle", "/v1/refund"} {
		s.post(path, `{"id":"job"}`, as("held")).is(403).hides("clone")
	}
	s.post("/v1/settlements", `[{"id":"job"},{"id":"own","cost":2}]`, as("held")).is(200, `"forbidden"`, `"limits":1`)
	s.post("/v1/release", `{"id":"none"}`, as("held")).is(200, `"released":false`)
	s.post("/v1/release", `{"id":"job"}`, as("free")).is(200, `"released":true`)
}
