package envoy

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front/envoy/descriptor"
)

var units = unitsByPeriod()

func unitsByPeriod() map[engine.Period]rls.RateLimitResponse_RateLimit_Unit {
	all := map[engine.Period]rls.RateLimitResponse_RateLimit_Unit{}
	for name, number := range rls.RateLimitResponse_RateLimit_Unit_value {
		all[engine.Period(strings.ToLower(name))] = rls.RateLimitResponse_RateLimit_Unit(number)
	}
	return all
}

// answer takes a decision for each descriptor that has entries, or none if no limit applies to any.
func answer(req *rls.RateLimitRequest, decisions []engine.Decision) *rls.RateLimitResponse {
	descriptors := req.GetDescriptors()
	out := &rls.RateLimitResponse{OverallCode: rls.RateLimitResponse_OK, Statuses: make([]*rls.RateLimitResponse_DescriptorStatus, len(descriptors))}
	var wait engine.Duration
	hopeless := false
	for i, asked := range descriptors {
		if len(decisions) == 0 || len(asked.GetEntries()) == 0 {
			out.Statuses[i] = &rls.RateLimitResponse_DescriptorStatus{Code: rls.RateLimitResponse_OK}
			continue
		}
		d := &decisions[0]
		decisions = decisions[1:]
		out.Statuses[i] = statusOf(d)
		if d.Allowed {
			continue
		}
		if out.OverallCode == rls.RateLimitResponse_OK {
			out.OverallCode = rls.RateLimitResponse_OVER_LIMIT
			out.RawBody = []byte(d.Message + "\n")
		}
		wait = max(wait, d.RetryAfter)
		hopeless = hopeless || d.RetryAfter == 0
	}
	if wait > 0 && !hopeless {
		out.ResponseHeadersToAdd = []*core.HeaderValue{{Key: "retry-after", Value: strconv.FormatInt(wait.In(engine.Second), 10)}}
	}
	return out
}

func statusOf(d *engine.Decision) *rls.RateLimitResponse_DescriptorStatus {
	out := &rls.RateLimitResponse_DescriptorStatus{Code: rls.RateLimitResponse_OK}
	if !d.Allowed {
		out.Code = rls.RateLimitResponse_OVER_LIMIT
	}
	room := decisiveRoom(d)
	if room == nil {
		return out
	}
	out.CurrentLimit = limitOf(room)
	if d.Allowed {
		out.LimitRemaining = saturated(room.Remaining)
	}
	// Envoy drops a fraction of a second, which would send a client back too early.
	reset := cmp.Or(d.RetryAfter, room.PeriodEndsIn, room.ResetsIn)
	out.DurationUntilReset = &durationpb.Duration{Seconds: reset.In(engine.Second)}
	return out
}

// decisiveRoom is that of the limit that denies, or else of the one with the least left.
func decisiveRoom(d *engine.Decision) (least *engine.Room) {
	for i := range d.Rooms {
		room := &d.Rooms[i]
		if room.Limit == d.Limit {
			return room
		}
		if least == nil || room.Remaining < least.Remaining {
			least = room
		}
	}
	return least
}

func limitOf(room *engine.Room) *rls.RateLimitResponse_RateLimit {
	limit := &rls.RateLimitResponse_RateLimit{Name: room.Limit, RequestsPerUnit: saturated(room.Size), Unit: units[room.Period]}
	if room.Period != "" || room.Window == 0 {
		return limit
	}
	for _, period := range slices.Backward(descriptor.Units) {
		if each := period.Length(); each != 0 && room.Window%each == 0 {
			limit.Unit = units[period]
			if room.Window > each {
				limit.UnitMultiplier = wrapperspb.UInt32(saturated(int64(room.Window / each)))
			}
			break
		}
	}
	return limit
}

func saturated(n int64) uint32 { return uint32(min(n, math.MaxUint32)) }
