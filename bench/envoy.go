package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/gubernator-io/gubernator/v2"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// grpcConnections is what an Envoy with two workers opens.
const grpcConnections = 2

func envoyRow(b *bench, w *workload) {
	contenders := []lazyContender{
		{"sluice", 0, func() contender {
			addr := freeAddr()
			s := b.serve(b.project(windowPolicies), "--envoy-listen", addr)
			c := b.grpcContender(addr, envoyGRPC)
			c.bulk = b.httpContender(s).dial
			return c
		}},
		{"gubernator", 2, func() contender {
			httpAddr, addr := b.startGubernator(w)
			c := b.grpcContender(addr, gubernatorGRPC)
			c.bulk = func() caller { return b.httpCaller(httpAddr, gubernatorDialect()) }
			return c
		}},
	}
	if len(w.tight) < 1_000_000 { // without batches, so many keys would take a minute to bring to life
		contenders = append(contenders, lazyContender{"a bare handler", 0, b.bareContender})
	}
	lines := b.race("Envoy's gRPC, 64 calls in flight", load{callers: 64, batch: 1}, w, contenders...)
	for i := range lines {
		lines[i].lowerP99 = lines[i].target > 0
	}
}

// bareContender shows how much of a call's time is sluice's to save.
func (b *bench) bareContender() contender {
	addr := freeAddr()
	p := b.start(b.command(b.project(windowPolicies), b.build(product+"/bench", "./baregrpc"), addr))
	b.await(p, listening(addr))
	c := b.grpcContender(addr, envoyGRPC)
	dial := c.dial
	c.bulk = func() caller {
		call := dial()
		return each(func(key string) (bool, error) {
			admitted, err := call(key)
			return admitted > 0, err
		})
	}
	return c
}

func (b *bench) grpcContender(addr string, dialect grpcDialect) contender {
	var conns [grpcConnections]*grpcConn
	for i := range conns {
		conns[i] = b.dialGRPC(addr, dialect.method)
	}
	dialled := 0
	return contender{dial: func() caller {
		dialled++
		return dialect.caller(conns[dialled%len(conns)])
	}}
}

// grpcDialect is how a server is asked for a decision, and how its answer is read.
type grpcDialect struct {
	method   string
	request  func(tier int, key string) proto.Message
	admitted func(answer []byte) (bool, error)
}

var envoyGRPC = grpcDialect{
	method: rls.RateLimitService_ShouldRateLimit_FullMethodName,
	request: func(tier int, key string) proto.Message {
		entries := []*common.RateLimitDescriptor_Entry{{Key: "key", Value: key}}
		return &rls.RateLimitRequest{Domain: policyNames[tier], Descriptors: []*common.RateLimitDescriptor{{Entries: entries}}}
	},
	admitted: func(answer []byte) (bool, error) {
		const overallCode = 1
		code, _ := protowire.ConsumeVarint(protoField(answer, overallCode))
		return code == uint64(rls.RateLimitResponse_OK), nil
	},
}

var gubernatorGRPC = grpcDialect{
	method: gubernator.V1_GetRateLimits_FullMethodName,
	request: func(tier int, key string) proto.Message {
		item := &gubernator.RateLimitReq{Name: "l", UniqueKey: key, Hits: 1, Limit: int64(caps[tier]), Duration: window.Milliseconds()}
		return &gubernator.GetRateLimitsReq{Requests: []*gubernator.RateLimitReq{item}}
	},
	admitted: func(answer []byte) (bool, error) {
		const responses, status, failure = 1, 1, 5
		verdict, _ := protowire.ConsumeBytes(protoField(answer, responses))
		if text := protoField(verdict, failure); verdict == nil || text != nil {
			return false, fmt.Errorf("gubernator answered %q", answer)
		}
		return protoField(verdict, status) == nil, nil // UNDER_LIMIT is zero
	},
}

// caller encodes one request for each tier, and writes each call's key over the one there.
func (d grpcDialect) caller(conn *grpcConn) caller {
	placeholder := strings.Repeat("?", keyBytes)
	var requests, keys [len(caps)][]byte
	for i := range requests {
		requests[i] = grpcMessage(d.request(i, placeholder))
		keys[i] = requests[i][bytes.Index(requests[i], []byte(placeholder)):]
	}
	call := &grpcCall{done: make(chan error, 1)}
	return func(key string) (int, error) {
		copy(keys[tier(key)], key)
		call.request = requests[tier(key)]
		answer, err := conn.invoke(call)
		if err != nil {
			return 0, err
		}
		if admitted, err := d.admitted(answer); !admitted {
			return 0, err
		}
		return 1, nil
	}
}

// grpcMessage puts gRPC's prefix before a message: no compression, and the length.
func grpcMessage(message proto.Message) []byte {
	encoded := must(proto.Marshal(message))
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(encoded))), encoded...)
}

// protoField returns a field's encoded value, or nil if the message lacks it.
func protoField(message []byte, wanted protowire.Number) []byte {
	for {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == wanted {
			return message[protowire.SizeTag(number):size]
		}
		message = message[size:]
	}
}
