package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/sim/demo"
	"github.com/sluice/sluice/tui"
)

func newDemo(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch simulated callers being limited",
		Long: `Open the live view on a throw-away database, with simulated callers on the real engine.
It needs no files and leaves none, and does not use --policies, --db or --server.`,
		Example: "  sluice demo",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !a.hasScreen() {
				return invalid("the demo needs a terminal; without one, try 'sluice init' and then 'sluice take usage agent=billing'")
			}
			ctx, stop := untilClosed(cmd.Context())
			defer stop()
			dir, err := os.MkdirTemp("", "sluice-demo-")
			if err != nil {
				return err
			}
			return errors.Join(a.runDemo(ctx, dir), os.RemoveAll(dir))
		},
	}
}

func (a *app) runDemo(ctx context.Context, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	options := attach.Options{Policies: filepath.Join(dir, "policies.toml"), DB: filepath.Join(dir, "sluice.db"), Sync: a.sync, MaxKeys: a.maxKeys, MaxMemory: a.maxMemory}
	policies := demo.Policies(a.Starter)
	if err := createFile(options.Policies, policies); err != nil {
		return err
	}
	if err := demo.Prepare(ctx, options.Policies, options.DB, time.Now()); err != nil {
		return err
	}
	// The user's environment may name a real limiter, which the demo's commands must not reach.
	flags := []string{"--policies", options.Policies}
	if a.db != "" {
		flags = append(flags, "--db", options.DB)
	}
	if a.server != "" {
		flags = append(flags, "--server", "")
	}
	view := a.prepareView(flags)
	view.Demo = true
	session, err := attach.Hold(ctx, options)
	if err != nil {
		return err
	}
	var watched admin.Service = session
	if a.readOnly {
		watched = node.ReadOnly(session)
	}

	ctx, stop := context.WithCancel(ctx)
	var callers sync.WaitGroup
	callers.Go(func() { demo.New(session).Run(ctx) })
	err = tui.Run(ctx, watched, view)
	stop()
	callers.Wait()
	return errors.Join(err, session.Close())
}
