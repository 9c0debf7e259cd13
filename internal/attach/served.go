package attach

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/wire/relay"
	"github.com/sluice/sluice/internal/wire/socket"
)

// Served is the server's limiter. Its calls go to its own node, wait while that
// changes hands, and then go to the server that took over.
type Served struct {
	gate
	// Relayed answers what an earlier server passes on. Add to it before [Served.Begin].
	Relayed *http.ServeMux

	options Options
	self    holder
	// socket and control are nil on a shared store, if there is no place for the socket.
	socket  *socket.Listener
	control *front.Server
	// begun is closed once the waiters of an earlier server are in line, so that others may come.
	begun chan struct{}
	// successors brings the servers that ask to take over to [Served.AwaitSuccessor].
	successors chan *link
	// successor stays open until Close, which is how the other knows that this one has gone.
	successor *link

	lastTakeover atomic.Pointer[takeover]
}

type takeover struct {
	admin.Takeover
	at time.Time
}

// Serve is for the server. It takes the database, from a program that [Hold]s it
// or from o.Predecessor if need be, and offers the control socket until Close.
func Serve(ctx context.Context, o Options) (*Served, error) {
	o.Watch = true
	o.Adopt = true
	o.Seed = true
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	open := o.takeDatabase
	if o.Predecessor != nil {
		open = o.inheritDatabase
	}
	n, err := open(ctx)
	if err != nil {
		return nil, err
	}
	s := &Served{Relayed: http.NewServeMux(), options: o, self: describeSelf(n), begun: make(chan struct{}), successors: make(chan *link)}
	s.self.Serving = true
	s.self.Takeover = takeoverVersion
	s.open(localTarget(n))
	s.answerRelayedCalls()
	if o.Predecessor != nil {
		return s, nil
	}
	close(s.begun)
	if err := s.listen(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return s, nil
}

func (o Options) takeDatabase(ctx context.Context) (n *node.Node, err error) {
	err = o.retryWhileLocked(ctx, func() (err error) {
		n, err = Embed(ctx, o)
		if errors.Is(err, db.ErrLocked) {
			return cmp.Or(askUnlessServing(ctx, http.MethodDelete, o.DB), err)
		}
		return err
	})
	return n, err
}

// socketName returns what the server's control socket lies beside.
func (o Options) socketName() (string, error) {
	switch {
	case !IsShared(o.DB):
		return o.DB, nil
	case o.Port == nil:
		return "", errors.ErrUnsupported
	}
	return socket.ForPort(o.Port)
}

func (s *Served) listen() error {
	o := s.options
	if !IsShared(o.DB) {
		ln, err := socket.Listen(o.DB)
		if err != nil {
			return o.cannotOffer(err)
		}
		s.serveControl(ln)
		return nil
	}
	// A node of a shared store needs the socket only to be taken over.
	name, err := o.socketName()
	if err == nil {
		s.socket, err = socket.ListenUnlocked(name)
	}
	if err == nil {
		s.serveControl(s.socket)
	} else if !errors.Is(err, errors.ErrUnsupported) {
		o.Log.Info("this node cannot be replaced with --takeover", "cause", err)
	}
	return nil
}

func (s *Served) serveControl(ln *socket.Listener) {
	service := httpapi.Handler(httpapi.Options{Service: s, Control: true})
	handle := func(w http.ResponseWriter, r *http.Request) {
		s.self.abortIfNotMeant(r)
		r = relay.InScope(r)
		switch path := r.URL.Path; {
		case path == holderPath:
			s.self.writeTo(w)
		case path == takeoverPath:
			s.receiveSuccessor(w)
		case strings.HasPrefix(path, relay.Prefix):
			s.Relayed.ServeHTTP(w, r)
		default:
			<-s.begun
			service.ServeHTTP(w, r)
		}
	}
	s.socket = ln
	s.control = front.Start(ln, http.HandlerFunc(handle), front.Config{OnStop: s.StopWaiting, Log: s.options.Log})
}

func (o Options) process() admin.Process { return admin.Process{PID: os.Getpid(), Version: o.Version} }

// Status adds the last takeover to the node's.
func (s *Served) Status(ctx context.Context) (admin.Status, error) {
	status, err := s.gate.Status(ctx)
	if last := s.lastTakeover.Load(); last != nil {
		status.Takeover = new(last.Takeover)
		status.Takeover.Ago = engine.Duration(time.Since(last.at))
	}
	return status, err
}

// Drain returns once the control socket of a server that was taken over has no connections left, or ctx ends.
func (s *Served) Drain(ctx context.Context) { s.control.Drain(ctx) }

// Close lets the calls on the control socket finish, and then lets go of the database.
func (s *Served) Close() (err error) {
	if s.control != nil {
		err = s.control.Stop()
	}
	if s.successor != nil {
		defer s.successor.Close()
	}
	return errors.Join(err, s.current.Load().close())
}
