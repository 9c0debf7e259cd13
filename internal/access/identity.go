// Package access tells who is calling and what they may do, the same way for
// every front end: tokens, roles, and the client behind a proxy.
package access

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/engine"
)

// One IPv6 subscriber has a whole /64 to choose addresses from.
const subscriberBits = 64

// Key names the client at an address: 192.0.2.7, or 2001:db8:0:1::/64.
func Key(addr netip.Addr) string {
	addr = addr.Unmap()
	if addr.Is4() {
		return addr.String()
	}
	return netip.PrefixFrom(addr, subscriberBits).Masked().String()
}

// Resolver finds a request's client. The zero value trusts no proxy.
type Resolver struct {
	// Trusted are the proxies whose X-Forwarded-For is believed.
	Trusted []netip.Prefix
}

// ParseTrusted reads addresses and CIDR ranges. An item may hold several,
// separated by commas or spaces.
func ParseTrusted(items []string) (Resolver, error) {
	var r Resolver
	separator := func(c rune) bool { return c == ',' || unicode.IsSpace(c) }
	for _, text := range strings.FieldsFunc(strings.Join(items, ","), separator) {
		prefix, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
		}
		if err != nil {
			return Resolver{}, engine.Errorf(engine.ErrInvalid, "trusted proxy %.80q is not an address or a range: write it like 127.0.0.1 or 192.0.2.0/24", text)
		}
		// Addresses are unmapped before they are compared, so ranges must be too.
		if bits := prefix.Bits() - 96; prefix.Addr().Is4In6() && bits >= 0 {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), bits)
		}
		r.Trusted = append(r.Trusted, prefix.Masked())
	}
	return r, nil
}

// Client returns the [Key] of the peer or, if the peer is a trusted proxy that
// names a client in X-Forwarded-For, of that client.
func (r Resolver) Client(req *http.Request) (string, error) {
	peer, err := peerOf(req)
	if err != nil {
		return "", err
	}
	if !r.trusts(peer) {
		return Key(peer), nil
	}
	client, err := r.forwardedFor(req.Header)
	switch {
	case err != nil:
		return "", err
	case client.IsValid():
		return Key(client), nil
	}
	return Key(peer), nil
}

// Forwarded is Client for requests that a proxy always makes on behalf of
// someone else. It never answers with the peer, which would put all of that
// proxy's users under one key.
func (r Resolver) Forwarded(req *http.Request) (string, error) {
	peer, err := r.TrustedPeer(req, "who the client is")
	if err != nil {
		return "", err
	}
	client, err := r.forwardedFor(req.Header)
	switch {
	case err != nil:
		return "", err
	case !client.IsValid():
		return "", engine.Errorf(engine.ErrInvalid, "cannot tell who the client is: %s is in --trusted-proxies, but sent no X-Forwarded-For", peer)
	}
	return Key(client), nil
}

// TrustedPeer returns the request's peer if that is a trusted proxy. If not, the error says what cannot be told.
func (r Resolver) TrustedPeer(req *http.Request, what string) (netip.Addr, error) {
	peer, err := peerOf(req)
	if err == nil && !r.trusts(peer) {
		err = engine.Errorf(engine.ErrInvalid, "cannot tell %s, because %s is not a trusted proxy: add it to --trusted-proxies", what, peer)
	}
	return peer, err
}

// Logged returns the [Key] of the client among the addresses that a log has for a
// request, in the order of X-Forwarded-For. It is false if they name no address.
func (r Resolver) Logged(hops string) (key string, ok bool) {
	if !strings.ContainsAny(hops, ",:") {
		_, err := netip.ParseAddr(hops)
		return hops, err == nil // IPv4 has only one spelling
	}
	client, err := r.forwardedFor(http.Header{"X-Forwarded-For": {hops}})
	if err != nil || !client.IsValid() {
		return "", false
	}
	return Key(client), true
}

// Trusts reports whether the request's peer is a trusted proxy.
func (r Resolver) Trusts(req *http.Request) bool {
	peer, err := peerOf(req)
	return err == nil && r.trusts(peer)
}

func (r Resolver) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(r.Trusted, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// forwardedFor reads the hops from the right, where each was written by the
// proxy after it, and stops at the first that is not trusted: whatever stands
// further left is the client's own invention. Without hops it returns the zero Addr.
func (r Resolver) forwardedFor(header http.Header) (netip.Addr, error) {
	var client netip.Addr
	for _, line := range slices.Backward(header["X-Forwarded-For"]) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			hop := strings.TrimSpace(line[comma+1:])
			line = line[:max(comma, 0)]
			if hop == "" {
				continue
			}
			client = parseHop(hop)
			if !client.IsValid() {
				return client, engine.Errorf(engine.ErrInvalid, "X-Forwarded-For from one of --trusted-proxies holds %.80q, which is not an address", hop)
			}
			if !r.trusts(client) {
				return client, nil
			}
		}
	}
	return client, nil
}

func peerOf(req *http.Request) (netip.Addr, error) {
	peer := parseHop(req.RemoteAddr)
	if !peer.IsValid() {
		return peer, engine.Errorf(engine.ErrInvalid, "cannot tell who the client is: the peer %.80q has no IP address to use or to find in --trusted-proxies", req.RemoteAddr)
	}
	return peer, nil
}

// parseHop reads an address with or without a port, and returns the zero Addr
// for anything else.
func parseHop(text string) netip.Addr {
	addrPort, err := netip.ParseAddrPort(text)
	addr := addrPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return addr.Unmap().WithZone("")
}
