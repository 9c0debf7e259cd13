package cli

import (
	"context"
	"errors"
	"net"
	"runtime/debug"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/wire/relay"
)

// listen gives each port the listener that the predecessor or systemd has for its address, or else a new one.
func (s *server) listen(predecessor *attach.Predecessor) error {
	if predecessor != nil {
		for name, listener := range predecessor.Ports {
			if !s.assign(name, listener) {
				return invalid("process %d has its %s port on %s, whose callers would be dropped: give --%s that address, or stop that process",
					predecessor.PID, name, listener.Addr(), portFlags[name])
			}
		}
	}
	remedy := ""
	for name, listener := range s.config.activated {
		if !s.assign(name, listener) {
			s.log.Warn("nobody answers on a socket from systemd, since a flag or variable names another address", "socket", listener.Addr().String(), "flag", "--"+portFlags[name])
			remedy = ", or set it in systemd's socket unit, which holds " + listener.Addr().String()
			listener.Close()
		}
	}
	for _, p := range s.ports {
		if p.listener != nil {
			continue
		}
		listener, err := net.ListenTCP("tcp", p.addr)
		if err != nil {
			return engine.Errorf(engine.ErrUnavailable, "%v: choose another address with --%s%s", err, portFlags[p.name], remedy)
		}
		p.listener = listener
	}
	return nil
}

// assign reports whether the named port takes the listener, which it does if that has the address it asks for.
func (s *server) assign(name string, listener *net.TCPListener) bool {
	has := listener.Addr().(*net.TCPAddr)
	for _, p := range s.ports {
		isAnyHost := p.addr.IP == nil || p.addr.IP.IsUnspecified()
		hostFits := has.IP.Equal(p.addr.IP) || isAnyHost && has.IP.IsUnspecified()
		if p.name == name && p.listener == nil && hostFits && (p.addr.Port == 0 || p.addr.Port == has.Port) {
			p.listener = listener
			return true
		}
	}
	return false
}

// serveUntilReplaced returns once ctx ends, a port fails, or a successor has taken over and the last connection has ended.
func (s *server) serveUntilReplaced(ctx context.Context, servers []*front.Server) error {
	ctx, cancel := context.WithCancel(ctx)
	// A takeover that has begun is seen through before the ports stop.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	awaited := make(chan error, 1)
	go func() {
		defer stop()
		defer tellSystemd(s.log, unitStopping)
		replaced, err := s.limiter.AwaitSuccessor(ctx, s.passable(servers))
		if replaced {
			s.drain(ctx, servers)
		}
		awaited <- err
	}()
	err := front.Run(running, servers, s.log)
	cancel()
	return errors.Join(err, <-awaited)
}

func (s *server) passable(servers []*front.Server) attach.Ports {
	ports := attach.Ports{Listeners: map[string]*net.TCPListener{}}
	for _, p := range s.ports {
		ports.Listeners[p.name] = p.listener
	}
	ports.Retire = func(successor relay.Peer) {
		for _, server := range servers {
			server.Retire()
		}
		if s.gitProxy != nil {
			s.gitProxy.MoveCredits(successor)
		}
		if s.notifier != nil {
			s.notifier.HandOver(successor)
		}
	}
	return ports
}

// drain may take hours, during which the successor alone holds the keys and pushes the metrics.
func (s *server) drain(ctx context.Context, servers []*front.Server) {
	s.closeMeters()
	debug.FreeOSMemory()
	for _, server := range servers {
		server.Drain(ctx)
	}
	s.limiter.Drain(ctx)
}
