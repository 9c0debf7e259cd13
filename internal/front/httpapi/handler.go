// Package httpapi puts an admin.Service behind HTTP.
package httpapi

import (
	"log/slog"
	"net/http"
	"slices"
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
	routes map[string]*endpoint
	// authLog keeps end users from flooding the log.
	authLog rate.Sometimes
}

type endpoint struct {
	wire.Spec
	serve func(http.ResponseWriter, *http.Request, access.Role)
}

var authPrefix = strings.TrimSuffix(wire.Auth.Path, "{policy}")

// Handler serves every route of [wire.All].
func Handler(options Options) http.Handler {
	h := &handler{Options: options, routes: map[string]*endpoint{}}
	if h.Tokens == nil {
		h.Tokens = access.Tokens{}
	}
	h.authLog.Interval = 10 * time.Second
	for _, e := range []endpoint{
		{wire.Take, h.take}, {wire.Batch, h.batch}, {wire.Settlements, h.settlements}, {wire.Auth, h.forwardAuth},
		{wire.Tail, h.tail}, {wire.Backup, h.backup}, {wire.Healthz, h.healthz}, {wire.Metrics, h.metrics},
	} {
		h.routes[e.Path] = &e
	}
	for spec, blank := range wire.Blank {
		h.routes[spec.Path] = &endpoint{spec, func(w http.ResponseWriter, r *http.Request, who access.Role) { h.call(w, r, who, blank()) }}
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	// Proxies ask with the method of their user's request.
	anyMethod := strings.HasPrefix(path, authPrefix)
	if anyMethod {
		path = wire.Auth.Path
	}
	e := h.routes[path]
	switch {
	case e == nil:
		fail(w, engine.Errorf(engine.ErrNotFound, "no such path: %.80q", path))
	case !anyMethod && r.Method != e.Method && (r.Method != http.MethodHead || e.Path != wire.Healthz.Path):
		w.Header().Set("Allow", e.Method)
		failWith(w, http.StatusMethodNotAllowed, engine.Errorf(engine.ErrInvalid, "%s takes %s, not %.20q", path, e.Method, r.Method))
	default:
		if who, ok := h.admit(w, r, &e.Spec); ok {
			e.serve(w, heldToPolicies(r, who), who)
		}
	}
}

func (h *handler) call(w http.ResponseWriter, r *http.Request, who access.Role, call *wire.Call) {
	if call.In != nil && !h.decode(w, r, call) {
		return
	}
	// An earlier server has named the author of what it passes on.
	isNamed := h.Control && relay.IsRelayed(r)
	if call.By != nil && !isNamed {
		*call.By = who.Author(r.RemoteAddr, *call.By)
	}
	err := call.Run(r.Context(), h.Service)
	switch out := call.Output.(type) {
	case *admin.Status:
		out.ReadOnly = out.ReadOnly || !who.May(access.Change)
	case *engine.Explanation:
		if !who.May(access.Read) {
			hideFromCaller(out)
		}
	}
	answer(w, call.Output, err)
}

func (h *handler) healthz(w http.ResponseWriter, r *http.Request, who access.Role) {
	health, err := h.Service.Health(r.Context())
	if err == nil && health.Error != "" {
		err = engine.Errorf(engine.ErrUnavailable, "the store is failing: %s", health.Error)
	}
	if err != nil && who == access.Nobody {
		err = engine.Errorf(engine.ErrUnavailable, "the store is failing") // the cause names paths and hosts
	}
	answer(w, wire.Healthy{OK: true}, err)
}

func (h *handler) metrics(w http.ResponseWriter, r *http.Request, _ access.Role) {
	if h.Metrics == nil {
		fail(w, engine.Errorf(engine.ErrNotFound, "only the TCP listener of sluice serve has metrics"))
		return
	}
	h.Metrics.ServeHTTP(w, r)
}

// IsDecision is for [front.Config.IsShort].
func IsDecision(path string) bool {
	isRoute := func(route wire.Spec) bool { return route.Path == path && route.Needs == access.Decide }
	return strings.HasPrefix(path, authPrefix) || slices.ContainsFunc(wire.All, isRoute)
}
