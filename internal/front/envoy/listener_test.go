package envoy_test

import (
	"context"
	"net"
	"strings"
	"testing"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

func TestDecisionsNeedACallersToken(t *testing.T) {
	r := startImported(t)
	r.tokens.Store(&access.Tokens{Caller: []access.Token{{Secret: "c"}}, Viewer: []access.Token{{Secret: "v"}}, Admin: []access.Token{{Secret: "a"}}})
	for token, want := range map[string]codes.Code{"": codes.Unauthenticated, "x": codes.Unauthenticated, "v": codes.PermissionDenied, "c": codes.OK, "a": codes.OK} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
		if _, err := r.client.ShouldRateLimit(ctx, request(entries("user=ann"))); status.Code(err) != want {
			t.Errorf("token %q: want %s, got %v", token, want, err)
		}
	}
	if failures := r.trouble.Describe().Failures; failures != 3 {
		t.Errorf("the operator hears of %d refusals", failures)
	}
}

func TestHealthFollowsTheStoreAndNeedsNoToken(t *testing.T) {
	r := startImported(t)
	r.tokens.Store(&access.Tokens{Caller: []access.Token{{Secret: "c"}}})
	check := func(service string) string {
		answer, err := health.NewHealthClient(r.conn).Check(t.Context(), &health.HealthCheckRequest{Service: service})
		if err != nil {
			return status.Code(err).String()
		}
		return answer.GetStatus().String()
	}
	got := []string{check(""), check("ratelimit"), check("envoy.service.ratelimit.v3.RateLimitService"), check("other")}
	r.failing.Store(true)
	if text := strings.Join(append(got, check("")), " "); text != "SERVING SERVING SERVING NotFound NOT_SERVING" {
		t.Error(text)
	}
}

func TestAWatchHearsOfEachChangeAndEndsWithTheServer(t *testing.T) {
	r := startImported(t)
	r.tokens.Store(&access.Tokens{Caller: []access.Token{{Secret: "c"}}})
	watch := func(service string) (next func() string) {
		stream := must.Get(health.NewHealthClient(r.conn).Watch(t.Context(), &health.HealthCheckRequest{Service: service}))
		return func() string {
			answer, err := stream.Recv()
			if err != nil {
				return status.Convert(err).Message()
			}
			return answer.GetStatus().String()
		}
	}
	all, other := watch(""), watch("other")
	got := []string{other(), all()}
	r.failing.Store(true)
	got = append(got, all())
	must.Do(t, r.server.Stop())
	if text := strings.Join(append(got, all()), ", "); text != "SERVICE_UNKNOWN, SERVING, NOT_SERVING, sluice is stopping" {
		t.Error(text)
	}
}

func (r *rig) bytesUsed() int {
	load, _ := r.budget.Used()
	return load.Bytes
}

func TestCallsCountAgainstTheBudgetUntilTheyEnd(t *testing.T) {
	r := newRig(t, importText(t, config)).listen(front.Load{Connections: 10, Bytes: 3 << 20})
	call := func(valueBytes int) codes.Code {
		_, err := r.client.ShouldRateLimit(t.Context(), request(entries("other="+strings.Repeat("x", valueBytes))))
		return status.Code(err)
	}
	for bytes, want := range map[int]codes.Code{1: codes.OK, 60 << 10: codes.OK, 250 << 10: codes.ResourceExhausted, 1 << 20: codes.ResourceExhausted} {
		if got := call(bytes); got != want {
			t.Errorf("%d bytes: got %s, want %s", bytes, got, want)
		}
	}
	const idle = 100 << 10
	ctx, hangUp := context.WithCancel(t.Context())
	for range 20 { // calls whose messages never come
		_, err := r.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, rls.RateLimitService_ShouldRateLimit_FullMethodName)
		must.Do(t, err)
	}
	testenv.Eventually(t, "the stalled calls to count", func() bool { return r.bytesUsed() > 700<<10 })
	hangUp()
	testenv.Eventually(t, "the calls to end", func() bool { return r.bytesUsed() < idle })
	r.conn.Close()
	testenv.Eventually(t, "the connection to end", func() bool { return r.bytesUsed() == 0 })
}

func TestACallThatEnvoyGivesUpOnIsStillCharged(t *testing.T) {
	r := newRig(t, importText(t, config))
	ctx, giveUp := context.WithCancel(t.Context())
	taken := make(chan struct{}, 2)
	r.beforeTake = func() {
		if ctx.Err() == nil {
			giveUp()
			r.conn.Close()
			testenv.Eventually(t, "the connection to end", func() bool { return r.bytesUsed() == 0 })
		}
	}
	r.afterTake = func() { taken <- struct{}{} }
	_, err := r.listen(roomy).client.ShouldRateLimit(ctx, request(entries("user=ann")))
	if status.Code(err) != codes.Canceled {
		t.Fatalf("got %v", err)
	}
	<-taken
	r.listen(roomy).answers(request(entries("user=ann")), "OK 3 of 5")
}

func TestStoppingAnswersTheCallsInFlight(t *testing.T) {
	r := newRig(t, importText(t, config))
	stopped := make(chan error, 1)
	servers := make(chan *front.Server, 1)
	r.beforeTake = func() {
		server := <-servers
		go func() { stopped <- server.Stop() }()
		testenv.Eventually(t, "the listener to close", func() bool {
			conn, err := net.Dial("tcp", r.conn.Target())
			return err != nil || conn.Close() != nil
		})
	}
	servers <- r.listen(roomy).server
	r.answers(request(entries("user=ann")), "OK 4 of 5")
	must.Do(t, <-stopped)
}
