package front

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// Bounds on a gRPC connection.
const (
	// MaxMessageBytes lets 16 descriptors each repeat all the headers that Envoy accepts by default.
	MaxMessageBytes = 1 << 20
	// maxCallsEach makes a busier client open another connection.
	maxCallsEach = 256
	// callWorkers spare most calls a new goroutine, and the growing of its stack.
	callWorkers = 128
	// messageGrowth covers what a message decodes to, and its answer.
	messageGrowth = 8
	// grpcConnBytes adds the buffers of gRPC's transport.
	grpcConnBytes = 64 << 10
)

// Service is a gRPC service. The context of a streaming method ends when the server begins to stop.
type Service struct {
	Desc *grpc.ServiceDesc
	Impl any
	// Admit, if set, can refuse a call before its message is read. It returns the call's context.
	Admit func(context.Context) (context.Context, error)
}

// StartGRPC is Start for gRPC. It needs a Budget. It reports the connections and calls that fail before they reach a service.
func StartGRPC(ln net.Listener, services []Service, report func(error), config Config) *Server {
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(lenientCodec{encoding.GetCodecV2(proto.Name)}),
		grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxCallsEach),
		grpc.StaticConnWindowSize(http2WindowBytes),
		grpc.ConnectionTimeout(headerTimeout),
		grpc.NumStreamWorkers(callWorkers),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			method, _ := grpc.MethodFromServerStream(stream)
			return reportCall(report, stream, status.Errorf(codes.Unimplemented, "there is no method %.200q", method))
		}),
		// The default would hang up on a client that pings more often than every five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second / 2, PermitWithoutStream: true}),
	}
	if config.TLS != nil {
		options = append(options, grpc.Creds(reportedTLS{credentials.NewTLS(config.TLS), report}))
	}
	server := grpc.NewServer(options...)
	stopping, stop := context.WithCancel(context.Background())
	for _, service := range services {
		server.RegisterService(service.counted(stopping), service.Impl)
	}
	s := newServer(ln, config)
	context.AfterFunc(s.retired, func() {
		<-s.done
		server.GracefulStop() // its GOAWAY moves clients to a new connection
	})
	s.shutdown = func(ctx context.Context) {
		defer context.AfterFunc(ctx, server.Stop)()
		stop()
		server.GracefulStop()
	}
	go func() {
		defer close(s.done)
		defer ln.Close()
		s.err = server.Serve(grpcListener{listener{ln, config.Budget, config.TLS != nil}, report})
	}()
	return s
}

// counted serves each method as a stream, whose handler runs before its message has come.
func (s Service) counted(stopping context.Context) *grpc.ServiceDesc {
	desc := &grpc.ServiceDesc{ServiceName: s.Desc.ServiceName, HandlerType: s.Desc.HandlerType}
	for _, method := range s.Desc.Methods {
		handler := s.admitted(func(call *grpcCall) error {
			answer, err := method.Handler(s.Impl, call.ctx, call.receive, nil)
			if err != nil {
				return err
			}
			return call.stream.SendMsg(answer)
		})
		desc.Streams = append(desc.Streams, grpc.StreamDesc{StreamName: method.MethodName, Handler: handler})
	}
	for _, method := range s.Desc.Streams {
		serve := method.Handler
		method.Handler = s.admitted(func(call *grpcCall) error {
			ctx, cancel := context.WithCancel(call.ctx)
			defer cancel()
			defer context.AfterFunc(stopping, cancel)()
			return serve(s.Impl, endlessStream{call.stream, ctx, call})
		})
		desc.Streams = append(desc.Streams, method)
	}
	return desc
}

// admitted serves the calls that the service admits, and the budget has room for.
func (s Service) admitted(serve func(*grpcCall) error) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) error {
		ctx := stream.Context()
		from, _ := peer.FromContext(ctx)
		if s.Admit != nil {
			admitted, err := s.Admit(ctx)
			if err != nil {
				return err
			}
			ctx = admitted
		}
		call := grpcCall{ctx: ctx, stream: stream, conn: from.Addr.(grpcPeer).conn}
		defer call.end()
		if call.begin() != nil {
			return call.fail(errNoRoomForCall)
		}
		return serve(&call)
	}
}

// endlessStream counts its messages against the budget, and does not hold up a stop.
type endlessStream struct {
	grpc.ServerStream
	ctx  context.Context
	call *grpcCall
}

func (s endlessStream) Context() context.Context  { return s.ctx }
func (s endlessStream) RecvMsg(message any) error { return s.call.receive(message) }

var errNoRoomForCall = status.Error(codes.ResourceExhausted, errNoRoom.Error())
