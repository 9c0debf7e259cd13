package conformance_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/test/conformance"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/wire/socket"
)

func embedded(t *testing.T, policies []byte, clock *engine.ManualClock) admin.Service {
	n, err := node.InMemory("policies.toml", policies, clock)
	must.Do(t, err)
	return n
}

func remote(t *testing.T, ln net.Listener, address string, options httpapi.Options) admin.Service {
	s := front.Start(ln, httpapi.Handler(options), front.Config{IsShort: httpapi.IsDecision})
	c, err := client.New(address, client.Options{Token: "admin"})
	must.Do(t, err)
	t.Cleanup(func() {
		must.Do(t, c.Close())
		must.Do(t, s.Stop())
	})
	return c
}

func TestEmbedded(t *testing.T) { conformance.Run(t, embedded) }

// bareEngine has the engine's methods. The other ones of a service lie deeper, and are nil.
type bareEngine struct {
	*engine.Engine
	lacking
}

type lacking struct{ admin.Service }

func (b bareEngine) Limits(context.Context) ([]engine.Limit, error) { return b.Engine.Limits(), nil }

func (b bareEngine) Override(ctx context.Context, edit admin.OverrideEdit) (admin.Change, error) {
	return admin.Change{}, b.Engine.Override(ctx, edit.Override)
}

func TestABareEngine(t *testing.T) {
	conformance.RunAsCaller(t, func(t *testing.T, policies []byte, clock *engine.ManualClock) admin.Service {
		limits := must.Get(policy.Parse("policies.toml", policies))
		return bareEngine{Engine: must.Get(engine.New(engine.Options{Clock: clock, Limits: limits}))}
	})
}

func TestOverTCP(t *testing.T) {
	conformance.Run(t, func(t *testing.T, policies []byte, clock *engine.ManualClock) admin.Service {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		must.Do(t, err)
		return remote(t, ln, ln.Addr().String(), httpapi.Options{Service: embedded(t, policies, clock), Tokens: access.Tokens{Admin: []access.Token{{Secret: "admin"}}}})
	})
}

func TestOverTheControlSocket(t *testing.T) {
	conformance.Run(t, func(t *testing.T, policies []byte, clock *engine.ManualClock) admin.Service {
		db := filepath.Join(t.TempDir(), "sluice.db")
		must.Do(t, os.WriteFile(db, nil, 0o600))
		ln, err := socket.Listen(db)
		must.Do(t, err)
		return remote(t, ln, "unix:"+socket.Beside(db), httpapi.Options{Service: embedded(t, policies, clock), Control: true})
	})
}
