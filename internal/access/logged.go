package access

import (
	"net/http"
	"net/netip"
	"strings"
)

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
