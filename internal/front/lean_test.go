package front_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/test/must"
)

// echo answers with all that it knows of the request.
func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	text := fmt.Sprintln(r.Method, r.RequestURI, r.Host, r.Header, r.ContentLength, r.RemoteAddr, string(body), err != nil)
	w.Header().Set("Content-Type", "text/plain")
	switch r.URL.Path {
	case "/slow":
		time.Sleep(3 * time.Minute)
		text += fmt.Sprint(r.Context().Err())
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	case "/large":
		text = strings.Repeat(text, 300)
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	case "/last":
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusTooManyRequests)
	case "/panic":
		panic("on purpose")
	}
	_, _ = io.WriteString(w, text)
}

func withServer(t *testing.T, handler http.HandlerFunc, isShort func(string) bool, test func(*site, *front.Server)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{T: t, budget: front.NewBudget(tenConnections, nil), accepted: make(chan net.Conn)}
		server := front.Start(s, handler, front.Config{Budget: s.budget, IsShort: isShort})
		test(s, server)
		must.Do(t, server.Stop())
		time.Sleep(time.Hour)
		if load, _ := s.budget.Used(); load != (front.Load{}) {
			t.Errorf("%+v is still counted", load)
		}
	})
}

func isShort(path string) bool { return path != "/other" }

// answersTo sends the pieces one after another, and describes all answers until the server hangs up.
func answersTo(t *testing.T, pieces []string, isShort func(string) bool) (answers string) {
	withServer(t, echo, isShort, func(s *site, _ *front.Server) {
		conn, theirs := net.Pipe()
		s.accepted <- pipeFrom{theirs, "192.0.2.1"}
		go func() {
			for _, piece := range pieces {
				time.Sleep(30 * time.Millisecond)
				_, _ = io.WriteString(conn, piece)
			}
		}()
		for reader := bufio.NewReader(conn); ; {
			response, err := http.ReadResponse(reader, nil)
			if err != nil {
				return
			}
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			answers += fmt.Sprintln(response.Status, response.Header.Get("Content-Type"), response.Header.Get("Date") != "", string(body))
		}
	})
	return answers
}

var oddRequests = []string{
	quick, quick, post(5, 5), post(0, 0), post(8100, 8100), post(9000, 9000),
	"GET /slow HTTP/1.1\r\nHost: x\r\n\r\n",
	"GET /large?a=%zz HTTP/1.1\r\nHost: x\r\nA: 1\r\na: 2\r\n\tfolded\r\n\r\n",
	"GET /last HTTP/1.1\r\nHost: x\r\n\r\n",
	"GET /panic HTTP/1.1\r\nHost: x\r\n\r\n",
	"GET /other HTTP/1.1\r\nHost: x\r\n\r\n",
	"GET /quick HTTP/1.0\r\n\r\n",
	"GET /quick HTTP/1.1\r\n\r\n",
	"GET /quick HTTP/1.1\nHost: x\n\n",
	"GET /quick HTTP/1.1\r\nHost: x\r\nHost: y\r\n\r\n",
	"GET /quick HTTP/1.1\r\nHost: a b\r\n\r\n",
	"GET /quick HTTP/1.1\r\nHost: x\r\nA b: 1\r\n\r\n",
	"GET /quick HTTP/1.1\r\nHost: x\r\nA: \x01\r\n\r\n",
	"GET /quick HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n",
	"GET /quick HTTP/1.1\r\nHost: x\r\nCookie: " + strings.Repeat("c", 9000) + "\r\n\r\n",
	"GET http://y/quick HTTP/1.1\r\n\r\n",
	"OPTIONS * HTTP/1.1\r\nHost: x\r\n\r\n",
	"POST /quick HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
	"POST /quick HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\nExpect: 100-continue\r\n\r\na",
	"POST /quick HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\nContent-Length: 3\r\n\r\n1\r\na\r\n0\r\n\r\n",
	post(2, 2) + "\r\n",
	"nonsense\r\n\r\n",
}

func TestShortAnswersAreThoseOfNetHTTP(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text string
		for range 4 {
			text += oddRequests[random.IntN(1+random.IntN(len(oddRequests)))]
		}
		text += oddRequests[int(seed)%len(oddRequests)]
		var pieces []string
		for len(text) > 0 {
			size := 1 + random.IntN(min(len(text), 6000))
			pieces = append(pieces, text[:size])
			text = text[size:]
		}
		if got, want := answersTo(t, pieces, isShort), answersTo(t, pieces, nil); got != want {
			t.Fatalf("seed %d: %.300q was answered\n%.2000s\nand by net/http\n%.2000s", seed, pieces, got, want)
		}
	}
}

func TestOnlySimpleRequestsPassNetHTTPBy(t *testing.T) {
	var byNetHTTP []bool
	note := func(_ http.ResponseWriter, r *http.Request) {
		byNetHTTP = append(byNetHTTP, r.Context().Value(http.ServerContextKey) != nil)
	}
	withServer(t, note, isShort, func(s *site, _ *front.Server) {
		_, _ = io.ReadAll(s.send(1, "192.0.2.1", quick+post(5, 5)+"GET /other HTTP/1.1\r\nHost: x\r\n\r\n"+quick)[0])
	})
	if got := fmt.Sprint(byNetHTTP); got != "[false false true true]" {
		t.Errorf("served by net/http: %s", got)
	}
}

func TestAPeerThatHangsUpEndsItsShortRequest(t *testing.T) {
	for _, after := range []time.Duration{0, time.Second, time.Hour} {
		withServer(t, serve, isShort, func(s *site, _ *front.Server) {
			conn := s.send(1, "192.0.2.1", long)[0]
			time.Sleep(after)
			if load, _ := s.budget.Used(); load.Connections != 1 {
				t.Errorf("after %v, the request has ended by itself", after)
			}
			conn.Close()
			time.Sleep(time.Second)
			if load, _ := s.budget.Used(); load.Connections != 0 {
				t.Errorf("the request of a peer that hung up after %v goes on", after)
			}
		})
	}
}

func TestStopAnswersAShortRequestInFlightAndClosesIdleConnections(t *testing.T) {
	slow := func(http.ResponseWriter, *http.Request) { time.Sleep(3 * time.Second) }
	withServer(t, slow, isShort, func(s *site, server *front.Server) {
		idle := s.send(1, "192.0.2.1", quick)[0]
		must.Get(idle.Read(make([]byte, 1000)))
		busy := s.send(1, "192.0.2.1", quick)[0]
		answer := make(chan []byte, 1)
		go func() { answer <- must.Get(io.ReadAll(busy)) }()
		began := time.Now()
		must.Do(t, server.Stop())
		if took := time.Since(began).Round(time.Second); took != 3*time.Second {
			t.Errorf("the stop took %v", took)
		}
		if got := string(<-answer) + string(must.Get(io.ReadAll(idle))); !strings.HasPrefix(got, "HTTP/1.1 200 OK") {
			t.Errorf("got %q", got)
		}
	})
}
