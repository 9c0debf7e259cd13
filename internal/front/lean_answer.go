package front

import (
	"bytes"
	"cmp"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// leanAnswer is the [http.ResponseWriter] of a leanConn. It sends an answer in one write.
type leanAnswer struct {
	conn   net.Conn
	header http.Header
	status int
	body   []byte
	out    bytes.Buffer
	// begun is set once the head is sent, and err if a write failed.
	begun bool
	err   error
}

func (a *leanAnswer) Header() http.Header { return a.header }

func (a *leanAnswer) WriteHeader(status int) { a.status = cmp.Or(a.status, status) }

// Write sends at once if the handler has told the length, as it does for a long answer.
// So a peer that does not read holds up the handler, where the budget sees it.
func (a *leanAnswer) Write(p []byte) (int, error) {
	if a.header["Content-Length"] == nil {
		a.body = append(a.body, p...)
		return len(p), nil
	}
	if !a.begun {
		a.writeHead()
	}
	if len(p) < leanRequestBytes {
		a.out.Write(p)
		a.send(nil)
	} else {
		a.send(p)
	}
	return len(p), a.err
}

// SetWriteDeadline is for [http.ResponseController]. Here the time to read starts with each write.
func (a *leanAnswer) SetWriteDeadline(time.Time) error { return nil }

func (a *leanAnswer) writeHead() {
	a.begun = true
	status := cmp.Or(a.status, http.StatusOK)
	line := append(a.out.AvailableBuffer(), "HTTP/1.1 "...)
	line = strconv.AppendInt(line, int64(status), 10)
	line = append(append(line, ' '), http.StatusText(status)...)
	line = append(append(line, "\r\nDate: "...), dateNow()...)
	if a.header["Content-Length"] == nil {
		line = strconv.AppendInt(append(line, "\r\nContent-Length: "...), int64(len(a.body)), 10)
	}
	a.out.Write(append(line, "\r\n"...))
	_ = a.header.Write(&a.out) // a buffer takes all
	a.out.WriteString("\r\n")
}

// send writes what is buffered, and then more.
func (a *leanAnswer) send(more []byte) {
	_ = a.conn.SetWriteDeadline(time.Now().Add(WriteTimeout)) // Write meets the same error
	for _, p := range [...][]byte{a.out.Bytes(), more} {
		if len(p) > 0 && a.err == nil {
			_, a.err = a.conn.Write(p)
		}
	}
	a.out.Reset()
}

// finish sends the rest, and reports whether the connection can carry another request.
func (a *leanAnswer) finish() bool {
	if !a.begun {
		a.writeHead()
		a.out.Write(a.body)
		a.send(nil)
	}
	goesOn := a.err == nil && a.header.Get("Connection") != "close"
	clear(a.header)
	a.status = 0
	a.begun = false
	a.body = a.body[:0]
	return goesOn
}

// httpDate is a second, as the Date header gives it.
type httpDate struct {
	unix int64
	text string
}

var lastDate atomic.Pointer[httpDate]

func dateNow() string {
	now := time.Now()
	date := lastDate.Load()
	if date == nil || date.unix != now.Unix() {
		date = &httpDate{now.Unix(), now.UTC().Format(http.TimeFormat)}
		lastDate.Store(date)
	}
	return date.text
}
