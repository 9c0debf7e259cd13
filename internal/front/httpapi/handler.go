// Package httpapi puts an admin.Service behind HTTP.
package httpapi

import (
	"bytes"
	"cmp"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front/forwardauth"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/internal/wire/relay"
)

// Options say what a handler serves, and to whom.
type Options struct {
	Service admin.Service
	// Control is for the control socket, where the file's mode has already
	// kept out everyone but the owner.
	Control bool
	// Tokens may be nil.
	Tokens access.TokenSource
	Auth   forwardauth.Sources
	// Metrics serves /metrics, and may be nil.
	Metrics http.Handler
	// Log may be nil.
	Log *slog.Logger
}

type handler struct {
	Options
	// authLog keeps end users from flooding the log.
	authLog rate.Sometimes
}

type endpoint struct {
	wire.Spec
	// serve returns an error that is yet to be answered.
	serve func(*handler, http.ResponseWriter, request) error
}

// request is one that has been admitted.
type request struct {
	*http.Request
	who access.Role
	// body is nil for a route that has none. Once it is parsed, it can hold the answer.
	body *bytes.Buffer
}

var authPrefix = strings.TrimSuffix(wire.Auth.Path, "{policy}")

var endpoints = func() map[string]*endpoint {
	byPath := map[string]*endpoint{}
	for _, e := range []endpoint{
		{wire.Take, (*handler).take}, {wire.Batch, (*handler).batch}, {wire.Settlements, (*handler).settlements}, {wire.Auth, (*handler).forwardAuth},
		{wire.Tail, (*handler).tail}, {wire.Backup, (*handler).backup}, {wire.Healthz, (*handler).healthz}, {wire.Metrics, (*handler).metrics},
	} {
		byPath[e.Path] = &e
	}
	for spec, blank := range wire.Blank {
		byPath[spec.Path] = &endpoint{spec, func(h *handler, w http.ResponseWriter, r request) error { return h.call(w, r, blank()) }}
	}
	return byPath
}()

// endpointAt returns nil for a path that has none.
func endpointAt(path string) *endpoint {
	if strings.HasPrefix(path, authPrefix) {
		path = wire.Auth.Path
	}
	return endpoints[path]
}

// IsDecision is for [front.Config.IsShort].
func IsDecision(path string) bool {
	e := endpointAt(path)
	return e != nil && e.Needs == access.Decide
}

// takes lets a proxy ask forward auth with the method of its user's request.
func (e *endpoint) takes(method string) bool {
	return method == e.Method || e.Path == wire.Auth.Path || method == http.MethodHead && e.Path == wire.Healthz.Path
}

// Handler serves every route of [wire.All].
func Handler(options Options) http.Handler {
	h := &handler{Options: options}
	if h.Tokens == nil {
		h.Tokens = access.Tokens{}
	}
	h.authLog.Interval = 10 * time.Second
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch e := endpointAt(r.URL.Path); {
	case e == nil:
		fail(w, engine.Errorf(engine.ErrNotFound, "no such path: %.80q", r.URL.Path))
	case !e.takes(r.Method):
		w.Header().Set("Allow", e.Method)
		failWith(w, http.StatusMethodNotAllowed, engine.Errorf(engine.ErrInvalid, "%s takes %s, not %.20q", e.Path, e.Method, r.Method))
	default:
		h.serve(w, r, e)
	}
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request, e *endpoint) {
	who, ok := h.admit(w, r, &e.Spec)
	if !ok {
		return
	}
	admitted := request{Request: heldToPolicies(r, who), who: who}
	if e.In != nil {
		admitted.body = wire.Buffer()
		defer wire.Recycle(admitted.body)
		if !h.read(w, r, admitted.body) {
			return
		}
	}
	if err := e.serve(h, w, admitted); err != nil {
		allowWrite(w)
		fail(w, err)
	}
}

func (h *handler) call(w http.ResponseWriter, r request, call *wire.Call) error {
	if r.body != nil {
		if err := call.DecodeInput(r.body.Bytes()); err != nil {
			return err
		}
	}
	// An earlier server has named the author of what it passes on.
	isNamed := h.Control && relay.IsRelayed(r.Request)
	if call.By != nil && !isNamed {
		*call.By = r.who.Author(r.RemoteAddr, *call.By)
	}
	if err := call.Run(r.Context(), h.Service); err != nil {
		return err
	}
	switch out := call.Output.(type) {
	case *admin.Status:
		out.ReadOnly = out.ReadOnly || !r.who.May(access.Change)
	case *engine.Explanation:
		if !r.who.May(access.Read) {
			hideFromCaller(out)
		}
	}
	return answer(w, call.Output)
}

func (h *handler) healthz(w http.ResponseWriter, r request) error {
	health, err := h.Service.Health(r.Context())
	switch {
	case err == nil && health.Error == "":
		return answer(w, wire.Healthy{OK: true})
	case r.who == access.Nobody:
		return engine.Errorf(engine.ErrUnavailable, "the store is failing") // the cause names paths and hosts
	}
	return cmp.Or(err, engine.Errorf(engine.ErrUnavailable, "the store is failing: %s", health.Error))
}

func (h *handler) metrics(w http.ResponseWriter, r request) error {
	if h.Metrics == nil {
		return engine.Errorf(engine.ErrNotFound, "only the TCP listener of sluice serve has metrics")
	}
	h.Metrics.ServeHTTP(w, r.Request)
	return nil
}
