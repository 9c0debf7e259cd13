package engine

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/pattern"
)

// Keys are named by exact values, a Match, and by patterns, a Like. Inside the
// engine and its records the two are joined in one list, in which the name of a
// pattern ends in a mark that no attribute's can.
const likeMark = "~"

// JoinLike is the reverse of [Attrs.SplitLike]. It gives each network one spelling.
func (a Attrs) JoinLike(like Attrs) Attrs {
	joined := slices.Clip(a)
	for _, attr := range like {
		if p, err := parsePattern(attr.Value); err == nil {
			attr.Value = p.Text
		}
		joined = append(joined, Attr{attr.Name + likeMark, attr.Value})
	}
	return joined
}

// SplitLike parts arguments that [ParseAttrs] has read: name=value is an exact
// value, and name~=pattern a pattern.
func (a Attrs) SplitLike() (match, like Attrs) {
	match = Attrs{}
	for _, attr := range a {
		if name, isLike := strings.CutSuffix(attr.Name, likeMark); isLike {
			like = append(like, Attr{name, attr.Value})
		} else {
			match = append(match, attr)
		}
	}
	return match, like
}

// selector tests attributes against exact values and patterns.
type selector struct {
	match Attrs
	like  []namedPattern
}

type namedPattern struct {
	name string
	*pattern.Pattern
}

// parsePattern also refuses one that is too long or not UTF-8.
func parsePattern(text string) (*pattern.Pattern, error) {
	if err := CheckText("a pattern", text); err != nil {
		return nil, err
	}
	return pattern.Parse(text)
}

// Matcher takes the values of a as patterns, and returns a test of whether
// some attributes match them all. It fails if a pattern cannot match.
func (a Attrs) Matcher() (func(Attrs) bool, error) {
	s, err := newSelector(nil, a)
	return s.selects, err
}

// newSelector fails if a pattern cannot match.
func newSelector(match, like Attrs) (selector, error) {
	s := selector{match: match}
	for _, attr := range like {
		p, err := parsePattern(attr.Value)
		if err != nil {
			return s, fieldError("like", "%.80s: %v", attr.Name, err)
		}
		s.like = append(s.like, namedPattern{attr.Name, p})
	}
	return s, nil
}

// selects reports whether attrs have all of the values, and match all of the patterns.
func (s selector) selects(attrs Attrs) bool {
	for _, p := range s.like {
		if !p.Matches(attrs.Get(p.name)) {
			return false
		}
	}
	return attrs.Has(s.match)
}

func (s selector) joined() Attrs {
	var like Attrs
	for _, p := range s.like {
		like = append(like, Attr{p.name, p.Text})
	}
	return s.match.JoinLike(like)
}

func (s selector) selectsKey(per []string, key string) bool {
	if len(s.match)+len(s.like) == 0 {
		return true
	}
	var values [maxPer]string
	var attrs [maxPer]Attr
	for i, value := range splitKey(values[:0], key, len(per)) {
		attrs[i] = Attr{per[i], value}
	}
	return s.selects(attrs[:len(per)])
}

// selector checks that values and patterns can name keys of the limit.
func (l Limit) selector(match, like Attrs) (selector, error) {
	both := slices.Concat(match, like)
	for i, attr := range both {
		field := "match"
		if i >= len(match) {
			field = "like"
		}
		if !slices.Contains(l.Per, attr.Name) {
			return selector{}, fieldError(field, "%s has no attribute %.140q: it is per [%s]", l.Name, attr.Name, strings.Join(l.Per, ", "))
		}
		if attr.Value == "" {
			return selector{}, fieldError(field, "attribute %q is empty", attr.Name)
		}
	}
	if err := both.Validate(); err != nil {
		return selector{}, fieldError("match", "%v", err)
	}
	s, err := newSelector(l.ByNetwork(match), like)
	for _, p := range s.like {
		if lengths, byNetwork := l.Prefix[p.name]; byNetwork && p.IsNetwork() && p.Network.Bits() > lengths.of(p.Network) {
			return s, fieldError("like", "%s cannot match, since %s counts %s by /%d networks", p.Text, l.Name, p.name, lengths.of(p.Network))
		}
	}
	return s, err
}

// PrefixLengths are those of an IPv4 and of an IPv6 network.
type PrefixLengths [2]int

func (p PrefixLengths) of(network netip.Prefix) int {
	if network.Addr().Is4() {
		return p[0]
	}
	return p[1]
}

// widen returns the network by which a value is counted, unless it is no address or too large a network.
func (p PrefixLengths) widen(value string) (_ netip.Prefix, ok bool) {
	network, ok := pattern.NetworkOf(value)
	if !ok || network.Bits() < p.of(network) {
		return network, false
	}
	return netip.PrefixFrom(network.Addr(), p.of(network)).Masked(), true
}

// Key returns a request's key under the limit.
func (l Limit) Key(attrs Attrs) Attrs { return l.ByNetwork(attrs.Pick(l.Per)) }

// ByNetwork returns attrs with each address that the limit counts by its network replaced by that.
func (l Limit) ByNetwork(attrs Attrs) Attrs {
	if len(l.Prefix) == 0 {
		return attrs
	}
	attrs = slices.Clone(attrs)
	for i, attr := range attrs {
		if lengths, byNetwork := l.Prefix[attr.Name]; byNetwork {
			if network, ok := lengths.widen(attr.Value); ok {
				attrs[i].Value = network.String()
			}
		}
	}
	return attrs
}
