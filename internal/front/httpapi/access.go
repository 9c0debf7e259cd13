package httpapi

import (
	"errors"
	"net/http"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/forwardauth"
	"github.com/sluice/sluice/internal/scope"
	"github.com/sluice/sluice/internal/wire"
)

// pageBytes is set aside for a call that reads, which builds a page of keys,
// events or metrics whatever the size of its request.
const pageBytes = 4 << 20

// admit finds the request's role, or answers it with a refusal.
func (h *handler) admit(w http.ResponseWriter, r *http.Request, route *wire.Spec) (access.Role, bool) {
	who, err := h.roleOf(r, route)
	if err == nil && route.Needs&(access.Read|access.Scrape) != 0 {
		err = front.Reserve(w, pageBytes)
	}
	if errors.As(err, new(access.UnidentifiedError)) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="sluice"`)
		failWith(w, http.StatusUnauthorized, err)
	} else if err != nil {
		fail(w, err)
	}
	return who, err == nil
}

func (h *handler) roleOf(r *http.Request, route *wire.Spec) (access.Role, error) {
	if h.Control {
		return access.Owner, nil
	}
	// A proxy passes its user's headers on to forward auth, and adds one that a
	// page cannot send to another origin.
	isAuth := route.Path == wire.Auth.Path
	if fromWebPage(r.Header) && (!isAuth || len(r.Header["X-Forwarded-For"]) == 0) {
		return access.Nobody, engine.Errorf(engine.ErrForbidden, "web pages may not call sluice; a reverse proxy must send X-Forwarded-For to forward auth")
	}
	tokens := h.Tokens.InForce()
	// A page can point its own name at 127.0.0.1, but cannot hide that name.
	if tokens.Empty() && !wire.IsLoopback(r.Host) {
		return access.Nobody, engine.Errorf(engine.ErrForbidden, "without tokens, sluice answers only when the Host header is localhost or a loopback address")
	}
	token := access.Bearer(r.Header.Get("Authorization"))
	if own := r.Header.Get(forwardauth.TokenHeader); isAuth && own != "" {
		token = own
	}
	return tokens.Admit(token, route.Needs)
}

// heldToPolicies must be applied to every request before the service gets its context.
func heldToPolicies(r *http.Request, who access.Role) *http.Request {
	if len(who.Policies()) == 0 {
		return r
	}
	return r.WithContext(scope.With(r.Context(), who.Policies()))
}

// fromWebPage reports whether a browser made the request for a page, rather
// than for an address that its user typed.
func fromWebPage(h http.Header) bool {
	site := h["Sec-Fetch-Site"]
	return len(h["Origin"]) > 0 || len(site) > 0 && site[0] != "none"
}

// hideFromCaller removes what is not a caller's to know. A lease's id is all it
// takes to release it, notes and reasons are written for operators, and
// patterns tell how to get around a limit or who else is treated alike.
func hideFromCaller(x *engine.Explanation) {
	x.Limits = slices.Clone(x.Limits)
	for i := range x.Limits {
		v := &x.Limits[i]
		v.Leases = slices.Clone(v.Leases)
		for j, lease := range v.Leases {
			v.Leases[j] = engine.Lease{Age: lease.Age, ExpiresIn: lease.ExpiresIn}
		}
		v.Queued = slices.Clone(v.Queued)
		for j, q := range v.Queued {
			v.Queued[j] = engine.Queued{Needs: q.Needs, Waited: q.Waited, GivesUpIn: q.GivesUpIn}
		}
		v.Sources = slices.Clone(v.Sources)
		for j, source := range v.Sources {
			if o := source.Override; o != nil {
				v.Sources[j].Override = &engine.Override{
					Limit: o.Limit, Match: o.Match, Numbers: o.Numbers, Block: o.Block, Exempt: o.Exempt, For: o.For, InFile: o.InFile,
				}
			}
		}
	}
	x.LeftOut = slices.Clone(x.LeftOut)
	for i, left := range x.LeftOut {
		switch left.Field {
		case "when":
			x.LeftOut[i].Reason = "the request does not match its when"
		case "unless":
			x.LeftOut[i].Reason = "the request matches its unless"
		}
	}
}
