package access

import (
	"crypto/subtle"
	"net"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/scope"
)

// UnidentifiedError is a refusal for a missing or unknown token, as opposed to
// one for a role that may not make the call.
type UnidentifiedError struct{ reason string }

func (e UnidentifiedError) Error() string { return e.reason }

// Unwrap returns the error's class.
func (UnidentifiedError) Unwrap() error { return engine.ErrForbidden }

// A Token is a secret that grants a role over the network.
type Token struct {
	// Name is for the history, and may be empty.
	Name     string
	Secret   string
	Policies scope.Policies
}

// Tokens are those of each role.
type Tokens struct{ Caller, Viewer, Admin []Token }

// A TokenSource has tokens that may change.
type TokenSource interface{ InForce() Tokens }

// InForce makes t a [TokenSource] that never changes.
func (t Tokens) InForce() Tokens { return t }

// Empty reports whether there is no token, so that only this machine is served.
func (t Tokens) Empty() bool { return len(t.Caller)+len(t.Viewer)+len(t.Admin) == 0 }

// all yields the role that each token grants.
func (t Tokens) all(yield func(Role) bool) {
	roles := [...]Role{caller, viewer, administrator}
	for i, tokens := range [...][]Token{t.Caller, t.Viewer, t.Admin} {
		role := roles[i]
		for j := range tokens {
			role.token = &tokens[j]
			if !yield(role) {
				return
			}
		}
	}
}

// Check tells whether it is safe to listen on addr with these tokens.
func (t Tokens) Check(addr *net.TCPAddr) error {
	bySecret := map[string]Role{}
	for role := range t.all {
		other, seen := bySecret[role.token.Secret]
		switch {
		case len(role.Policies()) > 0 && role.Name != caller.Name:
			return engine.Errorf(engine.ErrInvalid, "a token of the %s role has policies=, which only a caller's can be held to", role.Name)
		case seen && other.Name != role.Name:
			return engine.Errorf(engine.ErrInvalid, "the %s and %s roles have the same token: give each its own", other.Name, role.Name)
		case seen && (other.token.Name != role.token.Name || !slices.Equal(other.Policies(), role.Policies())):
			return engine.Errorf(engine.ErrInvalid, "a token of the %s role is listed twice, with different names or policies: give each line its own", role.Name)
		}
		bySecret[role.token.Secret] = role
	}
	if t.Empty() && !addr.IP.IsLoopback() {
		return engine.Errorf(engine.ErrInvalid, "other machines could reach %s, so it needs tokens: set SLUICE_CALLER_TOKEN or --caller-token-file, or listen on 127.0.0.1", addr)
	}
	return nil
}

// Admit returns the role that a token grants, or an [engine.ErrForbidden] if it
// lacks the rights. The call must have come to an address that passed Check.
func (t Tokens) Admit(token string, needs Right) (Role, error) {
	who := t.roleOf(token)
	if who.May(needs) {
		return who, nil
	}
	least := leastRole(needs).Name
	switch {
	case t.Empty():
		return Nobody, engine.Errorf(engine.ErrForbidden, "this server has no tokens, so over TCP it serves only decisions, health and metrics: attach with --db, or give it a token for the %s role", least)
	case token == "":
		return Nobody, UnidentifiedError{"this call needs a token for the " + least + " role: set SLUICE_TOKEN, or send Authorization: Bearer TOKEN"}
	case who == Nobody:
		return Nobody, UnidentifiedError{"the token is not one of this server's"}
	}
	return Nobody, engine.Errorf(engine.ErrForbidden, "this call needs the %s role, and the token is a %s's", least, who.Name)
}

// roleOf compares with every token, so that its time tells nothing about them.
func (t Tokens) roleOf(shown string) Role {
	if t.Empty() {
		return localCaller
	}
	found := Nobody
	for role := range t.all {
		if shown != "" && subtle.ConstantTimeCompare([]byte(role.token.Secret), []byte(shown)) == 1 {
			found = role
		}
	}
	return found
}

// Bearer returns the token in the value of an Authorization header, if any.
func Bearer(authorization string) string {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
