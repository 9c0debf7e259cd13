package gitproxy

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

// Large buffers let a pack cross in few system calls, but only so many
// transfers at once get them.
const (
	largeBuffer   = 512 << 10
	smallBuffer   = 32 << 10
	fastTransfers = 32
)

// upstream passes requests on to the git server.
type upstream struct {
	fast, lean http.Handler
	fastInUse  chan struct{}
}

func newUpstream(o Options) *upstream {
	return &upstream{
		fast:      newReverseProxy(o, largeBuffer, fastTransfers),
		lean:      newReverseProxy(o, smallBuffer, o.MaxTransfers),
		fastInUse: make(chan struct{}, fastTransfers),
	}
}

// A forwarding is what the reverse proxies, which are shared, know of one request.
type forwarding struct {
	inspect func(*http.Response) error
	err     error
}

type forwardingKey struct{}

func forwardingOf(r *http.Request) *forwarding {
	return r.Context().Value(forwardingKey{}).(*forwarding)
}

// forward lets inspect read or change the answer before w gets it. If there is
// no answer, or inspect returns an error, it writes nothing and returns the error.
func (u *upstream) forward(w http.ResponseWriter, r *http.Request, inspect func(*http.Response) error) error {
	f := &forwarding{inspect: inspect}
	r = r.WithContext(context.WithValue(r.Context(), forwardingKey{}, f))
	select {
	case u.fastInUse <- struct{}{}:
		defer func() { <-u.fastInUse }()
		u.fast.ServeHTTP(w, r)
	default:
		u.lean.ServeHTTP(w, r)
	}
	return f.err
}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte       { return *p.pool.Get().(*[]byte) }
func (p *bufferPool) Put(buffer []byte) { p.pool.Put(&buffer) }

func newReverseProxy(o Options, bufferSize, connections int) http.Handler {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = nil
	transport.DisableCompression = true
	transport.MaxIdleConnsPerHost = fastTransfers
	// This also counts dials, which go on after their request has been given up.
	transport.MaxConnsPerHost = connections
	transport.ReadBufferSize = bufferSize / 2 // spans many of the upstream's chunks
	// HTTP/2 would take in megabytes for each client that has stopped reading.
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	transport.TLSClientConfig = nil // the clone's offers HTTP/2
	return &httputil.ReverseProxy{
		Transport:  transport,
		BufferPool: &bufferPool{sync.Pool{New: func() any { return new(make([]byte, bufferSize)) }}},
		ErrorLog:   slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
		Rewrite:    o.rewrite,
		ModifyResponse: func(resp *http.Response) error {
			keepRedirectInside(resp, o.Upstream)
			return forwardingOf(resp.Request).inspect(resp)
		},
		ErrorHandler: func(_ http.ResponseWriter, r *http.Request, err error) { forwardingOf(r).err = err },
	}
}

func (o Options) rewrite(r *httputil.ProxyRequest) {
	r.SetURL(o.Upstream)
	isTrusted := o.Identity.Trusts(r.In)
	if isTrusted {
		r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	}
	r.SetXForwarded()
	for _, name := range []string{"X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := r.In.Header[name]; isTrusted && values != nil {
			r.Out.Header[name] = values
		}
	}
	// An upgraded connection would be a tunnel for clones that nobody counts.
	r.Out.Header.Del("Upgrade")
	r.Out.Header.Del("Connection")
	// Reading the body is what tells the client to continue.
	r.Out.Header.Del("Expect")
}

// keepRedirectInside turns a redirect to the upstream into one to the proxy,
// since git makes all later requests wherever its first was redirected.
func keepRedirectInside(resp *http.Response, upstream *url.URL) {
	target, err := resp.Location()
	if err != nil || target.Scheme != upstream.Scheme || target.Host != upstream.Host {
		return
	}
	inside, ok := strings.CutPrefix(target.RequestURI(), strings.TrimSuffix(upstream.EscapedPath(), "/")+"/")
	if ok && !strings.HasPrefix(inside, "/") { // two slashes would name a host
		resp.Header.Set("Location", "/"+inside)
	}
}
