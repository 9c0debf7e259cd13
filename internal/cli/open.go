package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/wire"
)

// withService calls use with the limiter that the global flags name, attached
// or embedded, and lets go of it afterwards. Print only after it returns: a slow
// reader, such as a pager, would keep everyone else out of the database.
func (a *app) withService(ctx context.Context, use func(admin.Service) error) error {
	if a.simulation != nil {
		return use(a.simulation.limiter)
	}
	options, err := a.attachOptions()
	if err != nil {
		return err
	}
	releaseOnSuspend()
	session, err := attach.Once(ctx, options)
	if err != nil {
		return err
	}
	err = use(session)
	if closeErr := session.Close(); closeErr != nil {
		return closeErr // what use printed may not have been stored
	}
	return err
}

// perCall returns a limiter that is opened for each call and let go again, so
// that a command which runs or waits for long keeps nobody out of the database.
func (a *app) perCall() wire.Forwarder {
	return func(ctx context.Context, call *wire.Call) error {
		return a.withService(ctx, func(s admin.Service) error { return call.Run(ctx, s) })
	}
}

// look opens the limiter once for a read that takes several calls.
func look[In, Out any](ctx context.Context, a *app, read func(admin.Service, context.Context, In) (Out, error), in In) (out Out, err error) {
	err = a.looking().withService(ctx, func(s admin.Service) error {
		out, err = read(s, ctx, in)
		return err
	})
	return out, err
}

// looking returns the app for calls that only read, and so must leave the store as it is.
func (a *app) looking() *app {
	looker := *a
	looker.onlyLooks = true
	return &looker
}

// attachOptions names the limiter as the global flags do.
func (a *app) attachOptions() (options attach.Options, err error) {
	options = attach.Options{
		Policies: a.policies, PoliciesImplied: !a.policiesNamed, Adopt: a.adopts, Replaces: a.replaces, DB: a.fullDBPath(),
		Server: a.server, ReadOnly: a.onlyLooks, Viewer: a.readOnly, Sync: a.sync, MaxKeys: a.maxKeys, MaxMemory: a.maxMemory,
		NoRecord: a.noRecord, Record: a.record,
		Warn: func(message string) { fmt.Fprintln(a.Stderr, "sluice:", safeLines(message)) },
	}
	if a.server != "" {
		options.Token, err = a.token()
	}
	return options, err
}

// serveChoosesPolicies reports whether serve is told which file to put in force:
// by name, or by being started on the default file and the database beside it.
func (a *app) serveChoosesPolicies() bool {
	_, err := os.Stat(a.policies)
	return a.policiesNamed || a.db == "" && err == nil
}

// token returns the secret for --server. No flag takes it, since other users
// can read a process's arguments.
func (a *app) token() (string, error) {
	if a.tokenFile == "" {
		return strings.TrimSpace(a.Getenv("SLUICE_TOKEN")), nil
	}
	tokens, err := access.ReadTokens(a.tokenFile)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	return tokens[0].Secret, nil
}
