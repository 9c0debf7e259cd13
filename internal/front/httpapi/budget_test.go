package httpapi_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

func TestTailsAndBodiesOnOneHTTP2ConnectionShareTheClientsBytes(t *testing.T) {
	source := httptest.NewUnstartedServer(nil) // for its certificate and client
	source.EnableHTTP2 = true
	source.StartTLS()
	source.Close()
	n := must.Get(node.InMemory("policies.toml", []byte(policies), new(engine.ManualClock)))
	ln := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	budget := front.NewBudget(front.Load{Connections: 1, Bytes: 20 << 20}, nil)
	server := front.Start(ln, httpapi.Handler(httpapi.Options{Service: n, Tokens: tokens}), front.Config{
		IsShort: httpapi.IsDecision,
		TLS:     &tls.Config{Certificates: source.TLS.Certificates}, Budget: budget,
	})
	defer func() { must.Do(t, server.Stop()) }()
	url, transport := "https://"+ln.Addr().String(), source.Client().Transport

	for range 2 {
		tail := must.Get(transport.RoundTrip(newRequest(http.MethodGet, url+"/v1/tail", "", as("v")))) //nolint:bodyclose // closed below
		defer tail.Body.Close()
		if tail.StatusCode != http.StatusOK {
			t.Fatal(string(must.Get(io.ReadAll(tail.Body))))
		}
	}
	roundTrip(t, transport, newRequest(http.MethodGet, url+"/v1/tail", "", as("v"))).is(503, `"fault":"full"`)
	roundTrip(t, transport, newRequest(http.MethodPost, url+"/v1/take", ann, as("a"))).is(200)
	padded := strings.Repeat(" ", 1<<20-len(ann)) + ann
	roundTrip(t, transport, newRequest(http.MethodPost, url+"/v1/take", padded, as("a"))).is(503, `"fault":"full"`)
	if charged := must.Get(n.Status(t.Context())).Total.Allowed; charged != 1 {
		t.Errorf("%d calls were charged", charged)
	}
}
