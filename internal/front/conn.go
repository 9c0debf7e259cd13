package front

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/access"
)

// Estimates of the memory that net/http and crypto/tls take for a connection.
const (
	plainConnBytes  = 24 << 10
	secureConnBytes = 64 << 10
	// multiplexBytes is for HTTP/2, which takes in the bodies and headers of
	// further requests while one is under way.
	multiplexBytes = http2WindowBytes + 4*maxHeaderBytes
	// headerGrowth is how much larger the shortest header lines are once parsed.
	headerGrowth = 32
)

// listener counts its connections against a budget.
type listener struct {
	net.Listener
	budget *Budget
	secure bool
}

// Accept never waits for room, since the connection that deserves it may be
// the last in the queue.
func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		peer := access.Key(accepted.RemoteAddr().(*net.TCPAddr).AddrPort().Addr())
		c := &conn{Conn: accepted, budget: l.budget, peer: peer, client: peer, held: plainConnBytes}
		if l.secure {
			c.held = secureConnBytes
		}
		l.budget.add(c)
		if l.budget.grow(c, c.awaitPeer) == nil {
			return c, nil
		}
		c.Close()
	}
}

// conn is a connection as its budget sees it.
type conn struct {
	net.Conn
	budget *Budget
	peer   string

	// client is the peer, or whom a trusted peer is making a request for.
	client string
	// share is nil once the connection is closed.
	share *share
	// index is the place in the budget's conns.
	index int

	requests    atomic.Int32
	multiplexed bool
	// held is the memory of the connection itself and of its requests.
	held int
	// headerBytes have been read of a request that has not begun yet.
	headerBytes int
	// waiting is set while the next step is the peer's. since is when it was
	// last set or cleared.
	waiting bool
	since   time.Time
}

func (c *conn) bytes() int {
	bytes := c.held + headerGrowth*min(c.headerBytes, maxHeaderBytes)
	if c.multiplexed && !c.isIdle() {
		bytes += multiplexBytes
	}
	return bytes
}

func (c *conn) awaitPeer() {
	c.waiting = true
	c.since = time.Now()
}

func (c *conn) resume() {
	c.waiting = false
	c.since = time.Now()
}

func (c *conn) isIdle() bool { return c.requests.Load() == 0 }

// Read counts headers as they arrive. Bodies are counted by their requests.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n == 0 || !c.isIdle() {
		return n, err
	}
	if c.budget.grow(c, func() { c.headerBytes += n }) != nil {
		c.Close()
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) Close() error {
	c.budget.mu.Lock()
	c.budget.remove(c)
	c.budget.mu.Unlock()
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a peer that is still sending.
func (c *conn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
