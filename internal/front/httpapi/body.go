package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/wire"
)

const (
	// The owner may send whatever an embedded command could, such as a
	// policies file with a million overrides.
	maxControlBytes = 256 << 20
	// net/http sends a longer answer in chunks unless it is told the length.
	chunkedAbove = 2048
)

var jsonType = []string{"application/json"}

// read puts the request's body in buf, or answers with the reason why it cannot.
func (h *handler) read(w http.ResponseWriter, r *http.Request, buf *bytes.Buffer) bool {
	bound := int64(wire.MaxRequestBytes)
	if h.Control {
		bound = maxControlBytes
	}
	var err error
	switch {
	case r.ContentLength < 0:
		_, err = buf.ReadFrom(io.LimitReader(r.Body, bound+1))
	case r.ContentLength <= bound:
		_, err = buf.ReadFrom(r.Body)
	}
	var status int
	switch {
	case max(r.ContentLength, int64(buf.Len())) > bound:
		status, err = http.StatusRequestEntityTooLarge, engine.Errorf(engine.ErrInvalid, "the request is larger than %s", humanize.IBytes(uint64(bound)))
	case err == nil:
		return true
	case errors.Is(err, engine.ErrFull):
		status = http.StatusServiceUnavailable
	case errors.Is(err, os.ErrDeadlineExceeded):
		status, err = http.StatusRequestTimeout, engine.Errorf(engine.ErrInvalid, "the request's body came too slowly")
	default:
		status, err = http.StatusBadRequest, engine.Errorf(engine.ErrInvalid, "cannot read the request: %v", err)
	}
	w.Header().Set("Connection", "close")
	failWith(w, status, err)
	return false
}

func send(w http.ResponseWriter, status int, body []byte) {
	h := w.Header()
	h["Content-Type"] = jsonType
	if len(body) > chunkedAbove {
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a peer that has left cannot be told
}

func answer(w http.ResponseWriter, out any) error {
	body, err := wire.EncodeAnswer(out)
	if err == nil {
		allowWrite(w)
		send(w, http.StatusOK, body)
	}
	return err
}

// allowWrite restarts the time that the peer has to read, so that the time
// taken by a long scan or stream is not held against it.
func allowWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(front.WriteTimeout))
}

func fail(w http.ResponseWriter, err error) {
	failWith(w, wire.StatusOf(engine.AsError(err).Fault), err)
}

func failWith(w http.ResponseWriter, status int, err error) {
	send(w, status, append(wire.AppendError(nil, err), '\n'))
}
