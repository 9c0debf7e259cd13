package attach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/wire/socket"
)

// Predecessor is a running server that has agreed to be taken over. It goes on
// serving until [Serve], and can go on again until [Served.Begin].
type Predecessor struct {
	admin.Process
	// Ports are copies of its listeners, by name.
	Ports map[string]*net.TCPListener

	link       *link
	policies   string
	socketName string
	control    *net.UnixListener
}

// FindPredecessor returns nil if no server is running.
func FindPredecessor(ctx context.Context, o Options) (*Predecessor, error) {
	if !socket.CanPass {
		return nil, engine.Errorf(engine.ErrInvalid, "--takeover needs Linux or macOS")
	}
	name, err := o.socketName()
	if err != nil {
		return nil, engine.Errorf(engine.ErrUnavailable, "cannot look for a server to take over: %v", err)
	}
	h, err := askHolder(ctx, http.MethodGet, name)
	if h == nil || !h.Serving {
		return nil, err
	}
	p := &Predecessor{Process: admin.Process{PID: h.PID}, Ports: map[string]*net.TCPListener{}, policies: h.Policies, socketName: name}
	if h.Takeover != takeoverVersion {
		return nil, p.cannot(errors.New("that version of sluice cannot be taken over by this one; stop it, and then start this one"))
	}
	conn, err := socket.Dial(ctx, socket.Beside(name))
	if err != nil {
		return nil, p.cannot(err)
	}
	p.link = &link{conn.(*net.UnixConn)}
	if err := p.receiveOffer(o.process()); err != nil {
		p.Abandon(err)
		return nil, p.cannot(err)
	}
	return p, nil
}

func (p *Predecessor) cannot(cause error) error {
	return engine.Errorf(engine.ErrUnavailable, "cannot take over from process %d: %v", p.PID, cause)
}

func (p *Predecessor) receiveOffer(self admin.Process) error {
	if _, err := io.WriteString(p.link, "GET "+takeoverPath+" HTTP/1.1\r\nHost: localhost\r\n\r\n"); err != nil {
		return err
	}
	if _, err := p.link.receive(stepAccepted); err != nil {
		return err
	}
	offer, err := p.ask(message{Step: stepHello, Process: self}, stepOffer)
	if err != nil {
		return err
	}
	p.Process = offer.Process
	p.control, err = receiveListener[*net.UnixListener](p.link)
	if err != nil {
		return err
	}
	for _, name := range offer.Ports {
		p.Ports[name], err = receiveListener[*net.TCPListener](p.link)
		if err != nil {
			return err
		}
	}
	return nil
}

func receiveListener[L net.Listener](l *link) (none L, err error) {
	received, err := socket.ReceiveListener(l.UnixConn)
	if err != nil {
		return none, err
	}
	listener, fits := received.(L)
	if !fits {
		return none, fmt.Errorf("it passed a %T in the place of a %T", received, none)
	}
	return listener, nil
}

func (p *Predecessor) ask(m message, answer step) (message, error) {
	_ = p.link.send(m) // if it has hung up, what it said last tells why
	return p.link.receive(answer)
}

// demand does without the answer of a predecessor that has died, since then this process is all that callers have left.
func (p *Predecessor) demand(question, answer step) error {
	_, err := p.ask(message{Step: question}, answer)
	if err != nil && !errors.Is(err, errHungUp) {
		return p.cannot(err)
	}
	return nil
}

// Abandon tells the predecessor why this process ends, which it must do now. That matters only before [Served.Begin].
func (p *Predecessor) Abandon(cause error) { p.link.fail(cause) }

// inheritDatabase makes callers wait only if the store is a file, and not for a mistake that can be seen beforehand.
func (o Options) inheritDatabase(ctx context.Context) (*node.Node, error) {
	p := o.Predecessor
	policies := o.Policies
	if o.PoliciesImplied && !IsShared(o.DB) {
		policies = p.policies
	}
	// Any other start would make do with the last good limits.
	_, err := policy.Load(policies)
	needsNone := IsShared(o.DB) && errors.Is(err, fs.ErrNotExist)
	if err != nil && !needsNone {
		return nil, err
	}
	if !IsShared(o.DB) {
		if err := p.demand(stepRelease, stepReleased); err != nil {
			return nil, err
		}
	}
	return o.embedOnceFree(ctx)
}

// embedOnceFree tries once even if ctx has ended, since calls may be waiting.
func (o Options) embedOnceFree(ctx context.Context) (n *node.Node, err error) {
	err = o.retryWhileLocked(ctx, func() (err error) {
		n, err = Embed(context.WithoutCancel(ctx), o)
		return err
	})
	return n, err
}

// Begin ends the predecessor's service, if there is one, and returns once its waiters
// are in line here. Call it when nothing more can fail, and then start the ports.
func (s *Served) Begin() error {
	p := s.options.Predecessor
	if p == nil {
		return nil
	}
	if err := p.demand(stepReady, stepYours); err != nil {
		return err
	}
	s.serveControl(socket.Inherit(p.socketName, p.control))
	done, _ := p.link.receive(stepDone) // if it has died, there is nothing to report
	last := takeover{done.Report, time.Now()}
	last.From, last.To, last.Draining = p.Process, s.options.process(), true
	s.lastTakeover.Store(&last)
	close(s.begun)
	s.options.Log.Info("took over", "from_pid", p.PID, "from_version", p.Version, "pause", last.Pause.String(), "waiters", last.Waiters)
	go s.noteEndOf(p, &last)
	return nil
}

func (s *Served) noteEndOf(p *Predecessor, last *takeover) {
	defer p.link.Close()
	_ = p.link.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, p.link) // however it ends, the process has gone
	drained := *last
	drained.Draining = false
	s.lastTakeover.CompareAndSwap(last, &drained)
}
