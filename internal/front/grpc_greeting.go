package front

import (
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc/credentials"
)

// gRPC tells nobody of a peer that speaks another protocol, and all of that peer's calls fail.

// http2Greeting starts every connection of HTTP/2 (RFC 9113, section 3.4).
const http2Greeting = "PRI * HTTP/2.0"

// checkGreeting takes the connection's first bytes.
func (c *grpcConn) checkGreeting(first []byte) {
	first = first[:min(len(first), len(http2Greeting))]
	if c.isPlain && !strings.HasPrefix(http2Greeting, string(first)) {
		c.report(fmt.Errorf("%s did not speak HTTP/2 without TLS, as this port does", c.RemoteAddr()))
	}
}

// reportedTLS tells of each handshake that fails, unless the peer only connected, as a probe of the port does.
type reportedTLS struct {
	credentials.TransportCredentials
	report func(error)
}

func (r reportedTLS) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := r.TransportCredentials.ServerHandshake(raw)
	if err != nil && raw.(*grpcConn).hasRead {
		r.report(fmt.Errorf("%s did not speak HTTP/2 over TLS, as this port does: %w", raw.RemoteAddr(), err))
	}
	return conn, info, err
}
