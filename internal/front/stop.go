package front

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/sluice/sluice/internal/nudge"
)

const (
	// stopTimeout is how long the calls in flight get to finish.
	stopTimeout = 20 * time.Second
	// lastCallGrace is how long a stop waits for an open connection to bring its
	// last call. Closing a busy one unannounced would cross with its next call.
	lastCallGrace = 500 * time.Millisecond
)

// Done is closed once the server takes no more connections, because it has
// retired or its listener failed.
func (s *Server) Done() <-chan struct{} { return s.done }

// Retire returns once the server takes no more connections. It closes none: each
// ends with its next answer, which tells the client so, or when it has been idle for too long.
func (s *Server) Retire() {
	s.retire()
	s.listener.Close()
	<-s.done
}

// Drain returns once a retired server has no connections left, or ctx ends.
func (s *Server) Drain(ctx context.Context) {
	for pause := time.Millisecond; s.hasConnections(); pause = min(2*pause, 100*time.Millisecond) {
		if !nudge.Sleep(ctx.Done(), pause) {
			return
		}
	}
}

func (s *Server) hasConnections() bool {
	if s.config.Budget != nil {
		load, _ := s.config.Budget.Used()
		return load.Connections > 0
	}
	for range s.states.Range {
		return true
	}
	return false
}

// Stop closes the listener and waits for the calls in flight, for up to
// stopTimeout. It returns the listener's error, if that failed.
func (s *Server) Stop() error {
	s.Retire()
	// The control socket's clients know whether a call was taken, and send it again if not.
	if s.config.Budget != nil {
		grace, cancel := context.WithTimeout(context.Background(), lastCallGrace)
		defer cancel()
		s.Drain(grace)
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	s.shutdown(ctx)
	if s.err != nil && !errors.Is(s.err, net.ErrClosed) && !errors.Is(s.err, grpc.ErrServerStopped) {
		return fmt.Errorf("the listener failed: %w", s.err)
	}
	return nil
}

// Run stops all the servers once ctx ends or one of them fails. Those for
// transfers go first, so that decisions are answered for as long as those take.
func Run(ctx context.Context, servers []*Server, log *slog.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, s := range servers {
		go func() {
			<-s.Done()
			if s.retired.Err() == nil {
				cancel()
			}
		}()
	}
	<-ctx.Done()
	log.Info("stopping once the calls in flight have finished")
	errs := make([]error, len(servers))
	for _, transfers := range []bool{true, false} {
		var stopping sync.WaitGroup
		for i, s := range servers {
			if s.config.Transfers == transfers {
				stopping.Go(func() { errs[i] = s.Stop() })
			}
		}
		stopping.Wait()
	}
	return errors.Join(errs...)
}
