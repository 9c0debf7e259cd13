package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/internal/wire/socket"
)

const (
	defaultTimeout = 10 * time.Second
	// Scans, previews and edits take longer the more keys there are.
	operatorTimeout = 2 * time.Minute
	dialTimeout     = 5 * time.Second
	// The server waits twice as long, so it never closes a connection just as
	// a call is sent on it.
	idleTimeout   = time.Minute
	maxIdle       = 256
	maxErrorBytes = 64 << 10
)

// ErrNotSent marks an [engine.ErrUnavailable] after which it is certain that
// nothing was charged or changed, so that the call can be made again.
var ErrNotSent = errors.New("the call was not sent")

// ErrNoAnswer marks one after which the call may have taken effect. With an id it can be made again.
var ErrNoAnswer = errors.New("the call was not answered")

// Options configure a [Client]. The zero value suits a server on loopback
// that has no tokens.
type Options struct {
	Token string
	// Timeout bounds each call that a caller may make, beyond any wait for room, and defaults to 10s.
	Timeout time.Duration
	// TLS is for a private certificate authority.
	TLS *tls.Config
}

// Client is an [admin.Service] in another process, and has all of its methods.
// It is safe for concurrent use, and works best when a whole program shares one.
//
// Its errors are of the classes of [engine.Fault]. It sends a call a second
// time only if that cannot charge or change anything twice.
type Client struct {
	calls
	address   string
	base      url.URL
	header    http.Header
	transport *http.Transport // used bare, so no redirect is ever followed
	isSocket  bool
	timeout   time.Duration

	takes       *merger[engine.Result]
	settlements *merger[wire.Settled]
}

var _ admin.Service = (*Client)(nil)

// New returns a client for http://HOST:PORT, https://HOST:PORT, a bare
// HOST:PORT, or unix:PATH for a control socket. It does not connect yet.
func New(address string, options Options) (*Client, error) {
	c := &Client{
		address: address,
		header:  http.Header{"Content-Type": {"application/json"}, "User-Agent": {"sluice"}},
		timeout: cmp.Or(options.Timeout, defaultTimeout),
		transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:     options.TLS,
			TLSHandshakeTimeout: dialTimeout,
			MaxIdleConnsPerHost: maxIdle,
			IdleConnTimeout:     idleTimeout,
			DisableCompression:  true,
			ReadBufferSize:      32 << 10,
			WriteBufferSize:     32 << 10,
		},
	}
	c.calls = c.forward
	c.takes = newMerger(c, wire.Batch, wire.ParseResults, func(err error) engine.Result { return engine.Result{Err: err} })
	c.settlements = newMerger(c, wire.Settlements, wire.ParseSettled, func(err error) wire.Settled { return wire.Settled{Err: err} })
	if options.Token != "" {
		tokens, err := access.ParseTokens("the token", strings.TrimSpace(options.Token))
		if err != nil {
			return nil, err
		}
		c.header.Set("Authorization", "Bearer "+tokens[0].Secret)
	}
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		c.address = path
		c.base = url.URL{Scheme: "http", Host: "localhost"}
		c.isSocket = true
		c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx, path) }
		c.transport.ExpectContinueTimeout = 2 * max(c.timeout, operatorTimeout) // never
		return c, nil
	}
	base, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	c.address = base.String()
	c.base = *base
	if !wire.IsLoopback(base.Host) {
		c.transport.Proxy = http.ProxyFromEnvironment
	}
	return c, nil
}

// parseAddress never repeats the address in an error, in case it holds a secret.
func parseAddress(address string) (*url.URL, error) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, engine.Errorf(engine.ErrInvalid, "the server's address is not a URL like http://127.0.0.1:7070")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, engine.Errorf(engine.ErrInvalid, "the server's URL cannot hold a user, a password or a query: a token goes in SLUICE_TOKEN or --token-file")
	}
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), ""
	return base, nil
}

// Close frees the idle connections. Calls in flight go on.
func (c *Client) Close() error {
	c.transport.CloseIdleConnections()
	return nil
}

// exchange sends a call and hands the whole answer to decode, which must not keep it.
func (c *Client) exchange(ctx context.Context, route wire.Spec, query string, body []byte, decode func(answer []byte) error) error {
	resp, err := c.open(ctx, route, query, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer := wire.Buffer()
	defer wire.Recycle(answer)
	if _, err := answer.ReadFrom(resp.Body); err != nil {
		return c.broken(err, true)
	}
	if err := decode(answer.Bytes()); err != nil {
		return c.foreign(err)
	}
	return nil
}

// open sends a call and returns its answer if that is a 200 or a denial.
func (c *Client) open(ctx context.Context, route wire.Spec, query string, body []byte) (*http.Response, error) {
	// The server would hang up in mid-request, which could pass for an outage.
	if len(body) > wire.MaxRequestBytes && !c.isSocket {
		return nil, engine.Errorf(engine.ErrInvalid, "the request is larger than 1 MiB")
	}
	target := c.base
	target.Path += route.Path
	target.RawQuery = query
	req := &http.Request{Method: route.Method, URL: &target, Header: c.header}
	if len(body) > 0 {
		req.ContentLength = int64(len(body))
		// With GetBody, net/http moves a POST to another connection only if
		// not a byte of it was written.
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
	var sent atomic.Bool
	trace := httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}
	if c.isSocket {
		// The process behind a socket may hand the database over at any moment.
		// Holding the body back until it asks leaves no doubt about whether it
		// took the call, and once it has asked, it answers before it leaves.
		trace = httptrace.ClientTrace{Got100Continue: func() { sent.Store(true) }}
		req.Header = c.header.Clone()
		if len(body) > 0 {
			req.Header.Set("Expect", "100-continue")
		}
	}
	resp, err := c.transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, &trace)))
	if err != nil {
		return nil, c.broken(err, sent.Load())
	}
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusTooManyRequests && route == wire.Take {
		return resp, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	var refusal engine.Error
	if wire.DecodeAnswer(text, &refusal) != nil || refusal.Fault == "" {
		return nil, c.foreign(fmt.Errorf("status %d", resp.StatusCode))
	}
	return nil, &refusal
}

func (c *Client) foreign(cause error) error {
	return engine.Errorf(engine.ErrUnavailable, "the answer from %s is not one of sluice's: %v", c.address, cause)
}

// brokenCall is a call that got no answer.
type brokenCall struct {
	message string
	cause   error
	sent    bool
}

func (c *Client) broken(cause error, sent bool) error {
	message := "cannot reach sluice at %s: %v"
	if sent {
		message = "no answer from sluice at %s, though the call may have taken effect: %v"
	}
	return &brokenCall{fmt.Sprintf(message, c.address, cause), cause, sent}
}

func (b *brokenCall) Error() string { return b.message }

func (b *brokenCall) Unwrap() []error {
	causes := []error{&engine.Error{Fault: engine.ErrUnavailable, Message: b.message, NotApplied: !b.sent}, b.cause}
	if b.sent {
		return append(causes, ErrNoAnswer)
	}
	return append(causes, ErrNotSent)
}

// worthRepeating reports whether a connection broke under a call that still has time.
func worthRepeating(ctx context.Context, err error) bool {
	return errors.Is(err, ErrNoAnswer) && ctx.Err() == nil
}

// afterRepeat keeps the first error if the second would claim that nothing was sent.
func afterRepeat(first, second error) error {
	if errors.Is(second, ErrNotSent) {
		return first
	}
	return second
}
