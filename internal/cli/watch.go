package cli

import (
	"errors"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/tui"
)

// watch is the bare command.
func (a *app) watch(cmd *cobra.Command, _ []string) error {
	if a.json || !a.hasScreen() {
		return a.printStatus(cmd.Context())
	}
	options, err := a.attachOptions()
	if err != nil {
		return err
	}
	ctx, stop := untilClosed(cmd.Context())
	defer stop()
	view := a.prepareView(limiterFlags(cmd))
	session, err := attach.Hold(ctx, options)
	if err != nil {
		return err
	}
	// A wrong address or token is a mistake to report, and not an outage to wait out.
	_, err = session.Health(ctx)
	if err == nil {
		err = tui.Run(ctx, session, view)
	}
	return errors.Join(err, session.Close())
}

func (a *app) hasScreen() bool {
	return isTerminal(a.Stdin) && isTerminal(a.Stdout) && a.Getenv("TERM") != "dumb"
}

// prepareView comes before the database is opened, so that the view is never stopped with it.
func (a *app) prepareView(flags []string) tui.Options {
	awaitForeground()
	return tui.Options{By: a.user(), Flags: flags, Suspend: suspendView, SuspendRequests: suspendRequests()}
}

// limiterFlags are the flags that led to the limiter, without any password.
func limiterFlags(cmd *cobra.Command) []string {
	var flags []string
	for _, name := range []string{"policies", "db", "server", "token-file"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			value := flag.Value.String()
			if u, err := url.Parse(value); err == nil && u.User != nil {
				value = u.Redacted()
			}
			flags = append(flags, "--"+name, value)
		}
	}
	return flags
}
