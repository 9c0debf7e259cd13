package front

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// A simple request has at most leanRequestBytes, which all arrive within leanPatience.
	leanRequestBytes = 8 << 10
	leanPatience     = 100 * time.Millisecond
	// watchAfter is how long a request runs before its peer is watched for hanging up.
	watchAfter = 10 * time.Millisecond
)

var (
	endOfHead   = []byte("\r\n\r\n")
	longAgo     = time.Unix(1, 0)
	headReaders = sync.Pool{New: func() any { return bufio.NewReader(nil) }}
)

// leanConn is a connection that has brought only simple requests.
type leanConn struct {
	server *leanServer
	conn   net.Conn
	peer   string
	// ctx is that of every request, and hangUp ends it.
	ctx    context.Context
	hangUp func()

	// unread starts with the present request.
	unread []byte
	body   leanBody
	answer leanAnswer

	// watcher runs watch, which sends to watched how many more bytes it has read.
	watcher  *time.Timer
	watched  chan int
	answered atomic.Bool
}

type leanBody struct{ bytes.Reader }

func (*leanBody) Close() error { return nil }

func newLeanConn(server *leanServer, conn net.Conn) *leanConn {
	c := &leanConn{
		server: server, conn: conn, peer: conn.RemoteAddr().String(),
		unread: make([]byte, 0, leanRequestBytes), answer: leanAnswer{conn: conn, header: http.Header{}}, watched: make(chan int),
	}
	c.ctx, c.hangUp = context.WithCancel(withConn(server.full.BaseContext(server), conn))
	return c
}

// serve returns the start of a request that is not simple, or nothing if the connection is over.
func (c *leanConn) serve() (unread []byte) {
	defer c.hangUp()
	defer context.AfterFunc(c.server.stopping, func() { _ = c.conn.SetReadDeadline(longAgo) })()
	defer context.AfterFunc(c.server.forced, func() { c.conn.Close() })()
	for patience := headerTimeout; c.awaitRequest(time.Now().Add(patience)); patience = idleTimeout {
		r, size := c.readSimple()
		if r == nil {
			return c.unread
		}
		if !c.handle(r) {
			return nil
		}
		c.unread = c.unread[:copy(c.unread, c.unread[size:])]
	}
	return nil
}

// awaitRequest skips line ends, which some clients send after a body.
func (c *leanConn) awaitRequest(deadline time.Time) bool {
	for {
		c.unread = c.unread[:copy(c.unread, bytes.TrimLeft(c.unread, "\r\n"))]
		if len(c.unread) > 0 {
			return true
		}
		if !c.read(deadline) {
			return false
		}
	}
}

// read reports whether more bytes came.
func (c *leanConn) read(deadline time.Time) bool {
	_ = c.conn.SetReadDeadline(deadline) // Read meets the same error
	if len(c.unread) == cap(c.unread) || c.server.stopping.Err() != nil {
		return false
	}
	n, _ := c.conn.Read(c.unread[len(c.unread):cap(c.unread)]) // the next reader meets an error again
	c.unread = c.unread[:len(c.unread)+n]
	return n > 0
}

// readSimple returns the next request and its size, or nil if it is not simple.
func (c *leanConn) readSimple() (r *http.Request, size int) {
	deadline := time.Now().Add(leanPatience)
	for !bytes.Contains(c.unread, endOfHead) {
		if !c.read(deadline) {
			return nil, 0
		}
	}
	headSize := bytes.Index(c.unread, endOfHead) + len(endOfHead)
	r = c.parseHead(c.unread[:headSize])
	if r == nil || !isSimple(r) || !c.server.takes(r.URL.Path) {
		return nil, 0
	}
	size = headSize + int(r.ContentLength)
	for len(c.unread) < size {
		if !c.read(deadline) {
			return nil, 0
		}
	}
	c.body.Reset(c.unread[headSize:size])
	r.Body = &c.body
	r.RemoteAddr = c.peer
	return r.WithContext(c.ctx), size
}

func (c *leanConn) parseHead(head []byte) *http.Request {
	c.body.Reset(head)
	reader := headReaders.Get().(*bufio.Reader)
	defer headReaders.Put(reader)
	reader.Reset(&c.body)
	r, err := http.ReadRequest(reader)
	// With bare line feeds, the head can end sooner.
	if err != nil || reader.Buffered()+c.body.Len() > 0 {
		return nil
	}
	return r
}

// isSimple also makes the checks that net/http's server adds to its parser's.
func isSimple(r *http.Request) bool {
	for name := range r.Header {
		if name == "Expect" || !httpguts.ValidHeaderFieldName(name) {
			return false
		}
	}
	return r.Proto == "HTTP/1.1" && r.Method != http.MethodHead && !r.Close &&
		r.RequestURI[0] == '/' && r.Host != "" && httpguts.ValidHostHeader(r.Host) &&
		r.ContentLength >= 0 && r.ContentLength <= leanRequestBytes
}

// handle reports whether the connection goes on.
func (c *leanConn) handle(r *http.Request) (goesOn bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
			c.server.full.ErrorLog.Printf("panic serving %s: %v\n%s", c.peer, cause, debug.Stack())
		}
	}()
	c.startWatching()
	defer c.stopWatching()
	c.server.full.Handler.ServeHTTP(&c.answer, r)
	return c.answer.finish()
}

func (c *leanConn) startWatching() {
	c.answered.Store(false)
	if c.watcher == nil {
		c.watcher = time.AfterFunc(watchAfter, c.watch)
	} else {
		c.watcher.Reset(watchAfter)
	}
}

// watch reads on, since that is the only way to notice that the peer has hung up.
func (c *leanConn) watch() {
	_ = c.conn.SetReadDeadline(time.Time{})
	n := 0
	if !c.answered.Load() {
		var err error
		n, err = c.conn.Read(c.unread[len(c.unread):cap(c.unread)])
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.hangUp()
		}
	}
	c.watched <- n
}

func (c *leanConn) stopWatching() {
	if c.watcher.Stop() {
		return
	}
	c.answered.Store(true)
	_ = c.conn.SetReadDeadline(longAgo)
	n := <-c.watched
	c.unread = c.unread[:len(c.unread)+n]
}
