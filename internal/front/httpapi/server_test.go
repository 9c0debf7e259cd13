package httpapi_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/wire"
)

// pipes is a listener without buffers or sockets, so that it can run on virtual time.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	select {
	case <-p.closed:
	default:
		close(p.closed)
	}
	return nil
}

// send connects and writes the start of a conversation.
func (p *pipes) send(text string) net.Conn {
	ours, theirs := net.Pipe()
	p.conns <- theirs
	must.Get(io.WriteString(ours, text))
	return ours
}

func onVirtualTime(t *testing.T, test func(*testing.T, *node.Node, *pipes, *front.Server)) {
	synctest.Test(t, func(t *testing.T) {
		n := must.Get(node.InMemory("policies.toml", []byte(policies), new(engine.ManualClock)))
		ln := &pipes{make(chan net.Conn), make(chan struct{})}
		s := front.Start(ln, httpapi.Handler(httpapi.Options{Service: n, Control: true}), front.Config{IsShort: httpapi.IsDecision})
		test(t, n, ln, s)
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
		time.Sleep(time.Second) // net/http lingers on a connection that it closes
	})
}

var takeHead = fmt.Sprintf("POST /v1/take HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", len(ann))

func TestSlowAndIdleConnectionsAreClosed(t *testing.T) {
	for _, c := range []struct {
		name, sent, answer string
		after              time.Duration
	}{
		{"slow headers", "POST /v1/take HTTP/1.1\r\n", "", 5 * time.Second},
		{"slow body", takeHead + "{", "came too slowly", 15 * time.Second},
		{"idle", takeHead + ann, `"allowed":true`, 2 * time.Minute},
		{"announced as too large", "POST /v1/take HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n", "larger than", 0},
	} {
		onVirtualTime(t, func(t *testing.T, _ *node.Node, ln *pipes, _ *front.Server) {
			start := time.Now()
			answer := string(must.Get(io.ReadAll(ln.send(c.sent))))
			if took := time.Since(start).Truncate(time.Second); took != c.after || !strings.Contains(answer, c.answer) {
				t.Errorf("%s: closed after %v with %q", c.name, took, answer)
			}
		})
	}
}

func TestStopFinishesTheCallsInFlight(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, _ *node.Node, ln *pipes, s *front.Server) {
		call := ln.send(takeHead)
		tail := ln.send("GET /v1/tail HTTP/1.1\r\nHost: localhost\r\n\r\n")
		go io.Copy(io.Discard, tail) //nolint:errcheck // only its end matters
		ln.send("")                  // as pools and load balancers open them
		synctest.Wait()
		start, stopped := time.Now(), make(chan error)
		go func() { stopped <- s.Stop() }()
		<-s.Done()
		must.Get(io.WriteString(call, ann))
		if answer := string(must.Get(io.ReadAll(call))); !strings.Contains(answer, `"allowed":true`) {
			t.Errorf("the call in flight got %q", answer)
		}
		if err := <-stopped; err != nil || time.Since(start) > time.Second {
			t.Errorf("Stop gave %v after %v, so it waited for the endless tail or the unused connection", err, time.Since(start))
		}
	})
}

func openTail(ln *pipes, query string) (next func() wire.TailLine, conn net.Conn) {
	conn = ln.send("GET /v1/tail" + query + " HTTP/1.1\r\nHost: localhost\r\n\r\n")
	lines := json.NewDecoder(must.Get(http.ReadResponse(bufio.NewReader(conn), nil)).Body) //nolint:bodyclose // the caller closes conn
	return func() wire.TailLine {
		line := new(wire.TailLine)
		return *must.Get(line, lines.Decode(line))
	}, conn
}

func request(agent string) engine.Request {
	return engine.Request{Policy: "usage", Attrs: engine.Attrs{{Name: "agent", Value: agent}}, Cost: 1}
}

func TestTailStreamsWhatMatches(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, n *node.Node, ln *pipes, _ *front.Server) {
		must.Get(n.Batch(t.Context(), slices.Repeat([]engine.Request{request("ann")}, 3))) // before the tail
		next, conn := openTail(ln, "?policy=usage&match=agent%3Dann&denied=true")
		defer conn.Close()
		nextLike, other := openTail(ln, "?like=agent%3Da*")
		defer other.Close()
		time.Sleep(time.Hour) // far past every timeout
		must.Get(n.Batch(t.Context(), []engine.Request{request("bob"), request("bob"), request("bob"), request("ann")}))
		if line := next(); line.Seq != 7 || line.Attrs.Get("agent") != "ann" || line.Decision.Allowed {
			t.Errorf("got %+v", line.Event)
		}
		if line := nextLike(); line.Seq != 7 {
			t.Errorf("by pattern, got %+v", line.Event)
		}
	})
}

func TestASlowReaderLosesLinesAndIsToldSo(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, n *node.Node, ln *pipes, _ *front.Server) {
		next, conn := openTail(ln, "?match=agent%3Dann")
		defer conn.Close()
		must.Get(n.Take(t.Context(), request("ann")))
		time.Sleep(time.Second) // the server is now stuck writing that line
		flood := make([]engine.Request, engine.MaxBatch)
		for i := range flood {
			flood[i] = request(fmt.Sprintf("%1000d", i))
		}
		for must.Get(n.Events(t.Context(), admin.EventQuery{From: 2, Count: 1})).Lost == 0 {
			must.Get(n.Batch(t.Context(), flood))
		}
		if first, second := next(), next(); first.Seq != 1 || second.Event != nil || second.Lost == 0 {
			t.Errorf("got %+v and %+v", first, second)
		}
	})
}
