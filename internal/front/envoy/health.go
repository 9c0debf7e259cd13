package envoy

import (
	"context"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sluice/sluice/engine/admin"
)

// watchEvery is how often a watch looks at the store.
const watchEvery = time.Second

type healthService struct {
	health.UnimplementedHealthServer
	health func(context.Context) (admin.StoreHealth, error)
}

// statusOf answers as /healthz does. It knows the name that envoyproxy/ratelimit goes by too.
func (h healthService) statusOf(ctx context.Context, service string) health.HealthCheckResponse_ServingStatus {
	if service != "" && service != "ratelimit" && service != rls.RateLimitService_ServiceDesc.ServiceName {
		return health.HealthCheckResponse_SERVICE_UNKNOWN
	}
	if store, err := h.health(ctx); err != nil || store.Error != "" {
		return health.HealthCheckResponse_NOT_SERVING
	}
	return health.HealthCheckResponse_SERVING
}

func (h healthService) Check(ctx context.Context, req *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	now := h.statusOf(ctx, req.GetService())
	if now == health.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, status.Errorf(codes.NotFound, "there is no service %.80q", req.GetService())
	}
	return &health.HealthCheckResponse{Status: now}, nil
}

// Watch sends the status at once, and then whenever it changes.
func (h healthService) Watch(req *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	ctx, ticks := stream.Context(), time.Tick(watchEvery)
	sent := health.HealthCheckResponse_UNKNOWN
	for {
		if now := h.statusOf(ctx, req.GetService()); now != sent {
			if err := stream.Send(&health.HealthCheckResponse{Status: now}); err != nil {
				return err
			}
			sent = now
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return status.Error(codes.Unavailable, "sluice is stopping")
		}
	}
}
