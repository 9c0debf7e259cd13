package cli

import (
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/envoy"
	"github.com/sluice/sluice/internal/show"
)

func (s *server) startEnvoy(p *port, config front.Config) *front.Server {
	s.log.Info("answering Envoy", "envoy_address", p.listener.Addr().String())
	services := envoy.Services(envoy.Options{Take: s.limiter.TakeJoint, Health: s.limiter.Health, Tokens: s.config.credentials.Tokens, Trouble: p.trouble})
	return front.StartGRPC(p.listener, services, config)
}

// envoyTrouble gives status its lines. t may be nil.
func envoyTrouble(t *admin.EnvoyTrouble) (lines []string) {
	if t == nil {
		return nil
	}
	for _, u := range t.UnknownDomains {
		lines = append(lines, "UNKNOWN DOMAIN, "+show.Wait(u.Ago)+" ago: "+show.UnknownDomain(u))
	}
	if t.Failures > 0 {
		lines = append(lines, "FAILED: "+show.EnvoyFailures(t))
	}
	return lines
}
