package front

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"

	"github.com/sluice/sluice/internal/wire"
)

// Estimates of the memory that a request takes.
const (
	requestBytes = 16 << 10
	// transferBytes adds a proxy's buffers and its connection to the upstream.
	transferBytes   = 128 << 10
	headerLineBytes = 128
	// bodyGrowth covers a buffer's spare room, or the values that a body encodes.
	bodyGrowth = 2
	// Smaller answers are part of requestBytes.
	largeAnswerBytes = 8 << 10
)

type connKey struct{}

func withConn(ctx context.Context, c net.Conn) context.Context {
	if wrapper, ok := c.(interface{ NetConn() net.Conn }); ok { // TLS, or rewound
		c = wrapper.NetConn()
	}
	return context.WithValue(ctx, connKey{}, c)
}

// counted adds each request to its connection's load, or refuses it.
func counted(next http.Handler, config Config) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{ResponseWriter: w, conn: r.Context().Value(connKey{}).(*conn), streams: config.Transfers}
		defer x.end()
		if err := x.begin(r, config); err != nil {
			refuse(w, err)
			return
		}
		if !config.Transfers && r.ContentLength != 0 {
			r = r.WithContext(r.Context()) // net/http needs to find its own Body in the original
			r.Body = Buffering(x, r.Body)
		}
		next.ServeHTTP(x, r)
	})
}

func refuse(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Connection", "close")
	w.WriteHeader(http.StatusServiceUnavailable)
	_, _ = w.Write(append(wire.AppendError(nil, err), '\n')) // a peer that has left cannot be told
}

// exchange is a request under way, and the writer of its answer.
type exchange struct {
	http.ResponseWriter
	conn *conn
	// streams is set if the answer passes through a buffer of a fixed size.
	streams bool
	// held is this request's part of the connection's, and answer is part of that.
	held, answer int
}

func (x *exchange) begin(r *http.Request, config Config) error {
	c := x.conn
	multiplexed := r.ProtoMajor > 1
	client := c.peer
	// A multiplexed connection carries many clients' requests, so it stays the proxy's.
	if len(config.Identity.Trusted) > 0 && !multiplexed {
		if forwarded, err := config.Identity.Client(r); err == nil {
			client = forwarded
		}
	}
	bytes := requestBytes + headBytes(r)
	if config.Transfers {
		bytes += transferBytes
	}
	return c.budget.grow(c, func() {
		c.requests.Add(1)
		c.multiplexed = multiplexed
		c.client = client
		c.headerBytes = 0
		c.resume()
		x.hold(bytes)
	})
}

func headBytes(r *http.Request) int {
	bytes := len(r.RequestURI) + len(r.URL.Path) + len(r.Host)
	for name, values := range r.Header {
		for _, value := range values {
			bytes += headerLineBytes + len(name) + len(value)
		}
	}
	return bytes + headerLineBytes*len(r.Trailer)
}

func (x *exchange) hold(bytes int) {
	x.held += bytes
	x.conn.held += bytes
}

func (x *exchange) end() {
	c := x.conn
	c.budget.update(c, func() {
		x.hold(-x.held)
		if c.requests.Add(-1) == 0 {
			c.client = c.peer
			c.awaitPeer()
		}
	})
}

// Unwrap is for [http.ResponseController].
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// Write counts the buffer behind a large answer, which a peer that does not
// read keeps in memory. It counts until the answer is flushed or ends.
func (x *exchange) Write(p []byte) (int, error) {
	if x.streams || len(p) < largeAnswerBytes {
		return x.ResponseWriter.Write(p)
	}
	c := x.conn
	err := c.budget.grow(c, func() {
		x.holdAnswer(max(x.answer, bodyGrowth*cap(p)))
		c.awaitPeer()
	})
	if err != nil {
		panic(http.ErrAbortHandler) // the peer must not take a part for the whole
	}
	defer c.budget.update(c, c.resume)
	return x.ResponseWriter.Write(p)
}

// FlushError is for [http.ResponseController].
func (x *exchange) FlushError() error {
	if x.answer > 0 {
		x.conn.budget.update(x.conn, func() { x.holdAnswer(0) })
	}
	return http.NewResponseController(x.ResponseWriter).Flush()
}

func (x *exchange) holdAnswer(bytes int) {
	x.hold(bytes - x.answer)
	x.answer = bytes
}

// Reserve counts memory that a handler is about to use against the budget, if
// there is one, until the request ends. Without room it returns [engine.ErrFull].
func Reserve(w http.ResponseWriter, bytes int) error {
	if x, ok := w.(*exchange); ok {
		return x.conn.budget.grow(x.conn, func() { x.hold(bytes) })
	}
	return nil
}

// Buffering is for a handler that keeps what it reads of a body. Those bytes
// count against the budget, if there is one, until the request ends. Without
// room for them, reading fails with [engine.ErrFull].
func Buffering(w http.ResponseWriter, body io.ReadCloser) io.ReadCloser {
	if x, ok := w.(*exchange); ok {
		return &bufferedBody{body, x}
	}
	return body
}

type bufferedBody struct {
	io.ReadCloser
	exchange *exchange
}

func (b *bufferedBody) Read(p []byte) (int, error) {
	c := b.exchange.conn
	c.budget.update(c, c.awaitPeer)
	n, err := b.ReadCloser.Read(p)
	full := c.budget.grow(c, func() {
		b.exchange.hold(bodyGrowth * n)
		c.resume()
	})
	return n, cmp.Or(full, err)
}
