// Package envoy answers Envoy's rate limit protocol, and gRPC health checks.
package envoy

import (
	"context"
	"errors"
	"slices"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/envoy/descriptor"
	"github.com/sluice/sluice/internal/scope"
)

// Options say what the service works with.
type Options struct {
	Take   func(context.Context, engine.Joint) ([]engine.Decision, error)
	Health func(context.Context) (admin.StoreHealth, error)
	// Tokens returns those in force.
	Tokens func() *access.Tokens
	// Trouble notes the calls that were not decided as they asked.
	Trouble *Trouble
}

// Services returns what to give to [front.StartGRPC]. Health checks need no token.
func Services(o Options) []front.Service {
	s := &service{Options: o}
	return []front.Service{
		{Desc: &rls.RateLimitService_ServiceDesc, Impl: s, Admit: s.admit},
		{Desc: &health.Health_ServiceDesc, Impl: healthService{health: o.Health}},
	}
}

type service struct {
	Options
	rls.UnimplementedRateLimitServiceServer
}

// admit returns a context that never ends. When Envoy stops waiting it lets the request through,
// so the charge must stand. Otherwise a store that is slower than its timeout would limit nothing.
func (s *service) admit(ctx context.Context) (context.Context, error) {
	tokens := s.Tokens()
	var token string
	if !tokens.Empty() { // looking for a header that is not there goes through all that are
		token = bearerOf(ctx)
	}
	who, err := tokens.Admit(token, access.Decide)
	if err != nil {
		return nil, s.fail(err)
	}
	return scope.With(context.Background(), who.Policies()), nil
}

func bearerOf(ctx context.Context) string {
	values := metadata.ValueFromIncomingContext(ctx, "authorization")
	if len(values) == 0 {
		return ""
	}
	return access.Bearer(values[0])
}

// ShouldRateLimit decides all of a request's descriptors together.
func (s *service) ShouldRateLimit(ctx context.Context, req *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	joint, err := jointOf(req)
	if err != nil {
		return nil, s.fail(err)
	}
	if len(joint.Parts) == 0 {
		return answer(req, nil), nil
	}
	decisions, err := s.take(ctx, joint)
	switch {
	case errors.Is(err, engine.ErrFull):
		// After an error Envoy would let it past all other limits too, and anyone can fill a limit with new keys.
		s.Trouble.NoteFailure(errors.New("a call was denied: " + err.Error()))
		return answer(req, slices.Repeat([]engine.Decision{noRoom}, len(joint.Parts))), nil
	case errors.Is(err, engine.ErrNotFound):
		s.Trouble.noteUnknown(req.GetDomain(), joint.Policy)
		return answer(req, nil), nil
	case err != nil:
		return nil, s.fail(err)
	}
	s.Trouble.noteKnown(joint.Policy)
	return answer(req, decisions), nil
}

var noRoom = engine.Decision{Denial: engine.Denial{Message: "the rate limiter has no room for this request; try again later"}}

// take leaves a descriptor to the policy's own numbers if nothing can count the limit that it brings.
func (s *service) take(ctx context.Context, joint engine.Joint) ([]engine.Decision, error) {
	for isFirst := true; ; isFirst = false {
		decisions, err := s.Take(ctx, joint)
		if err == nil {
			return decisions, nil
		}
		uncounted := engine.AsError(err).Part
		if uncounted == 0 {
			return nil, err
		}
		if isFirst {
			s.Trouble.NoteFailure(errors.New("a sent limit was ignored: " + err.Error()))
		}
		part := &joint.Parts[uncounted-1]
		part.Attrs = descriptor.WithoutLimit(part.Attrs)
	}
}

var faultCodes = map[engine.Fault]codes.Code{
	engine.ErrInvalid:   codes.InvalidArgument,
	engine.ErrForbidden: codes.PermissionDenied,
}

func (s *service) fail(err error) error {
	s.Trouble.NoteFailure(err)
	code, has := faultCodes[engine.AsError(err).Fault]
	if errors.As(err, new(access.UnidentifiedError)) {
		code = codes.Unauthenticated
	} else if !has {
		code = codes.Unavailable
	}
	return status.Error(code, err.Error())
}
