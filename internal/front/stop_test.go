package front_test

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"testing"

	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/test/must"
)

func startAt(t *testing.T, transfers bool, handle http.HandlerFunc) (*front.Server, string) {
	ln := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	budget := front.NewBudget(front.Load{Connections: 10, Bytes: 32 << 20}, nil)
	s := front.Start(ln, handle, front.Config{Transfers: transfers, Budget: budget})
	t.Cleanup(func() { must.Do(t, s.Stop()) })
	return s, ln.Addr().String()
}

func answerAtOnce(http.ResponseWriter, *http.Request) {}

// isLastOn makes a call, and reports whether its answer ends the connection.
func isLastOn(t *testing.T, conn net.Conn) bool {
	fmt.Fprint(conn, "POST /v1/take HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n")
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must.Do(t, err)
	defer answer.Body.Close()
	return answer.Close
}

func TestARetiredServerAnswersEachConnectionOnceMore(t *testing.T) {
	s, address := startAt(t, false, answerAtOnce)
	conn := must.Get(net.Dial("tcp", address))
	defer conn.Close()
	if isLastOn(t, conn) {
		t.Fatal("the connection is not kept alive")
	}
	s.Retire()
	if !isLastOn(t, conn) {
		t.Error("the client is not told to connect anew")
	}
	s.Drain(t.Context())
}

func TestDecisionsAreAnsweredWhileTransfersEnd(t *testing.T) {
	begun, finish := make(chan struct{}), make(chan struct{})
	git, gitAddress := startAt(t, true, func(http.ResponseWriter, *http.Request) {
		close(begun)
		<-finish
	})
	api, apiAddress := startAt(t, false, answerAtOnce)
	transfer := must.Get(net.Dial("tcp", gitAddress))
	defer transfer.Close()
	fmt.Fprint(transfer, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	<-begun

	ctx, stop := context.WithCancel(t.Context())
	stop()
	stopped := make(chan error)
	go func() { stopped <- front.Run(ctx, []*front.Server{api, git}, slog.New(slog.DiscardHandler)) }()
	<-git.Done()
	conn := must.Get(net.Dial("tcp", apiAddress))
	if isLastOn(t, conn) {
		t.Error("the API is stopping already")
	}
	conn.Close()
	close(finish)
	must.Do(t, <-stopped)
}
