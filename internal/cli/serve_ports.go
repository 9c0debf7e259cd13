package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/envoy"
	"github.com/sluice/sluice/internal/front/gitproxy"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/front/metrics"
	"github.com/sluice/sluice/internal/notify"
)

// server puts a limiter behind serve's ports.
type server struct {
	config  serveConfig
	log     *slog.Logger
	meters  *metrics.Metrics
	limiter *attach.Served
	ports   []*port
	// notifier is nil without --notify.
	notifier *notify.Notifier
	// gitProxy is nil without a port for git.
	gitProxy *gitproxy.Proxy
	// metrics serves /metrics, also after closeMeters.
	metrics     http.Handler
	closeMeters func()
}

// port is one way in over TCP.
type port struct {
	name string
	addr *net.TCPAddr
	// filesEach is how many open files a connection can cause.
	filesEach int
	start     func(*port, front.Config) *front.Server
	// trouble is nil for all but Envoy's.
	trouble *envoy.Trouble

	listener *net.TCPListener
	limit    front.Load
	budget   *front.Budget
}

// openPorts gives each port an equal part of the open files, so that a flood
// on one leaves the others alone.
func (s *server) openPorts(predecessor *attach.Predecessor) error {
	s.ports = []*port{{name: "api", addr: s.config.api, filesEach: 1, start: s.startAPI}}
	if s.config.git != nil {
		s.ports = append(s.ports, &port{name: "git", addr: s.config.git, filesEach: 2, start: s.startGit})
	}
	if s.config.envoy != nil {
		trouble := envoy.NewTrouble(engine.RunningClock(0), s.log)
		s.ports = append(s.ports, &port{name: "envoy", addr: s.config.envoy, filesEach: 1, start: s.startEnvoy, trouble: trouble})
	}
	files, err := front.FilesForListeners()
	if err != nil {
		return err
	}
	for _, p := range s.ports {
		p.limit = front.Load{Connections: files / len(s.ports) / p.filesEach, Bytes: s.config.listenerBytes}
		p.budget = front.NewBudget(p.limit, s.log.With("listener", p.name))
	}
	return s.listen(predecessor)
}

func (s *server) describePorts() (listeners []admin.Listener) {
	for _, p := range s.ports {
		l := p.budget.Describe(p.name)
		if p.trouble != nil {
			l.Envoy = p.trouble.Describe()
		}
		listeners = append(listeners, l)
	}
	listeners[0].CredentialsError = s.config.credentials.Problem()
	return listeners
}

func (s *server) closePorts() {
	for _, p := range s.ports {
		if p.listener != nil {
			p.listener.Close()
		}
	}
}

func (s *server) startAPI(p *port, config front.Config) *front.Server {
	config.IsShort = httpapi.IsDecision
	handler := httpapi.Handler(httpapi.Options{Service: s.limiter, Tokens: s.config.credentials, Auth: s.config.auth, Metrics: s.metrics, Log: s.log})
	return front.Start(p.listener, handler, config)
}

func (s *server) startGit(p *port, config front.Config) *front.Server {
	s.log.Info("proxying git", "git_url", s.url(p), "upstream", s.config.upstream.Redacted())
	config.Transfers = true
	config.OnStop = s.gitProxy.StopWaiting // the other ports go on for longer
	return front.Start(p.listener, s.gitProxy, config)
}

func (s *server) startEnvoy(p *port, config front.Config) *front.Server {
	s.log.Info("answering Envoy", "envoy_address", p.listener.Addr().String())
	services := envoy.Services(envoy.Options{Take: s.limiter.TakeJoint, Health: s.limiter.Health, Tokens: s.config.credentials.Tokens, Trouble: p.trouble})
	return front.StartGRPC(p.listener, services, p.trouble.NoteFailure, config)
}

func (s *server) url(p *port) string {
	if s.config.secure() {
		return "https://" + p.listener.Addr().String()
	}
	return "http://" + p.listener.Addr().String()
}

// prepare does all that can fail, and all that a predecessor's last calls need.
func (s *server) prepare() error {
	s.metrics = s.limiter.Metrics(s.meters)
	errs := []error{s.meters.Observe(s.limiter), s.meters.ObserveFullness(s.limiter.Fullness), s.meters.ObserveCredentials(s.config.credentials.Problem)}
	for _, p := range s.ports {
		errs = append(errs, s.meters.ObserveListener(p.name, p.budget))
		if p.trouble != nil {
			errs = append(errs, s.meters.ObserveEnvoy(p.trouble.Describe))
		}
		if p.name == "git" {
			s.gitProxy = gitproxy.New(gitproxy.Options{
				Upstream: s.config.upstream, Limiter: s.limiter, Identity: s.config.auth.Identity, MaxTransfers: p.limit.Connections, Log: s.log,
			})
			s.gitProxy.AnswerPredecessor(s.limiter.Relayed)
		}
	}
	if s.notifier != nil {
		errs = append(errs, s.meters.ObserveAlerts(s.notifier.Health))
		s.notifier.AnswerPredecessor(s.limiter.Relayed)
	}
	return errors.Join(errs...)
}

func (s *server) startPorts() (servers []*front.Server) {
	for _, p := range s.ports {
		config := front.Config{TLS: s.config.credentials.TLS(), Budget: p.budget, Identity: s.config.auth.Identity, OnStop: s.limiter.StopWaiting, Log: s.log}
		servers = append(servers, p.start(p, config))
	}
	return servers
}

// run serves until ctx ends, a port fails or another server has taken over, and reloads on each hangup.
func (s *server) run(ctx context.Context, hangups <-chan os.Signal) error {
	status, err := s.limiter.Status(ctx)
	if err := errors.Join(err, s.prepare(), ctx.Err()); err != nil {
		return err
	}
	if err := s.limiter.Begin(); err != nil {
		return err
	}
	if s.notifier != nil {
		s.notifier.Start(s.limiter)
		defer s.notifier.Close()
	}
	servers := s.startPorts()
	tellSystemd(s.log, unitReady)
	s.log.Info("serving", "url", s.url(s.ports[0]), "db", status.Store.Location, "policies", status.Policies, "limits", len(status.Limits),
		"processors", runtime.GOMAXPROCS(0))
	isRemote := func(addr *net.TCPAddr) bool { return !addr.IP.IsLoopback() }
	if !s.config.secure() && slices.ContainsFunc(s.config.tokenAddresses(), isRemote) {
		s.log.Warn("tokens cross the network unencrypted: see --tls-cert")
	}

	var reloading sync.WaitGroup
	defer reloading.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reloading.Go(func() { s.reloadOn(ctx, hangups) })
	reloading.Go(func() { s.config.credentials.Watch(ctx, s.log) })
	return s.serveUntilReplaced(ctx, servers)
}

func (s *server) reloadOn(ctx context.Context, hangups <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			s.reload(ctx)
		}
	}
}

func (s *server) reload(ctx context.Context) {
	tellSystemd(s.log, unitReloading())
	defer tellSystemd(s.log, unitReady)
	policiesErr := s.limiter.Reload(ctx) // it logs its own failures
	if s.config.credentials.Reload(s.log) && policiesErr == nil {
		s.log.Info("reloaded")
	}
}
