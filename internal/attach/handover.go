package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/internal/wire/relay"
	"github.com/sluice/sluice/internal/wire/socket"
)

// busyPatience lets a server that has only just started come to await a successor.
const busyPatience = 3 * time.Second

// Ports are what a server has to pass on besides its limiter.
type Ports struct {
	Listeners map[string]*net.TCPListener
	// Retire stops taking connections, and relays what else the successor needs. The limiter's calls wait meanwhile.
	Retire func(successor relay.Peer)
}

func (s *Served) receiveSuccessor(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	l := &link{conn.(*net.UnixConn)}
	select {
	case s.successors <- l:
	case <-time.After(busyPatience):
		l.fail(errors.New("it is starting or stopping, or another process is taking over"))
	}
}

// AwaitSuccessor reports true once another server has taken over, and false once ctx
// ends. An error means that one failed to, and the database could not be opened again.
func (s *Served) AwaitSuccessor(ctx context.Context, ports Ports) (bool, error) {
	for {
		select {
		case <-ctx.Done():
			return false, nil
		case l := <-s.successors:
			h := handover{Served: s, link: l, ports: ports, report: admin.Takeover{From: s.options.process()}}
			err := h.negotiate()
			if err == nil {
				h.complete()
				return true, nil
			}
			l.fail(err)
			if err := h.takeBack(ctx, err); err != nil {
				return false, err
			}
		}
	}
}

// handover is the old server's side of a takeover.
type handover struct {
	*Served
	link   *link
	ports  Ports
	report admin.Takeover
	// pausedAt is zero until the calls wait.
	pausedAt time.Time
}

// negotiate goes as far as it is possible to go back from.
func (h *handover) negotiate() error {
	if err := h.offer(); err != nil {
		return err
	}
	m, err := h.link.receive(stepRelease, stepReady)
	if err != nil {
		return err
	}
	h.pausedAt = time.Now()
	h.pause()
	if m.Step == stepRelease {
		if err := h.release(); err != nil {
			return err
		}
	}
	return h.link.send(message{Step: stepYours})
}

func (h *handover) offer() error {
	if err := h.link.send(message{Step: stepAccepted}); err != nil {
		return err
	}
	hello, err := h.link.receive(stepHello)
	if err != nil {
		return err
	}
	h.report.To = hello.Process
	if why := h.options.NoTakeover; why != "" {
		return errors.New(why)
	}
	if problem := h.Condition(node.NoChanges).StoreError; problem != "" && !IsShared(h.options.DB) {
		return fmt.Errorf("the store is failing, so its file may lack changes: %s", problem)
	}
	names := slices.Sorted(maps.Keys(h.ports.Listeners))
	err = h.link.send(message{Step: stepOffer, Process: h.report.From, Ports: names})
	err = cmp.Or(err, socket.SendListener(h.link.UnixConn, h.socket.Socket()))
	for _, name := range names {
		err = cmp.Or(err, socket.SendListener(h.link.UnixConn, h.ports.Listeners[name]))
	}
	return err
}

func (h *handover) release() error {
	if err := h.current.Load().close(); err != nil {
		return err
	}
	if err := h.link.send(message{Step: stepReleased}); err != nil {
		return err
	}
	_, err := h.link.receive(stepReady)
	return err
}

func (h *handover) complete() {
	last := h.current.Load()
	// What this process relays must not come back to it.
	h.socket.Leave()
	h.control.Retire()
	peer := relay.Peer(h.socket.Path())
	h.ports.Retire(peer)
	h.endPause(newTarget(newSuccessor(peer)))
	_ = h.link.send(message{Step: stepDone, Report: h.report}) // if it has died since, that is a crash like any other
	h.successor = h.link
	h.lastTakeover.Store(nil)
	log := h.options.Log
	if err := last.close(); err != nil {
		log.Warn("the shared store was not closed cleanly", "error", err)
	}
	log.Info("taken over, and finishing the open connections", "by_pid", h.report.To.PID, "pause", h.report.Pause.String(), "waiters", h.report.Waiters)
}

func (h *handover) endPause(next *target) {
	h.report.Waiters = int64(h.resume(next))
	h.report.Pause = engine.Duration(time.Since(h.pausedAt).Round(time.Millisecond))
}

// takeBack opens the database again, if the calls are waiting for it.
func (h *handover) takeBack(ctx context.Context, cause error) error {
	o := h.options
	o.Log.Error("a takeover failed, so this process goes on", "by_pid", h.report.To.PID, "cause", cause)
	if !h.pausedAt.IsZero() {
		_ = h.current.Load().close() // if that fails, it is the cause
		o.Policies, o.PoliciesImplied = h.self.Policies, false
		o.patience = math.MaxInt64 / 2 // a process that hangs with the file may yet be ended
		n, err := o.embedOnceFree(ctx)
		if err != nil {
			h.resume(newTarget(closedLimiter{func(context.Context, *wire.Call) error { return errClosed }}))
			return fmt.Errorf("cannot open the database again after a failed takeover: %w", err)
		}
		h.endPause(localTarget(n))
	}
	h.report.Error = cause.Error()
	h.lastTakeover.Store(&takeover{h.report, time.Now()})
	return nil
}

// closedLimiter answers the last calls of a server that has lost its database.
type closedLimiter struct{ wire.Forwarder }

func (closedLimiter) TakeJoint(context.Context, engine.Joint) ([]engine.Decision, error) {
	return nil, errClosed
}

func (closedLimiter) StopWaiting() {}

func (closedLimiter) Close() error { return nil }
