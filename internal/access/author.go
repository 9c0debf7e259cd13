package access

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
)

// Author is how the history names whoever made a change. What the server knows
// comes before what the peer claims, so that no claim can pass for a token's name or for a local user.
func (r Role) Author(peer, claimed string) string {
	if r == Owner {
		return LocalAuthor(claimed)
	}
	host, _, _ := net.SplitHostPort(peer)
	name := r.Name
	if r.token != nil {
		name = cmp.Or(r.token.Name, name)
	}
	known := name + " via " + host
	if claimed == "" {
		return known
	}
	return fmt.Sprintf("%s as %.64q", known, claimed)
}

// LocalAuthor returns the name that a user of the database's own machine gives,
// marked as a claim if it reads like the author of a change over TCP.
func LocalAuthor(claimed string) string {
	const mark = "owner as "
	if strings.HasPrefix(claimed, mark) || !slices.Contains(strings.Fields(claimed), "via") {
		return claimed
	}
	return fmt.Sprintf("%s%.64q", mark, claimed)
}
