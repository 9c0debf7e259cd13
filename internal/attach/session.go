package attach

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/wire"
)

// maxMoves bounds how many holders one call follows.
const maxMoves = 16

var errClosed = engine.Errorf(engine.ErrUnavailable, "the limiter is closed")

// session sends each call to whichever process holds a database file at the
// time, this one included.
type session struct {
	wire.Forwarder
	// turn is held while the backend is found or given up, and guards the
	// fields below it. It is a channel so that waiting for it can be cancelled.
	turn       chan struct{}
	options    Options
	connected  bool
	lastHolder string
	// lastSawCalls is set if the last backend had a record of calls, which a scratch copy lacks.
	lastSawCalls bool
	closed       bool
	leaveBefore  time.Time
	closeErr     error

	mu      sync.RWMutex
	current *backend
}

func newSession(ctx context.Context, o Options) (*session, error) {
	s := &session{options: o, turn: make(chan struct{}, 1)}
	s.Forwarder = s.forward
	s.register()
	b, err := s.enter(ctx)
	if err != nil {
		s.unregister()
		return nil, err
	}
	b.calls.Done()
	return s, nil
}

// forward makes a call. It follows the database to its next holder only if the last
// one surely did not take the call, so that none is lost or made twice.
func (s *session) forward(ctx context.Context, call *wire.Call) error {
	for moves := 1; ; moves++ {
		b, err := s.enter(ctx)
		if err != nil {
			return admin.NotApplied(err)
		}
		err = call.Run(ctx, b.Session)
		b.calls.Done()
		if !errors.Is(err, client.ErrNotSent) || ctx.Err() != nil || moves == maxMoves {
			return err
		}
		s.drop(b, 0)
	}
}

// enter returns the backend with one more call counted on it.
func (s *session) enter(ctx context.Context) (*backend, error) {
	if b := s.enterCurrent(); b != nil {
		if !b.isOutdated() {
			return b, nil
		}
		b.calls.Done()
		s.drop(b, 0)
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.closed {
		return nil, errClosed
	}
	if b := s.enterCurrent(); b != nil {
		return b, nil
	}
	var b *backend
	err := s.options.retryWhileLocked(ctx, func() (err error) {
		b, err = s.connect(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	sameHolder := b.holderID != "" && b.holderID == s.lastHolder
	if s.lastSawCalls && !sameHolder && s.options.OnMove != nil {
		s.options.OnMove()
	}
	b.calls.Add(1)
	s.swap(b)
	return b, nil
}

// swap needs the turn. It makes next the backend, and returns the one that was.
func (s *session) swap(next *backend) (last *backend) {
	if next != nil {
		s.connected = true
		s.lastHolder = next.holderID
		s.lastSawCalls = next.copiedFrom == nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last = s.current
	s.current = next
	return last
}

func (s *session) enterCurrent() *backend {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.current != nil {
		s.current.calls.Add(1)
	}
	return s.current
}

// drop gives a backend up, unless that has been done, and then leaves the file
// alone for a while.
func (s *session) drop(b *backend, leaveFor time.Duration) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.current == b {
		s.closeCurrent()
		s.leaveBefore = time.Now().Add(leaveFor)
	}
}

// closeCurrent needs the turn.
func (s *session) closeCurrent() {
	if b := s.swap(nil); b != nil {
		s.closeErr = errors.Join(s.closeErr, b.close())
	}
}

// Close lets go of the database, and reports any trouble in doing so, now or
// at an earlier handover.
func (s *session) Close() error {
	defer s.unregister() // after the turn is given back, which ReleaseDuring may be waiting for
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.closed = true
	s.closeCurrent()
	return s.closeErr
}
