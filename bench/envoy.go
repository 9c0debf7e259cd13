package main

import (
	"errors"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/gubernator-io/gubernator/v2"
)

// grpcConnections is what an Envoy with two workers opens.
const grpcConnections = 2

func envoyRow(b *bench, w *workload) {
	lines := b.race("Envoy's gRPC, 64 calls in flight", load{callers: 64, batch: 1}, w,
		lazyContender{"sluice", 0, func() contender {
			addr := freeAddr()
			s := b.serve(b.project(windowPolicies), "--envoy-listen", addr)
			c := b.grpcContender(addr, rls.RateLimitService_ShouldRateLimit_FullMethodName, envoyCaller)
			c.bulk = b.httpContender(s).dial
			return c
		}},
		lazyContender{"gubernator", 2, func() contender {
			httpAddr, addr := b.startGubernator(w)
			c := b.grpcContender(addr, gubernator.V1_GetRateLimits_FullMethodName, gubernatorCaller)
			c.bulk = func() caller { return b.httpCaller(httpAddr, gubernatorDialect()) }
			return c
		}})
	for i := range lines {
		lines[i].lowerP99 = true
	}
}

func (b *bench) grpcContender(addr, method string, callerOn func(*grpcConn) caller) contender {
	var conns [grpcConnections]*grpcConn
	for i := range conns {
		conns[i] = b.dialGRPC(addr, method)
	}
	dialled := 0
	return contender{dial: func() caller {
		dialled++
		return callerOn(conns[dialled%len(conns)])
	}}
}

func envoyCaller(conn *grpcConn) caller {
	call, answer := &grpcCall{done: make(chan error, 1)}, new(rls.RateLimitResponse)
	entry := &common.RateLimitDescriptor_Entry{Key: "key"}
	req := &rls.RateLimitRequest{Descriptors: []*common.RateLimitDescriptor{{Entries: []*common.RateLimitDescriptor_Entry{entry}}}}
	return func(key string) (int, error) {
		req.Domain, entry.Value = policyNames[tier(key)], key
		err := conn.invoke(call, req, answer)
		if err != nil || answer.GetOverallCode() != rls.RateLimitResponse_OK {
			return 0, err
		}
		return 1, nil
	}
}

func gubernatorCaller(conn *grpcConn) caller {
	call, answer := &grpcCall{done: make(chan error, 1)}, new(gubernator.GetRateLimitsResp)
	item := &gubernator.RateLimitReq{Name: "l", Hits: 1, Duration: window.Milliseconds()}
	req := &gubernator.GetRateLimitsReq{Requests: []*gubernator.RateLimitReq{item}}
	return func(key string) (int, error) {
		item.UniqueKey, item.Limit = key, int64(caps[tier(key)])
		if err := conn.invoke(call, req, answer); err != nil {
			return 0, err
		}
		switch verdict := answer.GetResponses()[0]; {
		case verdict.GetError() != "":
			return 0, errors.New(verdict.GetError())
		case verdict.GetStatus() != gubernator.Status_UNDER_LIMIT:
			return 0, nil
		}
		return 1, nil
	}
}
