// Package pattern matches the values of attributes against networks and texts with stars.
package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

// A Pattern is a network, which matches the addresses and networks inside it,
// or a text in which * stands for any run of characters and \ escapes.
type Pattern struct {
	// Text is the same for every spelling of a network.
	Text string
	// Network is not valid for a text.
	Network netip.Prefix
	// parts are the pieces of a text between its stars.
	parts []string
}

// nearlyNetwork matches a mistyped network, or several in one text, which as a text would match no address.
var nearlyNetwork = regexp.MustCompile(`^\s*(\d+(\.\d+){2,}|[[:xdigit:]]*(:[[:xdigit:]]*){2,})/\d+($|[\s,;])`)

// Parse refuses one that cannot match, or that is probably a slip.
func Parse(text string) (*Pattern, error) {
	if text == "" {
		return nil, errors.New(`an empty pattern matches nothing: "*" matches any value that is given`)
	}
	address, bits, hasBits := strings.Cut(text, "/")
	if hasBits && strings.ContainsAny(address, ".:") {
		if _, err := netip.ParseAddr(address); err == nil && strings.Trim(bits, "0123456789") == "" {
			return parseNetwork(text)
		}
		if nearlyNetwork.MatchString(text) {
			return nil, fmt.Errorf(`%.140q is not a network: write one at a time, like 10.0.0.0/8 or 2001:db8::/32, or \/ for the slash of a text`, text)
		}
	}
	p := &Pattern{Text: strings.Clone(text)}
	var part []byte
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '*':
			p.parts = append(p.parts, string(part))
			part = part[:0]
		case text[i] != '\\':
			part = append(part, text[i])
		case i+1 < len(text):
			i++
			part = append(part, text[i])
		default:
			return nil, fmt.Errorf(`the pattern %.140q ends in a \ that escapes nothing: write \\ for a backslash`, text)
		}
	}
	p.parts = append(p.parts, string(part))
	return p, nil
}

func parseNetwork(text string) (*Pattern, error) {
	given, err := netip.ParsePrefix(text)
	if err != nil {
		return nil, fmt.Errorf("%.140q is not a network: its length is 0 to 32 for IPv4, and 0 to 128 for IPv6", text)
	}
	if given != given.Masked() {
		return nil, fmt.Errorf("%s has an address where a network is needed: write %s, or %s for that address alone", given, given.Masked(), given.Addr())
	}
	network, _ := NetworkOf(text)
	return &Pattern{Text: network.String(), Network: network}, nil
}

// NetworkOf reads an address or a network, as patterns and a limit's prefix do. An IPv4 one is the same in its IPv6 form.
func NetworkOf(value string) (_ netip.Prefix, ok bool) {
	if !strings.Contains(value, "/") {
		addr, err := netip.ParseAddr(value)
		addr = addr.Unmap()
		return netip.PrefixFrom(addr, addr.BitLen()), err == nil
	}
	network, err := netip.ParsePrefix(value)
	if network.Addr().Is4In6() && network.Bits() >= 96 {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network, err == nil
}

// IsNetwork reports whether the pattern is one, and not a text.
func (p *Pattern) IsNetwork() bool { return p.Network.IsValid() }

func (p *Pattern) isLiteral() bool { return len(p.parts) == 1 }

// Matches takes time in proportion to the value. An empty one is absent, and matches nothing.
func (p *Pattern) Matches(value string) bool {
	if p.IsNetwork() {
		inner, ok := NetworkOf(value)
		return ok && inner.Bits() >= p.Network.Bits() && p.Network.Contains(inner.Addr())
	}
	if p.isLiteral() || value == "" {
		return value == p.parts[0] && value != ""
	}
	rest, starts := strings.CutPrefix(value, p.parts[0])
	rest, ends := strings.CutSuffix(rest, p.parts[len(p.parts)-1])
	found := starts && ends
	for i := 1; found && i < len(p.parts)-1; i++ {
		_, rest, found = strings.Cut(rest, p.parts[i])
	}
	return found
}

// NarrowerFirst puts a plain text first, then networks from the smallest, then
// texts by how many characters they fix. So a pattern comes before any that covers it.
func NarrowerFirst(a, b *Pattern) int {
	return cmp.Or(b.narrowness()-a.narrowness(), len(a.parts)-len(b.parts), strings.Compare(a.Text, b.Text))
}

func (p *Pattern) narrowness() (n int) {
	const aboveAnyText = 1 << 20
	switch {
	case p.isLiteral():
		return 2 * aboveAnyText
	case p.IsNetwork():
		return aboveAnyText + p.Network.Bits()
	}
	for _, part := range p.parts {
		n += len(part)
	}
	return n
}
