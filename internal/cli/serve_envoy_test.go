//go:build unix

package cli_test

import (
	"context"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/test/testenv"
)

const envoyConfig = `
domain: edge
descriptors:
  - {key: user, rate_limit: {unit: year, requests_per_unit: 2}}
  - {key: org, rate_limit: {unit: year, requests_per_unit: 10}}
`

// gateway calls as Envoy would.
type gateway struct {
	*daemon
	ctx    context.Context
	client rls.RateLimitServiceClient
}

func (d *daemon) envoyAddress() string {
	return regexp.MustCompile(`"envoy_address":"(.*?)"`).FindStringSubmatch(d.output.String())[1]
}

func (d *daemon) gateway(security credentials.TransportCredentials, token string) gateway {
	conn, err := grpc.NewClient(d.envoyAddress(), grpc.WithTransportCredentials(security))
	d.check(err)
	d.t.Cleanup(func() { conn.Close() })
	return gateway{d, metadata.AppendToOutgoingContext(d.t.Context(), "authorization", "Bearer "+token), rls.NewRateLimitServiceClient(conn)}
}

func (g gateway) asks(want, domain string, descriptors ...*common.RateLimitDescriptor) {
	g.t.Helper()
	answer, err := g.client.ShouldRateLimit(g.ctx, &rls.RateLimitRequest{Domain: domain, Descriptors: descriptors})
	got := answer.GetOverallCode().String()
	if err != nil {
		got = status.Code(err).String()
	}
	if got != want {
		g.t.Fatalf("%v: got %s, want %s: %v", descriptors, got, want, err)
	}
}

// entry makes a descriptor, which may have hits of its own.
func entry(pair string, hits ...int64) *common.RateLimitDescriptor {
	key, value, _ := strings.Cut(pair, "=")
	d := &common.RateLimitDescriptor{Entries: []*common.RateLimitDescriptor_Entry{{Key: key, Value: value}}}
	for _, n := range hits {
		d.HitsAddend, d.IsNegativeHits = wrapperspb.UInt64(uint64(max(n, -n))), n < 0
	}
	return d
}

func newEnvoyMachine(t *testing.T) *machine {
	m := newMachine(t)
	m.write("edge.yaml", []byte(envoyConfig))
	m.write("policies.toml", []byte(m.run(0, "import envoy edge.yaml")))
	return m
}

func TestEnvoysCallsAreDurableAndCanBeWatchedAndPlayedAgain(t *testing.T) {
	m := newEnvoyMachine(t)
	g := m.serve("--envoy-listen 127.0.0.1:0").gateway(insecure.NewCredentials(), "")
	for _, want := range []string{"OK", "OK", "OVER_LIMIT"} {
		g.asks(want, "edge", entry("user=ann"), entry("org=acme"))
	}
	g.asks("OVER_LIMIT", "edge", entry("org=acme", 20))
	g.asks("OK", "edge", entry("org=acme", -13))
	g.asks("OK", "edge", entry("org=acme", 0))

	m.run(0, "log --since 1h", "user=ann (1 of 2)  denied", "org=acme (2 of 2)  skipped, since another",
		"--cost 20 (charged past the cap)  denied", "--cost 13  given back; 1 remaining", "--cost 0  allowed; 1 remaining")
	m.run(0, "status", "5 allowed, 2 denied")
	// A third request for ann would fit, and so leave the org nothing for its check.
	m.run(0, "set edge.per-user cap=3 --dry-run --json", `"denied_before":2`, `"denied_after":2`, `"freed":1`)
	m.write("calls.jsonl", []byte(m.run(0, "log --json")))
	m.run(0, "replay calls.jsonl --json", `"calls":5`, `"admitted":3`, `"denied":2`)

	_ = g.end(syscall.SIGKILL)
	g = m.serve("--envoy-listen 127.0.0.1:0").gateway(insecure.NewCredentials(), "")
	g.asks("OVER_LIMIT", "edge", entry("user=ann"))
	g.asks("OVER_LIMIT", "edge", entry("org=acme"), entry("org=acme"))
	g.asks("OK", "edge", entry("org=acme"))
	m.check(g.end(syscall.SIGTERM))
}

