// Package gitproxy is a streaming reverse proxy for git over HTTP. It charges
// each clone or fetch once, and holds its slots for as long as it runs.
package gitproxy

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/internal/wire/relay"
)

// Options configure a proxy.
type Options struct {
	Upstream *url.URL
	Limiter  engine.Limiter
	Identity access.Resolver
	// MaxTransfers is the most requests that the listener lets in at once, or
	// zero if it has no bound. Each needs a connection to the upstream.
	MaxTransfers int
	// Log may be nil.
	Log *slog.Logger
}

// Proxy is the handler.
type Proxy struct {
	Options
	upstream *upstream
	// stopped ends the waits.
	stopped context.Context
	stop    func()

	// moving guards successor, which once it is set has all credits.
	moving    sync.RWMutex
	successor relay.Peer
	credits   *credits
}

// New returns the proxy. Start it with [front.Config.Transfers].
func New(o Options) *Proxy {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	p := &Proxy{Options: o, upstream: newUpstream(o)}
	p.credits = newCredits(p.release)
	p.stopped, p.stop = context.WithCancel(context.Background())
	return p
}

// StopWaiting turns away the requests that wait for room, and all that would from now on.
func (p *Proxy) StopWaiting() { p.stop() }

// A transfer is one HTTP request on its way through the proxy.
type transfer struct {
	*Proxy
	w *reply
	r *http.Request
	// client and repo are known once identify has passed.
	client, repo string
	// streams is set if the body is passed on as it arrives.
	streams bool
	paid    payment
}

// errAnswered says that the client has been told why its request goes no further.
var errAnswered = errors.New("the request has been answered")

// ServeHTTP passes a request on, once it is paid for.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if slices.Contains(strings.Split(r.URL.Path, "/"), "..") {
		http.Error(w, "the path must not hold ..", http.StatusBadRequest) // it could leave the upstream's base path
		return
	}
	t := &transfer{Proxy: p, w: &reply{ResponseWriter: w}, r: r}
	defer p.release(&t.paid)
	defer t.w.stopKeepAlive()
	var err error
	if class, needsBody := classifyURL(r); needsBody {
		err = t.serveUploadPack()
	} else {
		err = t.serveOther(class)
	}
	switch {
	case errors.Is(err, engine.ErrFull):
		t.w.fail(http.StatusServiceUnavailable, err.Error())
	case err != nil && !errors.Is(err, errAnswered):
		if r.Context().Err() == nil {
			p.Log.Error("git proxy got no answer from its upstream", "upstream", p.Upstream.Redacted(), "error", err)
		}
		t.w.fail(http.StatusBadGateway, "the git server did not answer")
	}
	t.w.finish()
}

// serveOther is for a request whose URL says what it costs.
func (t *transfer) serveOther(class class) error {
	if t.r.ContentLength != 0 {
		t.streamBody()
	}
	if class != free {
		if err := t.identify(); err != nil {
			return err
		}
		// Until its body is read, nothing shows that a client has gone.
		if err := t.pay(payment{class: class}, waiting{allowed: !t.streams}); err != nil {
			return err
		}
	}
	// A clone that follows from here is read by serveUploadPack, since its path is as plain as this one.
	offers := class == free && asksForV2Capabilities(t.r)
	out := t.r
	if offers {
		out = t.uncompressed()
	}
	return t.upstream.forward(t.w, out, func(resp *http.Response) error {
		if offers {
			editAnswer(resp, offerSidebandAll)
		}
		t.tellRoom(resp)
		return nil
	})
}

// streamBody prepares for git's servers, which answer a push while it still
// arrives. By default net/http would throw the rest of it away. Since the answer
// may leave part of the body unread, the connection is not used again.
func (t *transfer) streamBody() {
	t.streams = true
	_ = http.NewResponseController(t.w).EnableFullDuplex() // only a writer other than net/http's could refuse
	t.w.Header().Set("Connection", "close")
}

// uncompressed returns a copy of the request whose answer the proxy can read.
func (t *transfer) uncompressed() *http.Request {
	out := t.r.Clone(t.r.Context())
	out.Header.Set("Accept-Encoding", "identity")
	return out
}

func (t *transfer) identify() (err error) {
	t.repo = repository(t.r.URL.Path)
	t.client, err = t.Identity.Client(t.r)
	if err != nil {
		return t.refuse(http.StatusBadRequest, err.Error())
	}
	return nil
}

func (t *transfer) refuse(status int, message string) error {
	t.w.fail(status, message)
	return errAnswered
}

// tellRoom adds the RateLimit headers, unless the upstream has a limit of its own that denies.
func (t *transfer) tellRoom(resp *http.Response) {
	if t.paid.decision != nil && resp.StatusCode != http.StatusTooManyRequests {
		wire.SetHeaders(resp.Header, t.paid.decision)
	}
}
