package fleet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/engine"
)

var (
	scheme      = regexp.MustCompile(`^(?i)(redis|valkey)s?://`)
	urlLike     = regexp.MustCompile(`(?i)://|^\W*(redis|valkey)s?:`)
	validPrefix = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
)

// IsURL reports whether db is meant to name a Valkey or Redis store. A mistyped
// URL counts: taken for a path it would be shown, password and all.
func IsURL(db string) bool { return urlLike.MatchString(db) }

func (c *conn) parseURL(address string) error {
	// The parsers' errors quote the URL, password and all. An unescaped
	// character can also make part of a password pass for a host or path.
	u, urlErr := url.Parse(address)
	opts, err := valkey.ParseURL(address)
	if urlErr != nil || err != nil || !scheme.MatchString(address) || u.User == nil && strings.Contains(address, "@") || strings.Contains(u.Path+u.Fragment, "@") {
		return engine.Errorf(engine.ErrInvalid, "--db is not a valid store URL: write redis://[user:password@]host:port[/number], with any special character of the password percent-encoded")
	}
	c.location = u.Scheme + "://" + u.Host + u.Path
	// These say which store it is. Any other parameter might be secret.
	shown := u.Query()
	maps.DeleteFunc(shown, func(name string, _ []string) bool { return name != "prefix" && name != "master_set" })
	if len(shown) > 0 {
		c.location += "?" + shown.Encode()
	}
	c.prefix = "sluice:"
	if prefix := u.Query().Get("prefix"); prefix != "" {
		if !validPrefix.MatchString(prefix) {
			return engine.Errorf(engine.ErrInvalid, "the store URL's prefix may hold only letters, digits, '.', '_' and '-'")
		}
		c.prefix = prefix + ":"
	}
	// A resent swap would find its own write, take it for another's, and charge again.
	opts.DisableRetry = true
	opts.DisableCache = true
	opts.PipelineMultiplex = -1
	opts.Dialer.Timeout = roundTrip
	opts.ConnWriteTimeout = roundTrip
	opts.ClusterOption.ShardsRefreshInterval = topologyEvery
	if opts.TLSConfig != nil {
		opts.DialCtxFn = dialTLS
	}
	opts.Sentinel.Dialer = opts.Dialer
	opts.Sentinel.TLSConfig = opts.TLSConfig
	opts.Sentinel.Password = u.Query().Get("sentinel_password")
	c.clientOpts = opts
	return nil
}

// dialTLS checks a server's certificate against that server's own host.
// Sentinels and clusters announce bare IP addresses by default, which few
// certificates list, so such a server may show the URL's host instead.
func dialTLS(ctx context.Context, address string, dialer *net.Dialer, forURL *tls.Config) (net.Conn, error) {
	forServer := forURL.Clone()
	forServer.ServerName = "" // the dialer takes it from the address
	link, err := (&tls.Dialer{NetDialer: dialer, Config: forServer}).DialContext(ctx, "tcp", address)
	_, otherHost := errors.AsType[x509.HostnameError](err)
	if _, notIP := netip.ParseAddrPort(address); otherHost && notIP == nil {
		return (&tls.Dialer{NetDialer: dialer, Config: forURL}).DialContext(ctx, "tcp", address)
	}
	return link, err
}
