package envoy_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/envoy"
	"github.com/sluice/sluice/internal/front/envoy/importer"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/test/must"
)

// rig is the service over an engine, whose clock starts with an hour.
type rig struct {
	t        *testing.T
	engine   *engine.Engine
	clock    *engine.ManualClock
	trouble  *envoy.Trouble
	services []front.Service
	direct   rls.RateLimitServiceServer
	tokens   atomic.Pointer[access.Tokens]
	failing  atomic.Bool
	// beforeTake and afterTake, if set, run in each call.
	beforeTake, afterTake func()

	// These are set by listen.
	server *front.Server
	budget *front.Budget
	conn   *grpc.ClientConn
	client rls.RateLimitServiceClient
}

func importText(t *testing.T, config string) string {
	t.Helper()
	result, err := importer.Import([]importer.File{{Name: "config.yaml", Text: []byte(config)}})
	if err != nil || len(result.Losses) > 0 {
		t.Fatal(err, result.Losses, config)
	}
	return result.Text
}

func newRig(t *testing.T, policies string) *rig {
	t.Helper()
	limits, err := policy.Parse("policies.toml", []byte(policies))
	must.Do(t, err)
	r := &rig{t: t, clock: new(engine.ManualClock)}
	r.clock.Advance(engine.Hour - engine.Duration(r.clock.Now())%engine.Hour)
	r.engine, err = engine.New(engine.Options{Clock: r.clock, Limits: limits})
	must.Do(t, err)
	r.tokens.Store(new(access.Tokens))
	r.trouble = envoy.NewTrouble(r.clock, slog.New(slog.DiscardHandler))
	r.services = envoy.Services(envoy.Options{Take: r.take, Health: r.health, Tokens: r.tokens.Load, Trouble: r.trouble})
	r.direct = r.services[0].Impl.(rls.RateLimitServiceServer)
	return r
}

func (r *rig) take(ctx context.Context, j engine.Joint) ([]engine.Decision, error) {
	if r.beforeTake != nil {
		r.beforeTake()
	}
	if r.afterTake != nil {
		defer r.afterTake()
	}
	return r.engine.Host().TakeJoint(ctx, j)
}

func (r *rig) health(context.Context) (h admin.StoreHealth, _ error) {
	if r.failing.Load() {
		h.Error = "the disk is full"
	}
	return h, nil
}

var roomy = front.Load{Connections: 100, Bytes: 64 << 20}

func (r *rig) listen(limit front.Load) *rig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Do(r.t, err)
	r.budget = front.NewBudget(limit, nil)
	r.server = front.StartGRPC(listener, r.services, r.trouble.NoteFailure, front.Config{Budget: r.budget})
	r.conn, err = grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must.Do(r.t, err)
	conn, server := r.conn, r.server
	r.t.Cleanup(func() {
		conn.Close()
		must.Do(r.t, server.Stop())
	})
	r.client = rls.NewRateLimitServiceClient(r.conn)
	return r
}

// entries reads key=value pairs.
func entries(pairs ...string) *common.RateLimitDescriptor {
	d := new(common.RateLimitDescriptor)
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: key, Value: value})
	}
	return d
}

// costing gives a descriptor its own hits, which may be negative.
func costing(hits int64, d *common.RateLimitDescriptor) *common.RateLimitDescriptor {
	d.HitsAddend, d.IsNegativeHits = wrapperspb.UInt64(uint64(max(hits, -hits))), hits < 0
	return d
}

func request(descriptors ...*common.RateLimitDescriptor) *rls.RateLimitRequest {
	return &rls.RateLimitRequest{Domain: "edge", Descriptors: descriptors}
}

// summary writes each status like "OK 3 of 5".
func summary(answer *rls.RateLimitResponse) string {
	var words []string
	for _, s := range answer.GetStatuses() {
		word := s.GetCode().String()
		if s.GetCurrentLimit() != nil {
			word += fmt.Sprintf(" %d of %d", s.GetLimitRemaining(), s.GetCurrentLimit().GetRequestsPerUnit())
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}

func (r *rig) answers(req *rls.RateLimitRequest, want string) *rls.RateLimitResponse {
	r.t.Helper()
	answer, err := r.client.ShouldRateLimit(r.t.Context(), req)
	must.Do(r.t, err)
	isOver := answer.GetOverallCode() == rls.RateLimitResponse_OVER_LIMIT
	if got := summary(answer); got != want || isOver != strings.Contains(want, "OVER") || answer.GetOverallCode() == rls.RateLimitResponse_UNKNOWN {
		r.t.Fatalf("%.300v\ngot %s: %s\nwant %s", req, answer.GetOverallCode(), got, want)
	}
	return answer
}
