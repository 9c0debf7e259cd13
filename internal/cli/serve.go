package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/front/metrics"
	"github.com/sluice/sluice/internal/notify"
)

func newServe(a *app) *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run headless, with the HTTP API",
		Long: `Hold the database and answer over HTTP. Other commands and the live view
attach by themselves, and a live view that holds the database hands it over.

Without tokens only this machine can connect, and gets decisions, health and
metrics. With any token, every call but /healthz needs one. A role's token comes
from its file, or from SLUICE_CALLER_TOKEN, SLUICE_VIEWER_TOKEN or SLUICE_ADMIN_TOKEN.
The flags can be set in the environment too: --listen is SLUICE_LISTEN.

A token file's line is TOKEN, NAME TOKEN or, for a caller, NAME TOKEN policies=a,b.
The policies file, the token files and the certificate are read again when they
change, and on SIGHUP.`,
		Example: `  sluice serve
  sluice serve --listen :7070 --caller-token-file caller.token --tls-cert cert.pem --tls-key key.pem
  sluice serve --trusted-proxies 127.0.0.1 --auth-header agent=X-Agent
  sluice serve --git-upstream https://git.example.com --git-listen :8080
  sluice serve --envoy-listen 127.0.0.1:8081
  sluice serve --takeover    # with the running server's other flags`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.readOnly {
				return invalid("serve charges requests, so it cannot be --read-only: give viewers a token with --viewer-token-file")
			}
			config, err := flags.check(cmd.Flags(), a.Getenv)
			if err != nil {
				return err
			}
			a.spareProcessorForSyncs()
			ctx, stop := whileHolding(cmd.Context())
			defer stop()
			err = a.serve(ctx, config)
			if ctx.Err() != nil && errors.Is(err, context.Canceled) {
				return nil
			}
			return err
		},
	}
	flags.add(cmd.Flags())
	return cmd
}

// whileHolding is untilSignal for a process that others depend on. A closed
// pipe on its output does not kill it in the middle of their calls; a second
// signal does.
func whileHolding(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := untilSignal(ctx)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func (a *app) serve(ctx context.Context, config serveConfig) (err error) {
	// From here on SIGHUP does not kill the process, however long the start takes.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	log := slog.New(slog.NewTextHandler(a.Stderr, nil))
	if a.json {
		log = slog.New(slog.NewJSONHandler(a.Stderr, nil))
	}
	s := &server{config: config, log: log}
	options := attach.Options{
		Policies: a.policies, PoliciesImplied: !a.serveChoosesPolicies(), DB: a.fullDBPath(), Sync: a.sync, MaxKeys: a.maxKeys, MaxMemory: a.maxMemory,
		NoRecord: a.noRecord, Record: a.record, Log: log, Listeners: s.describePorts,
		Port: config.api, Version: version(a.Version), NoTakeover: takeoverRefusal(a.Getenv, config.activated),
	}
	if config.hook != nil {
		s.notifier = notify.New(config.hook, log)
		options.Alerts = s.notifier
	}
	if config.takeover {
		options.Predecessor, err = attach.FindPredecessor(ctx, options)
	} else {
		// A second server would most likely find its port taken too, which says less.
		err = attach.CheckNotServed(ctx, a.dbPath())
	}
	if err != nil {
		return err
	}
	err = s.openAndRun(ctx, options, hangups)
	if err != nil && options.Predecessor != nil {
		options.Predecessor.Abandon(err)
	}
	return err
}

func (s *server) openAndRun(ctx context.Context, options attach.Options, hangups <-chan os.Signal) (err error) {
	// The ports come before the database, which a live view or a server may have to give up.
	defer s.closePorts()
	if err := s.openPorts(options.Predecessor); err != nil {
		return err
	}
	s.meters, err = metrics.New(ctx, s.log)
	if err != nil {
		return err
	}
	s.closeMeters = sync.OnceFunc(func() {
		if err := s.meters.Close(); err != nil {
			s.log.Warn("the last metrics were not pushed", "error", err)
		}
	})
	options.OnDenial, options.OnSync = s.meters.OnDenial, s.meters.OnSync
	options.Port = s.ports[0].listener.Addr().(*net.TCPAddr)
	s.limiter, err = attach.Serve(ctx, options)
	if err != nil {
		return err
	}
	defer func() {
		s.closeMeters()
		err = errors.Join(err, s.limiter.Close())
		if err == nil {
			s.log.Info("stopped")
		}
	}()
	return s.run(ctx, hangups)
}
