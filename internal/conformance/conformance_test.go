package conformance_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/conformance"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/server"
	"github.com/sluice/sluice/internal/socket"
	"github.com/sluice/sluice/internal/testenv/must"
)

func embedded(t *testing.T, policies []byte, clock *engine.ManualClock) engine.Service {
	n, err := node.InMemory("policies.toml", policies, clock)
	must.Do(t, err)
	return n
}

func remote(t *testing.T, ln net.Listener, address string, options server.Options) engine.Service {
	s := server.Start(ln, server.Handler(options), server.Config{})
	c, err := client.New(address, client.Options{Token: "admin"})
	must.Do(t, err)
	t.Cleanup(func() {
		must.Do(t, c.Close())
		must.Do(t, s.Stop())
	})
	return c
}

func TestEmbedded(t *testing.T) { conformance.Run(t, embedded) }

func TestOverTCP(t *testing.T) {
	conformance.Run(t, func(t *testing.T, policies []byte, clock *engine.ManualClock) engine.Service {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		must.Do(t, err)
		return remote(t, ln, ln.Addr().String(), server.Options{Service: embedded(t, policies, clock), Tokens: server.Tokens{Admin: []string{"admin"}}})
	})
}

func TestOverTheControlSocket(t *testing.T) {
	conformance.Run(t, func(t *testing.T, policies []byte, clock *engine.ManualClock) engine.Service {
		db := filepath.Join(t.TempDir(), "sluice.db")
		must.Do(t, os.WriteFile(db, nil, 0o600))
		ln, err := socket.Listen(db)
		must.Do(t, err)
		return remote(t, ln, "unix:"+socket.Beside(db), server.Options{Service: embedded(t, policies, clock), Control: true})
	})
}
