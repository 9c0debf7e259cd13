package admin

import (
	"net/netip"
	"strings"

	"github.com/sluice/sluice/engine"
)

// LooksLikePattern reports whether a value for a key of l is ambiguous, so that
// an [OverrideEdit] or a [Reset] needs Exact to be sure of naming it.
func LooksLikePattern(l engine.Limit, attr engine.Attr) bool {
	network, err := netip.ParsePrefix(attr.Value)
	if err != nil {
		return strings.Contains(attr.Value, "*")
	}
	// An IPv6 client is known by its /64, and a limit with a prefix knows its keys by their network.
	lengths, byNetwork := l.Prefix[attr.Name]
	switch {
	case byNetwork && network.Addr().Is4():
		return network.Bits() < lengths[0]
	case byNetwork:
		return network.Bits() < lengths[1]
	}
	return !network.Addr().Is6() || network.Bits() != 64
}