func TestAnUnknownDomainReachesTheOperatorAsText(t *testing.T) {
	m := newEnvoyMachine(t)
	g := m.serve("--envoy-listen 127.0.0.1:0").gateway(insecure.NewCredentials(), "")
	g.asks("OK", "a.b\x1b[2J\n\"", entry("user=ann"))
	g.asks("InvalidArgument", "edge")
	if out := m.run(0, "status", "envoy port", "UNKNOWN DOMAIN", `a.b\x1b[2J`, "descriptors, not 0"); strings.Contains(out, "\x1b") {
		t.Errorf("%q", out)
	}
	m.request(g.URL+"/metrics", "", 200, "sluice_envoy_unknown_calls_total 1", `[2J\n\"",policy="a:b+1b+5b2J+0a+22"} 1`, "sluice_envoy_failures_total 1", `listener="envoy"`)
}

func TestEnvoysPortSharesTheTokensAndTheCertificate(t *testing.T) {
	m := newEnvoyMachine(t)
	m.run(2, "serve --envoy-listen :0", "needs tokens")
	trusted := m.certify()
	m.write("caller.token", []byte("first-token-0123456789"))
	s := m.serve("--envoy-listen 127.0.0.1:0 --caller-token-file caller.token --tls-cert cert.pem --tls-key key.pem")
	first := s.gateway(credentials.NewTLS(trusted), "first-token-0123456789")
	first.asks("OK", "edge", entry("org=acme"))
	s.gateway(insecure.NewCredentials(), "first-token-0123456789").asks("Unavailable", "edge", entry("org=acme"))
	s.await("did not speak HTTP/2 over TLS")
	m.run(0, "status", "FAILED", "did not speak HTTP/2 over TLS")

	trusted = m.certify()
	m.write("caller.token", []byte("second-token-0123456789"))
	m.check(s.cmd.Process.Signal(syscall.SIGHUP))
	s.await(`"msg":"reloaded"`)
	first.asks("Unauthenticated", "edge", entry("org=acme"))
	s.gateway(credentials.NewTLS(trusted), "second-token-0123456789").asks("OK", "edge", entry("org=acme"))
}

func TestWhatFailsBeforeItIsDecidedReachesTheOperator(t *testing.T) {
	m := newEnvoyMachine(t)
	s := m.serve("--envoy-listen 127.0.0.1:0")
	probe, err := net.Dial("tcp", s.envoyAddress())
	m.check(err)
	m.check(probe.Close())
	s.gateway(insecure.NewCredentials(), "").asks("ResourceExhausted", "edge", entry("org="+strings.Repeat("a", front.MaxMessageBytes)))
	s.await("a call from Envoy failed")
	m.run(0, "status", "FAILED", "1 call,", "larger than max")

	conn, err := grpc.NewClient(s.envoyAddress(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	m.check(err)
	defer conn.Close()
	for _, method := range []string{"/envoy.service.ratelimit.v2.RateLimitService/ShouldRateLimit", "/grpc.health.v1.Health/None"} {
		err := conn.Invoke(t.Context(), method, &rls.RateLimitRequest{}, &rls.RateLimitResponse{})
		m.expect(method, int(status.Code(err)), int(codes.Unimplemented), "", nil)
	}
	m.run(0, "status", "2 calls,", "ratelimit.v2")

	s.gateway(credentials.NewTLS(m.certify()), "").asks("Unavailable", "edge", entry("org=acme"))
	testenv.Eventually(t, "the connection is reported", func() bool {
		return strings.Contains(m.run(0, "status"), "did not speak HTTP/2 without TLS")
	})
}

func TestAnImportThatChangesAMeaningNeedsTheFlag(t *testing.T) {
	m := newMachine(t)
	m.write("edge.yaml", []byte(envoyConfig+"  - {key: model, quota_mode: true}\n"))
	if out := m.run(2, "import envoy edge.yaml", "edge.yaml:6: quota_mode", "--accept-changes"); strings.Contains(out, "[limits") {
		t.Errorf("a failed import printed:\n%s", out)
	}
	m.run(0, "import envoy edge.yaml --accept-changes", "warning: edge.yaml:6", "# CHANGED: quota_mode", "[limits.edge.per-user]")
	m.run(2, "import envoy none.yaml", "none.yaml")
}
