// Package credentials keeps a server's tokens and certificate as their files have them.
package credentials

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
)

// Sources say where the credentials are. Any file may be left out.
type Sources struct {
	CallerFile, ViewerFile, AdminFile string
	CertFile, KeyFile                 string
	// Getenv has the tokens of a role without a file.
	Getenv func(string) string
	// Addresses are those of the ports whose callers show tokens.
	Addresses []*net.TCPAddr
}

// Set is the credentials in force.
type Set struct {
	tokens      atomic.Pointer[access.Tokens]
	certificate atomic.Pointer[tls.Certificate]
	problem     atomic.Pointer[string]

	addresses []*net.TCPAddr
	sources   []*source
	// loading lets one source be read at a time, and guards lastGood and the sources' errors.
	loading sync.Mutex
	// lastGood has what each role's file last held. It is in force unless the files contradict each other.
	lastGood access.Tokens
}

// A source is read on its own, so that a broken certificate cannot keep a revoked token in force.
type source struct {
	files []string
	load  func() error
	err   error
}

// Load reads the credentials for the first time.
func Load(from Sources) (*Set, error) {
	s := &Set{addresses: from.Addresses}
	err := cmp.Or(
		s.addRole("caller", from.CallerFile, from.Getenv, &s.lastGood.Caller),
		s.addRole("viewer", from.ViewerFile, from.Getenv, &s.lastGood.Viewer),
		s.addRole("admin", from.AdminFile, from.Getenv, &s.lastGood.Admin),
		s.useTokens(s.lastGood),
		s.addCertificate(from.CertFile, from.KeyFile),
	)
	s.problem.Store(new(""))
	return s, err
}

// InForce returns the tokens.
func (s *Set) InForce() access.Tokens { return *s.Tokens() }

// Tokens is InForce without the copy.
func (s *Set) Tokens() *access.Tokens { return s.tokens.Load() }

// TLS always presents the certificate in force. It is nil for plain HTTP.
func (s *Set) TLS() *tls.Config {
	if s.certificate.Load() == nil {
		return nil
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil }}
}

// Problem says why what some file holds is not in force, or is empty.
func (s *Set) Problem() string { return *s.problem.Load() }

func (s *Set) addRole(role, file string, getenv func(string) string, tokens *[]access.Token) (err error) {
	if file == "" {
		variable := "SLUICE_" + strings.ToUpper(role) + "_TOKEN"
		if text := getenv(variable); text != "" {
			*tokens, err = access.ParseTokens(variable, text)
		}
		return err
	}
	load := func() error {
		read, err := access.ReadTokens(file)
		if err != nil {
			return fmt.Errorf("--%s-token-file: %w", role, err)
		}
		for _, old := range *tokens {
			if slices.ContainsFunc(read, func(t access.Token) bool { return t.Name == "" && t.Secret == old.Name }) {
				return engine.Errorf(engine.ErrInvalid, "--%s-token-file: a line has only the name of a token in force: write NAME TOKEN", role)
			}
		}
		*tokens = read
		return nil
	}
	s.sources = append(s.sources, &source{files: []string{file}, load: load})
	return load()
}

// useTokens puts tokens in force, unless they contradict each other.
func (s *Set) useTokens(tokens access.Tokens) error {
	for _, addr := range s.addresses {
		if err := tokens.Check(addr); err != nil {
			return err
		}
	}
	s.tokens.Store(&tokens)
	return nil
}

func (s *Set) addCertificate(certFile, keyFile string) error {
	switch {
	case certFile == "" && keyFile == "":
		return nil
	case certFile == "" || keyFile == "":
		return engine.Errorf(engine.ErrInvalid, "--tls-cert and --tls-key go together")
	}
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil && s.certificate.Load() != nil {
			err = checkDates(&pair)
		}
		if err != nil {
			return engine.Errorf(engine.ErrInvalid, "--tls-cert and --tls-key: %v", err)
		}
		s.certificate.Store(&pair)
		return nil
	}
	s.sources = append(s.sources, &source{files: []string{certFile, keyFile}, load: load})
	return load()
}

// checkDates keeps a certificate that clients would refuse from replacing another.
func checkDates(pair *tls.Certificate) error {
	now, leaf := time.Now(), pair.Leaf
	if leaf != nil && (now.Before(leaf.NotBefore) || now.After(leaf.NotAfter)) {
		return fmt.Errorf("the certificate is valid only from %s to %s", leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
	}
	return nil
}
