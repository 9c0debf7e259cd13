package cli

import (
	"fmt"
	"math"
	"net"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/access/credentials"
	"github.com/sluice/sluice/internal/front/forwardauth"
	"github.com/sluice/sluice/internal/notify"
)

// serveFlags are serve's flags as typed.
type serveFlags struct {
	listen                            string
	callerFile, viewerFile, adminFile string
	tlsCert, tlsKey                   string
	trusted, authAddress, authHeaders []string
	gitUpstream, gitListen            string
	notify                            string
	envoyListen                       string
	listenerMemory                    string
	takeover                          bool
}

// serveConfig is what they mean.
type serveConfig struct {
	api         *net.TCPAddr
	credentials *credentials.Set
	// hook is nil without --notify.
	hook          *notify.Hook
	listenerBytes int
	auth          forwardauth.Sources
	// git and upstream are nil without a git proxy.
	git      *net.TCPAddr
	upstream *url.URL
	// envoy is nil without a port for Envoy.
	envoy    *net.TCPAddr
	takeover bool
	// activated has the sockets from systemd, by port.
	activated map[string]*net.TCPListener
}

func (c serveConfig) secure() bool { return c.credentials.TLS() != nil }

// tokenAddresses are those of the ports whose callers show tokens.
func (c serveConfig) tokenAddresses() []*net.TCPAddr {
	if c.envoy == nil {
		return []*net.TCPAddr{c.api}
	}
	return []*net.TCPAddr{c.api, c.envoy}
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7070", "serve HTTP on `ADDR`")
	flags.BoolVar(&f.takeover, "takeover", false, "take the ports and the database from a running server, if there is one, and drop no call")
	flags.StringVar(&f.callerFile, "caller-token-file", "", "`FILE` of tokens that may take, peek, renew and release")
	flags.StringVar(&f.viewerFile, "viewer-token-file", "", "`FILE` of tokens that may peek and read")
	flags.StringVar(&f.adminFile, "admin-token-file", "", "`FILE` of tokens that may do everything")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with the certificate in `FILE`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "the certificate's private key `FILE`")
	flags.StringSliceVar(&f.trusted, "trusted-proxies", nil, "believe the X-Forwarded headers from these `ADDRS` and ranges")
	flags.StringSliceVar(&f.authAddress, "auth-address", []string{"client"}, "forward auth gives the client's address to attribute `NAME`")
	flags.StringSliceVar(&f.authHeaders, "auth-header", nil, "forward auth reads an attribute from a header: `NAME=HEADER`")
	flags.StringVar(&f.gitUpstream, "git-upstream", "", "proxy git to the server at `URL`")
	flags.StringVar(&f.gitListen, "git-listen", "", "serve the git proxy on `ADDR`")
	flags.StringVar(&f.envoyListen, "envoy-listen", "", "answer Envoy's rate limit calls, over gRPC, on `ADDR`")
	flags.StringVar(&f.listenerMemory, "listener-memory", "256MiB", "the connections and requests on each port may hold `SIZE`")
	flags.StringVar(&f.notify, "notify", "", "post alerts to the webhook at `URL`; SLUICE_NOTIFY keeps it out of the process list")
	flags.VisitAll(func(flag *pflag.Flag) { fromEnv(flags, flag.Name) })
}

func (f *serveFlags) check(flags *pflag.FlagSet, getenv func(string) string) (c serveConfig, err error) {
	c.takeover = f.takeover
	c.activated, err = activatedPorts(flags)
	if err != nil {
		return c, err
	}
	c.api, err = listenAddress("--listen", f.listen)
	if err != nil {
		return c, err
	}
	if f.envoyListen != "" {
		c.envoy, err = listenAddress("--envoy-listen", f.envoyListen)
		if err != nil {
			return c, err
		}
	}
	c.credentials, err = credentials.Load(credentials.Sources{
		CallerFile: f.callerFile, ViewerFile: f.viewerFile, AdminFile: f.adminFile, CertFile: f.tlsCert, KeyFile: f.tlsKey,
		Getenv: getenv, Addresses: c.tokenAddresses(),
	})
	if err != nil {
		return c, err
	}
	c.auth, err = f.forwardAuth()
	if err != nil {
		return c, err
	}
	c.listenerBytes, err = f.listenerBytes()
	if err != nil {
		return c, err
	}
	if f.notify != "" {
		c.hook, err = notify.ParseHook(f.notify)
		if err != nil {
			return c, invalid("--notify or SLUICE_NOTIFY is %v", err)
		}
	}
	c.git, c.upstream, err = f.gitProxy()
	return c, err
}

func (f *serveFlags) listenerBytes() (int, error) {
	// With less, one client's half would not hold the largest git request.
	const least = 32 << 20
	size, err := humanize.ParseBytes(f.listenerMemory)
	if err != nil || size < least {
		return 0, invalid("--listener-memory: %.40q is not a size of at least 32MiB", f.listenerMemory)
	}
	return int(min(size, math.MaxInt)), nil
}

func listenAddress(flag, text string) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", text)
	if err != nil || text == "" {
		return nil, invalid("%s: %.80q is not an address to listen on: write it like 127.0.0.1:7070 or :7070", flag, text)
	}
	return addr, nil
}

func (f *serveFlags) forwardAuth() (auth forwardauth.Sources, err error) {
	auth.Identity, err = access.ParseTrusted(f.trusted)
	if err != nil {
		return auth, fmt.Errorf("--trusted-proxies: %w", err)
	}
	auth.Headers, err = engine.ParseAttrs(trimEach(f.authHeaders)...)
	if err != nil {
		return auth, fmt.Errorf("--auth-header: %w", err)
	}
	auth.Address = trimEach(f.authAddress)
	return auth, auth.Validate()
}

func trimEach(items []string) (trimmed []string) {
	for _, item := range items {
		item = strings.TrimSpace(item)
		if item != "" {
			trimmed = append(trimmed, item)
		}
	}
	return trimmed
}

func (f *serveFlags) gitProxy() (*net.TCPAddr, *url.URL, error) {
	switch {
	case f.gitUpstream == "" && f.gitListen == "":
		return nil, nil, nil
	case f.gitUpstream == "" || f.gitListen == "":
		return nil, nil, invalid("--git-upstream and --git-listen go together")
	}
	upstream, err := url.Parse(f.gitUpstream)
	switch {
	case err != nil || upstream.Hostname() == "" || upstream.Scheme != "http" && upstream.Scheme != "https":
		return nil, nil, invalid("--git-upstream is not a URL like https://git.example.com")
	case upstream.User != nil:
		return nil, nil, invalid("--git-upstream cannot hold a user or password: each git client sends its own")
	}
	addr, err := listenAddress("--git-listen", f.gitListen)
	return addr, upstream, err
}
