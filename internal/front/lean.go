package front

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// leanServer answers the simplest requests itself, at about half of net/http's
// cost: it starts no goroutine and makes no extra system call for each. It has
// net/http's parser and the same handler. It never refuses anything: at the
// first request that is not simple, the connection goes to net/http for good.
type leanServer struct {
	net.Listener
	full *http.Server
	// takes tells whether the answers to a path are short and come in one piece.
	takes func(path string) bool

	// stopping ends the connections that are idle, and forced all.
	stopping, forced context.Context
	stop, force      func()
	conns            sync.WaitGroup
}

func newLeanServer(ln net.Listener, full *http.Server, takes func(path string) bool) *leanServer {
	l := &leanServer{Listener: ln, full: full, takes: takes}
	l.stopping, l.stop = context.WithCancel(context.Background())
	l.forced, l.force = context.WithCancel(context.Background())
	return l
}

// Accept keeps the connections, and returns only the errors, which net/http knows how to retry.
func (l *leanServer) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		l.conns.Go(func() { l.serve(conn) })
	}
}

func (l *leanServer) serve(conn net.Conn) {
	unread := newLeanConn(l, conn).serve()
	if len(unread) == 0 {
		conn.Close()
		return
	}
	handed := &oneConn{Listener: l.Listener, conn: &rewound{Conn: conn, unread: unread}}
	_ = l.full.Serve(handed) // it returns at once, and leaves a goroutine with the connection
	if handed.conn != nil {
		conn.Close()
	}
}

// shutdown waits for the calls in flight until ctx ends. The listener must be closed.
func (l *leanServer) shutdown(ctx context.Context) {
	l.stop()
	ended := make(chan struct{})
	go func() {
		l.conns.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-ctx.Done():
		l.force()
	}
}

// oneConn is a listener with a single connection to give.
type oneConn struct {
	net.Listener
	conn net.Conn
}

func (o *oneConn) Accept() (net.Conn, error) {
	conn := o.conn
	o.conn = nil
	if conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (o *oneConn) Close() error { return nil }

// rewound is a connection that begins again with what was read of it.
type rewound struct {
	net.Conn
	unread []byte
}

func (r *rewound) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		r.unread = nil
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// CloseWrite lets net/http deliver a refusal to a peer that is still sending.
func (r *rewound) CloseWrite() error { return closeWrite(r.Conn) }

func (r *rewound) NetConn() net.Conn { return r.Conn }
