// Package front starts and stops the ways into a limiter. Each folder below it
// is one of them, and supplies only a handler or gRPC services.
package front

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/access"
)

// WriteTimeout is how long a peer has to read an answer.
const WriteTimeout = 30 * time.Second

// Bounds on a connection.
const (
	headerTimeout    = 5 * time.Second
	readTimeout      = 15 * time.Second
	idleTimeout      = 2 * time.Minute
	maxHeaderBytes   = 64 << 10
	http2FrameBytes  = 16 << 10
	http2WindowBytes = 128 << 10
)

// Config says how to treat a listener's connections.
type Config struct {
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Transfers is for a proxy, whose bodies pass through and can rightly take
	// hours. They have no time limit, and count only where it calls [Buffering].
	// It speaks only HTTP/1, so that a transfer can be closed on its own.
	Transfers bool
	// IsShort, if set, tells whether the answers to a path are short and come in one piece.
	// Without TLS, those are served at less cost.
	IsShort func(path string) bool
	// Budget is nil for the control socket, whose peers are the operator.
	Budget *Budget
	// Identity tells whose request a trusted proxy has passed on.
	Identity access.Resolver
	// OnStop, if set, must end the calls that wait for room, since Stop waits for all.
	OnStop func()
	// Log may be nil.
	Log *slog.Logger
}

// Server is a handler at work on a listener.
type Server struct {
	config   Config
	listener net.Listener
	// shutdown waits for the calls in flight until its context ends.
	shutdown func(context.Context)
	// retired ends with Retire. From then on each answer must end its connection.
	retired context.Context
	retire  func()
	// done is closed, and err set, once no more connections are taken.
	done chan struct{}
	// lean is nil if net/http serves all.
	lean *leanServer
	err  error
	// states has each open connection of net/http.
	states sync.Map
}

func newServer(ln net.Listener, config Config) *Server {
	s := &Server{config: config, listener: ln, done: make(chan struct{})}
	s.retired, s.retire = context.WithCancel(context.Background())
	return s
}

type stoppingKey struct{}

// Stopping returns a context that ends when the request's server retires or
// stops. Ordinary calls are left to finish, but an endless one must watch it.
func Stopping(request context.Context) context.Context {
	if ctx, ok := request.Value(stoppingKey{}).(context.Context); ok {
		return ctx
	}
	return context.Background()
}

// Start serves on ln until Stop.
func Start(ln net.Listener, handler http.Handler, config Config) *Server {
	logs := slog.DiscardHandler
	if config.Log != nil {
		logs = config.Log.Handler()
	}
	s := newServer(ln, config)
	handler = s.lastOnceRetired(handler)
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         config.TLS.Clone(),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		HTTP2:             &http.HTTP2Config{MaxReadFrameSize: http2FrameBytes, MaxReceiveBufferPerConnection: http2WindowBytes},
		ErrorLog:          slog.NewLogLogger(logs, slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context {
			return context.WithValue(context.Background(), stoppingKey{}, s.retired)
		},
	}
	s.shutdown = s.shutdownOf(server)
	if config.Transfers {
		server.Protocols = new(http.Protocols)
		server.Protocols.SetHTTP1(true)
	} else {
		server.ReadTimeout = readTimeout
		server.WriteTimeout = WriteTimeout
	}
	if config.Budget != nil {
		ln = listener{ln, config.Budget, config.TLS != nil}
		server.ConnContext = withConn
		server.Handler = counted(handler, config)
	}
	server.ConnState = s.track
	if config.IsShort != nil && config.TLS == nil {
		s.lean = newLeanServer(ln, server, config.IsShort)
		ln = s.lean
	}
	go func() {
		defer close(s.done)
		defer ln.Close()
		if config.TLS != nil {
			s.err = server.ServeTLS(ln, "", "")
		} else {
			s.err = server.Serve(ln)
		}
	}()
	return s
}

func (s *Server) lastOnceRetired(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.retired.Err() != nil {
			w.Header().Set("Connection", "close") // which over HTTP/2 becomes a GOAWAY
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) shutdownOf(server *http.Server) func(context.Context) {
	return func(ctx context.Context) {
		s.closeUnused()
		if s.config.OnStop != nil {
			go s.config.OnStop() // it may wait for the store
		}
		if s.lean != nil {
			s.lean.shutdown(ctx)
		}
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	}
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		s.states.Delete(conn)
	} else {
		s.states.Store(conn, state)
	}
}

// closeUnused spares a restart or a handover five seconds. That long net/http
// would wait for a first request, only to drop it unanswered.
func (s *Server) closeUnused() {
	for conn, state := range s.states.Range {
		if state == http.StateNew {
			conn.(net.Conn).Close()
		}
	}
}
