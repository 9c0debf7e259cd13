package cli

import (
	"context"
	"os"
	"strings"

	"github.com/sluice/sluice/engine"
)

// withService calls use with the limiter that the global flags name, attached
// or embedded, and lets go of it afterwards.
func (a *app) withService(ctx context.Context, use func(engine.Service) error) error {
	if a.simulation != nil {
		return use(a.simulation.limiter)
	}
	return engine.Errorf(engine.ErrUnavailable, "this build cannot open a limiter")
}

// token returns the secret for --server. No flag takes it, since other users
// can read a process's arguments.
func (a *app) token() (string, error) {
	if a.tokenFile == "" {
		return strings.TrimSpace(a.Getenv("SLUICE_TOKEN")), nil
	}
	text, err := os.ReadFile(a.tokenFile)
	if err != nil {
		return "", invalid("--token-file: %v", err)
	}
	return strings.TrimSpace(string(text)), nil
}
