// Command baregrpc is the least that answers Envoy durably on grpc-go: baregrpc ADDR.
// It reads one entry, answers only the verdict, and has no tokens, bounds or record.
package main

import (
	"context"
	"log"
	"net"
	"os"
	"runtime"
	"runtime/debug"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/policy"
)

var (
	admitted = &rls.RateLimitResponse{OverallCode: rls.RateLimitResponse_OK}
	denied   = &rls.RateLimitResponse{OverallCode: rls.RateLimitResponse_OVER_LIMIT}
)

type service struct {
	rls.UnimplementedRateLimitServiceServer
	engine *engine.Engine
}

func (s service) ShouldRateLimit(_ context.Context, req *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	entry := req.GetDescriptors()[0].GetEntries()[0]
	attrs := engine.Attrs{{Name: entry.GetKey(), Value: entry.GetValue()}}
	// Waiting under the call's own context would cost a select.
	decision, err := s.engine.Take(context.Background(), engine.Request{Policy: req.GetDomain(), Attrs: attrs, Cost: 1})
	if decision.Allowed {
		return admitted, err
	}
	return denied, err
}

func main() { log.Fatal(serve(os.Args[1])) }

func serve(addr string) error {
	text, err := os.ReadFile("policies.toml")
	if err != nil {
		return err
	}
	limits, err := policy.Parse("policies.toml", text)
	if err != nil {
		return err
	}
	store, err := db.Open("sluice.db", db.Options{Limits: limits})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	// With so small a heap, it would otherwise collect garbage far more often than sluice does.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
	// These are the settings that make sluice faster.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	server := grpc.NewServer(grpc.NumStreamWorkers(128), grpc.StaticConnWindowSize(128<<10))
	rls.RegisterRateLimitServiceServer(server, service{engine: store.Engine()})
	return server.Serve(listener)
}
