package front

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

type grpcListener struct {
	listener
	report func(error)
}

func (l grpcListener) Accept() (net.Conn, error) {
	accepted, err := l.listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &grpcConn{conn: accepted.(*conn), report: l.report, isPlain: !l.secure}
	c.budget.update(c.conn, func() {
		c.held += grpcConnBytes
		c.multiplexed = true
	})
	return c, nil
}

// grpcConn counts the messages that have yet to arrive whole.
type grpcConn struct {
	*conn
	report           func(error)
	isPlain, hasRead bool
	// receiving counts the calls that wait for theirs.
	receiving atomic.Int32
	// received is the part of held that those may have come to by now.
	received int
}

// grpcPeer is an address that leads a call back to its connection.
type grpcPeer struct {
	net.Addr
	conn *grpcConn
}

func (c *grpcConn) RemoteAddr() net.Addr { return grpcPeer{c.Conn.RemoteAddr(), c} }

func (c *grpcConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.hasRead {
		c.hasRead = true
		c.checkGreeting(p[:n])
	}
	if n == 0 || c.receiving.Load() == 0 {
		return n, err
	}
	if c.budget.grow(c.conn, func() { c.countReceived(c.received + n) }) != nil {
		c.Close()
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *grpcConn) countReceived(bytes int) {
	bytes = min(bytes, int(c.receiving.Load())*MaxMessageBytes)
	c.held += bytes - c.received
	c.received = bytes
}

// grpcCall is a call under way.
type grpcCall struct {
	ctx    context.Context
	stream grpc.ServerStream
	conn   *grpcConn
	// held is this call's part of the connection's.
	held      int
	receiving bool
}

func (x *grpcCall) begin() error {
	c := x.conn
	return c.budget.grow(c.conn, func() {
		c.requests.Add(1)
		c.receiving.Add(1)
		x.receiving = true
		x.hold(requestBytes)
		c.awaitPeer()
	})
}

func (x *grpcCall) receive(message any) error {
	if err := x.stream.RecvMsg(message); err != nil {
		return x.fail(err)
	}
	c := x.conn
	bytes := messageGrowth * proto.Size(message.(proto.Message))
	err := c.budget.grow(c.conn, func() {
		x.stopReceiving()
		x.hold(bytes)
		c.resume()
	})
	if err != nil {
		return x.fail(errNoRoomForCall)
	}
	return nil
}

// fail is for an error that the call's service does not get to see.
func (x *grpcCall) fail(err error) error { return reportCall(x.conn.report, x.stream, err) }

// reportCall passes over gRPC's own services, such as health checks and reflection.
func reportCall(report func(error), stream grpc.ServerStream, err error) error {
	if method, _ := grpc.MethodFromServerStream(stream); !strings.HasPrefix(method, "/grpc.") {
		report(errors.New(status.Convert(err).Message()))
	}
	return err
}

func (x *grpcCall) stopReceiving() {
	if x.receiving {
		x.receiving = false
		x.conn.receiving.Add(-1)
		x.conn.countReceived(x.conn.received)
	}
}

func (x *grpcCall) hold(bytes int) {
	x.held += bytes
	x.conn.held += bytes
}

func (x *grpcCall) end() {
	c := x.conn
	c.budget.update(c.conn, func() {
		x.stopReceiving()
		x.hold(-x.held)
		if c.requests.Add(-1) == 0 {
			c.awaitPeer()
		}
	})
}
