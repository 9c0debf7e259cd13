package envoy

import (
	"fmt"
	"math"
	"strings"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front/envoy/descriptor"
)

// maxEntries leaves room among a request's attributes for those that are no entries.
const maxEntries = 60

// jointOf reads a request. Nothing in it says whether it comes before a request or
// after a response. Gateways report costs in descriptors, so if each has one, they are spent.
// A descriptor without entries gets no part: Envoy sends one when it skips an absent header.
func jointOf(req *rls.RateLimitRequest) (engine.Joint, error) {
	descriptors := req.GetDescriptors()
	switch {
	case req.GetDomain() == "":
		return engine.Joint{}, engine.Errorf(engine.ErrInvalid, "the request has no domain")
	case len(descriptors) == 0 || len(descriptors) > engine.MaxParts:
		return engine.Joint{}, engine.Errorf(engine.ErrInvalid, "a request has 1 to %d descriptors, not %d", engine.MaxParts, len(descriptors))
	}
	joint := engine.Joint{Policy: descriptor.Policy(req.GetDomain()), Parts: make([]engine.Part, 0, len(descriptors))}
	allOwnCosts, anyCost := true, false
	for _, d := range descriptors {
		if len(d.GetEntries()) == 0 {
			continue
		}
		attrs, err := attrsOf(d)
		if err != nil {
			return joint, err
		}
		cost := int64(max(req.GetHitsAddend(), 1))
		if own := d.GetHitsAddend(); own != nil {
			cost = int64(min(own.GetValue(), math.MaxInt64))
		} else {
			allOwnCosts = false
		}
		anyCost = anyCost || cost > 0
		joint.Parts = append(joint.Parts, engine.Part{Attrs: attrs, Cost: cost, Returns: d.GetIsNegativeHits()})
	}
	joint.Spent = allOwnCosts && anyCost
	return joint, nil
}

func attrsOf(d *common.RateLimitDescriptor) (engine.Attrs, error) {
	entries := d.GetEntries()
	if len(entries) > maxEntries {
		return nil, engine.Errorf(engine.ErrInvalid, "a descriptor has up to %d entries, not %d", maxEntries, len(entries))
	}
	keys, values := make([]string, 0, 8), make([]string, 0, 8)
	for _, entry := range entries {
		keys = append(keys, entry.GetKey())
		values = append(values, entry.GetValue())
	}
	attrs := descriptor.Attrs(keys, values)
	if sent := d.GetLimit(); sent != nil {
		attrs = descriptor.WithLimit(attrs, sent.GetRequestsPerUnit(), sentPer(sent))
	}
	return attrs, nil
}

func sentPer(sent *common.RateLimitDescriptor_RateLimitOverride) string {
	// The answer's units have the same numbers, and a week too.
	unit := engine.Period(strings.ToLower(rls.RateLimitResponse_RateLimit_Unit(sent.GetUnit()).String()))
	times := max(sent.GetUnitMultiplier().GetValue(), 1)
	period, length := descriptor.Multiple(unit, times)
	switch {
	case period != "":
		return string(period)
	case length != 0:
		return length.String()
	}
	return fmt.Sprintf("%d %ss", times, unit)
}
