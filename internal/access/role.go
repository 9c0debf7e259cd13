package access

import "github.com/sluice/sluice/internal/scope"

// A Right is what a call asks of whoever makes it.
type Right uint8

// The rights.
const (
	Decide Right = 1 << iota
	Explain
	Scrape
	Read
	Change
)

// A Role is a named set of rights.
type Role struct {
	Name   string
	rights Right
	// token is the one that granted the role, if any did.
	token *Token
}

// Policies returns those that the role's calls must be held to, with [scope.With].
func (r Role) Policies() scope.Policies {
	if r.token == nil {
		return nil
	}
	return r.token.Policies
}

// May reports whether the role has all of the rights.
func (r Role) May(needs Right) bool { return r.rights&needs == needs }

var (
	// Nobody has shown no valid token, and may only make calls that are open to all.
	Nobody = Role{}
	// Owner comes through the control socket.
	Owner = Role{Name: "owner", rights: administrator.rights}

	caller        = Role{Name: "caller", rights: Decide | Explain}
	viewer        = Role{Name: "viewer", rights: Explain | Scrape | Read}
	administrator = Role{Name: "admin", rights: caller.rights | viewer.rights | Change}
	// localCaller is anyone on this machine, for a server without tokens.
	localCaller = Role{Name: "caller", rights: caller.rights | Scrape}
)

func leastRole(needs Right) Role {
	for _, role := range []Role{caller, viewer} {
		if role.May(needs) {
			return role
		}
	}
	return administrator
}
