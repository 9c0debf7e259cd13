package attach

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/internal/wire/relay"
)

// These calls need more than the HTTP API carries.
const (
	relayTake    relay.Call[relayedRequest, relayedDecision] = "take"
	relayPlan    relay.Call[relayedRequest, []engine.Step]   = "plan"
	relayJoint   relay.Call[engine.Joint, []relayedDecision] = "joint"
	relayMetrics                                             = relay.Prefix + "metrics"
)

type relayedRequest struct {
	Request      engine.Request  `json:"request"`
	Unclear      []string        `json:"unclear,omitempty"`
	WithRooms    bool            `json:"with_rooms,omitzero"`
	WaitedBefore engine.Duration `json:"waited_before_ms,omitzero"`
}

func packRequest(req engine.Request) relayedRequest {
	return relayedRequest{req, req.Unclear, req.WithRooms, req.WaitedBefore}
}

func (r relayedRequest) unpack(onWait relay.OnWait) engine.Request {
	req := r.Request
	req.Unclear, req.WithRooms, req.WaitedBefore, req.OnWait = r.Unclear, r.WithRooms, r.WaitedBefore, onWait
	return req
}

type relayedDecision struct {
	Decision engine.Decision `json:"decision"`
	Rooms    []relayedRoom   `json:"rooms,omitempty"`
}

type relayedRoom struct {
	Room         engine.Room     `json:"room"`
	Period       engine.Period   `json:"period,omitzero"`
	PeriodEndsIn engine.Duration `json:"period_ends_in_ms,omitzero"`
}

func packDecision(d engine.Decision) relayedDecision {
	packed := relayedDecision{Decision: d}
	for _, room := range d.Rooms {
		packed.Rooms = append(packed.Rooms, relayedRoom{room, room.Period, room.PeriodEndsIn})
	}
	return packed
}

func (r relayedDecision) unpack() engine.Decision {
	d := r.Decision
	for _, packed := range r.Rooms {
		room := packed.Room
		room.Period, room.PeriodEndsIn = packed.Period, packed.PeriodEndsIn
		d.Rooms = append(d.Rooms, room)
	}
	return d
}

func (s *Served) answerRelayedCalls() {
	relayTake.Answer(s.Relayed, func(ctx context.Context, in relayedRequest, onWait relay.OnWait) (relayedDecision, error) {
		d, err := s.Take(ctx, in.unpack(onWait))
		return packDecision(d), err
	})
	relayPlan.Answer(s.Relayed, func(ctx context.Context, in relayedRequest, _ relay.OnWait) ([]engine.Step, error) {
		return s.Plan(ctx, in.unpack(nil))
	})
	relayJoint.Answer(s.Relayed, func(ctx context.Context, j engine.Joint, _ relay.OnWait) (packed []relayedDecision, err error) {
		decisions, err := s.TakeJoint(ctx, j)
		for _, d := range decisions {
			packed = append(packed, packDecision(d))
		}
		return packed, err
	})
}

// Metrics serves own until this server is taken over, and from then on its successor's.
func (s *Served) Metrics(own http.Handler) http.Handler {
	either := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t, err := s.enter(r.Context())
		if err != nil {
			return // the scraper has left
		}
		t.leave() // since own makes calls
		next, isPassedOn := t.servedLimiter.(*successor)
		if !isPassedOn {
			own.ServeHTTP(w, r)
			return
		}
		proxy := httputil.ReverseProxy{Transport: next.peer.Transport(), Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.Path = "http", "localhost", relayMetrics
			p.Out.Header.Del("Authorization")
		}}
		proxy.ServeHTTP(w, r)
	})
	s.Relayed.Handle(relayMetrics, either)
	return either
}

// successor is the limiter of whichever server now answers on this one's control socket.
type successor struct {
	wire.Forwarder
	peer relay.Peer
	// stopped ends the waits.
	stopped context.Context
	stop    func()
}

func newSuccessor(peer relay.Peer) *successor {
	s := &successor{peer: peer}
	s.Forwarder = s.forward
	s.stopped, s.stop = context.WithCancel(context.Background())
	return s
}

// forward keeps no connection open, which would keep the successor alive once it is taken over in turn.
func (s *successor) forward(ctx context.Context, call *wire.Call) error {
	remote, err := client.New("unix:"+string(s.peer), client.Options{Token: relay.Token(ctx), Timeout: time.Minute})
	if err != nil {
		return err
	}
	defer remote.Close()
	relay.Retry(ctx, func() bool {
		err = call.Run(ctx, remote)
		return errors.Is(err, client.ErrNotSent)
	})
	return err
}

func (s *successor) Take(ctx context.Context, req engine.Request) (engine.Decision, error) {
	ctx, done := wire.EndWaitWith(ctx, s.stopped, &req)
	defer done()
	d, err := relayTake.Ask(ctx, s.peer, packRequest(req), req.OnWait)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return d.unpack(), err
}

func (s *successor) Plan(ctx context.Context, req engine.Request) ([]engine.Step, error) {
	return relayPlan.Ask(ctx, s.peer, packRequest(req), nil)
}

func (s *successor) TakeJoint(ctx context.Context, j engine.Joint) (decisions []engine.Decision, err error) {
	packed, err := relayJoint.Ask(ctx, s.peer, j, nil)
	for _, d := range packed {
		decisions = append(decisions, d.unpack())
	}
	return decisions, err
}

func (s *successor) Status(ctx context.Context) (admin.Status, error) {
	status, err := s.Forwarder.Status(ctx)
	status.Attached = "" // that is for the asker's own client to say
	return status, err
}

// Events has no more for a position in this process's record, which means nothing in another's.
func (s *successor) Events(ctx context.Context, q admin.EventQuery) (admin.EventPage, error) {
	if q.From != 0 && !q.AllNodes {
		return admin.EventPage{Events: []admin.Event{}, Next: q.From}, nil
	}
	return s.Forwarder.Events(ctx, q)
}

func (s *successor) StopWaiting() { s.stop() }

func (s *successor) Close() error {
	s.stop()
	return nil
}
