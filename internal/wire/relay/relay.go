// Package relay carries calls from a server that has been taken over to the one
// that now answers on its control socket. The two may be of different versions,
// so a call's name and JSON must stay readable.
package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/nudge"
	"github.com/sluice/sluice/internal/scope"
	"github.com/sluice/sluice/internal/wire/socket"
)

// Prefix starts the path of every relayed call.
const Prefix = "/relay/"

const scopePrefix = "policies:"

// Peer is the path of a control socket.
type Peer string

// Transport makes each request on a connection of its own, which keeps no server alive that has been taken over in turn.
func (p Peer) Transport() *http.Transport {
	dial := func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
		Retry(ctx, func() bool {
			conn, err = socket.Dial(ctx, string(p))
			return err != nil
		})
		return conn, err
	}
	return &http.Transport{DisableKeepAlives: true, DialContext: dial}
}

// Retry calls try for as long as that could not reach the peer, up to a few seconds. The calls
// that have waited through a takeover come all at once, and can fill the socket's queue.
func Retry(ctx context.Context, try func() (unreached bool)) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for try() {
		if !nudge.Sleep(ctx.Done(), rand.N(20*time.Millisecond)) {
			return
		}
	}
}

// Call names a call, and gives the types of its input and its answer.
type Call[In, Out any] string

// OnWait is told that a call has taken its place in a line.
type OnWait = func(engine.Waiting)

// reply is one of the JSON values of an answer. All but the last have Waiting.
type reply[Out any] struct {
	Waiting *engine.Waiting `json:"waiting,omitempty"`
	Out     Out             `json:"out,omitzero"`
	Error   *engine.Error   `json:"error,omitempty"`
}

// Token is what holds a call on the control socket to the policies that its context is held to.
func Token(ctx context.Context) string {
	list := url.QueryEscape(strings.Join(scope.Of(ctx), ","))
	return scopePrefix + list
}

// IsRelayed reports whether a request on the control socket has a [Token].
func IsRelayed(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+scopePrefix)
}

// InScope gives a request the policies of its [Token], if it has one.
func InScope(r *http.Request) *http.Request {
	escaped, has := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "+scopePrefix)
	if !has || escaped == "" {
		return r
	}
	list, _ := url.QueryUnescape(escaped) // what cannot be read leaves a name that no policy has
	return r.WithContext(scope.With(r.Context(), strings.Split(list, ",")))
}

// Ask makes the call once. onWait may be nil.
func (c Call[In, Out]) Ask(ctx context.Context, to Peer, in In, onWait OnWait) (none Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return none, engine.Errorf(engine.ErrInvalid, "the call cannot be passed on: %v", err)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost"+Prefix+string(c), bytes.NewReader(body))
	if err != nil {
		return none, err
	}
	req.Header.Set("Authorization", "Bearer "+Token(ctx))
	resp, err := to.Transport().RoundTrip(req)
	if err != nil {
		return none, noAnswer(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return none, noAnswer(errors.New(resp.Status))
	}
	replies := jsontext.NewDecoder(resp.Body)
	for {
		var next reply[Out]
		err := json.UnmarshalDecode(replies, &next)
		switch {
		case err != nil:
			return none, noAnswer(err)
		case next.Error != nil:
			return none, next.Error
		case next.Waiting == nil:
			return next.Out, nil
		case onWait != nil:
			onWait(*next.Waiting)
		}
	}
}

func noAnswer(cause error) error {
	return fmt.Errorf("%w: %w", engine.Errorf(engine.ErrUnavailable, "no answer from the process that took over"), cause)
}

// Answer has mux answer the call.
func (c Call[In, Out]) Answer(mux *http.ServeMux, answer func(context.Context, In, OnWait) (Out, error)) {
	mux.HandleFunc(Prefix+string(c), func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.UnmarshalRead(r.Body, &in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		// Each of these fails only if the asker has left.
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Time{})
		send := func(next reply[Out]) {
			_ = json.MarshalWrite(w, next, jsontext.AllowInvalidUTF8(true))
			_ = control.Flush()
		}
		out, err := answer(r.Context(), in, func(waiting engine.Waiting) { send(reply[Out]{Waiting: &waiting}) })
		if err != nil {
			send(reply[Out]{Error: engine.AsError(err)})
			return
		}
		send(reply[Out]{Out: out})
	})
}
