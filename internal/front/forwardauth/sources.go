package forwardauth

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
)

// Sources say where to find a request's attributes. The URL is
// never a source, since some proxies pass on their user's query.
type Sources struct {
	Identity access.Resolver
	// Address names the attributes that hold the client's address.
	Address []string
	// Headers gives, for other attributes, the name of the header that holds each.
	Headers engine.Attrs
}

// Validate checks the names.
func (s Sources) Validate() error {
	if slices.Contains(s.Address, engine.Preflight) || s.Headers.Get(engine.Preflight) != "" {
		return engine.Errorf(engine.ErrInvalid, "--auth-address and --auth-header cannot give %s, which sluice sets itself", engine.Preflight)
	}
	for i, name := range s.Address {
		if slices.Contains(s.Address[:i], name) {
			return engine.Errorf(engine.ErrInvalid, "--auth-address: %.80q is given twice", name)
		}
	}
	for _, attr := range s.Headers {
		switch {
		case !httpguts.ValidHeaderFieldName(attr.Value):
			return engine.Errorf(engine.ErrInvalid, "--auth-header: %.80q is not the name of a header", attr.Value)
		case strings.EqualFold(attr.Value, TokenHeader):
			return engine.Errorf(engine.ErrInvalid, "--auth-header: %s holds a token, which must not become a key", TokenHeader)
		case slices.Contains(s.Address, attr.Name):
			return engine.Errorf(engine.ErrInvalid, "--auth-header: %s is the client's address; name another attribute for that with --auth-address", attr.Name)
		}
	}
	return nil
}

// A requestPart is an attribute that a trusted proxy gives in a header. Each has just one: a proxy
// passes on the headers that it does not set, so any other that counted would be the end user's to choose.
type requestPart struct {
	name, header string
	clean        func(string) string
}

var requestParts = [...]requestPart{
	{"method", "X-Forwarded-Method", access.Method},
	{"host", "X-Forwarded-Host", access.Host},
	{access.PathAttr, "X-Forwarded-Uri", access.Path},
}

// attribute finds the value of one attribute. A flag comes before a part of the request of the same name.
func (s Sources) attribute(r *http.Request, name string) (string, error) {
	if slices.Contains(s.Address, name) {
		return s.Identity.Forwarded(r)
	}
	if header := s.Headers.Get(name); header != "" {
		return headerValue(r, header, func(asSent string) string { return asSent })
	}
	for _, part := range requestParts {
		if part.name == name {
			return s.partValue(r, part)
		}
	}
	return "", engine.Errorf(engine.ErrInvalid, "forward auth has no source for attribute %q: start sluice serve with --auth-header %s=HEADER or --auth-address %[2]s", name, name)
}

func (s Sources) partValue(r *http.Request, part requestPart) (string, error) {
	if _, err := s.Identity.TrustedPeer(r, part.name); err != nil {
		return "", err
	}
	if lacks(r, part.header) {
		return "", engine.Errorf(engine.ErrInvalid, "cannot tell %s: the proxy must set %s", part.name, part.header)
	}
	if part.name == access.PathAttr && access.IsAmbiguousPath(r.Header.Get(part.header)) {
		return "", engine.Errorf(engine.ErrInvalid, "the path is ambiguous: servers differ on a backslash or ; beside a .. or an escaped slash")
	}
	return headerValue(r, part.header, part.clean)
}

func headerValue(r *http.Request, header string, clean func(string) string) (string, error) {
	value := clean(r.Header.Get(header))
	var problem string
	switch {
	case len(r.Header.Values(header)) > 1: // the application might go by another than the one counted
		problem = "is given twice"
	case value == "":
		problem = "is missing"
	case len(value) > engine.MaxValueBytes:
		problem = "is longer than 1 KiB"
	case !utf8.ValidString(value):
		problem = "is not valid UTF-8"
	default:
		return value, nil
	}
	return "", engine.Errorf(engine.ErrInvalid, "the %s header %s", header, problem)
}

func lacks(r *http.Request, header string) bool {
	values := r.Header.Values(header)
	return len(values) == 0 || len(values) == 1 && values[0] == ""
}

// attributes returns those that the request supplies, and the names of those
// that are not just absent, but cannot be told.
func (s Sources) attributes(r *http.Request) (attrs engine.Attrs, unclear []string) {
	attrs = make(engine.Attrs, 0, len(s.Address)+len(s.Headers)+len(requestParts))
	add := func(name string) {
		if value, err := s.attribute(r, name); err == nil {
			attrs = append(attrs, engine.Attr{Name: name, Value: value})
		} else {
			unclear = append(unclear, name)
		}
	}
	for _, name := range s.Address {
		add(name)
	}
	for _, attr := range s.Headers {
		if !lacks(r, attr.Value) {
			add(attr.Name)
		}
	}
	// Every request has these, so one that the proxy leaves out is not absent.
	for _, part := range requestParts {
		if !s.hasFlagFor(part.name) {
			add(part.name)
		}
	}
	return attrs, unclear
}

func (s Sources) hasFlagFor(name string) bool {
	return slices.Contains(s.Address, name) || s.Headers.Get(name) != ""
}
