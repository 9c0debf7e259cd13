//go:build unix

package gitproxy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/test/must"
)

const budgetBytes = 32 << 20

func startBounded(t *testing.T, back *httptest.Server) *rig {
	t.Cleanup(back.Close)
	identity := must.Get(access.ParseTrusted([]string{"127.0.0.1"}))
	limiter := must.Get(engine.New(engine.Options{Limits: []engine.Limit{slots("clone", 1)}}))
	proxy := New(Options{Upstream: must.Get(url.Parse(back.URL)), Limiter: limiter, Identity: identity, MaxTransfers: 200})
	r := &rig{T: t, engine: limiter}
	r.proxy = proxy
	r.listen(identity, budgetBytes, proxy)
	return r
}

// leave sends the start of a request, and keeps the connection open.
func (r *rig) leave(text string) {
	conn := must.Get(net.Dial("tcp", strings.TrimPrefix(r.url, "http://")))
	r.Cleanup(func() { conn.Close() })
	_, _ = io.WriteString(conn, text) // the proxy may refuse it midway
}

func liveBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

func TestStalledPostsHoldBoundedMemory(t *testing.T) {
	r := startBounded(t, httptest.NewServer(echo))
	stalled := fmt.Sprintf("POST /a.git/git-upload-pack HTTP/1.1\r\nHost: x\r\nX-Forwarded-For: 192.0.2.1\r\nContent-Length: %d\r\n\r\n%s", maxSniff, strings.Repeat("0", maxSniff-1))
	before := liveBytes()
	for range 30 {
		r.leave(stalled)
	}
	request := bodies["v2 clone"].text
	resp, text := r.do(http.MethodPost, "/a.git/git-upload-pack", nil, strings.NewReader(request)) //nolint:bodyclose // do closes it
	if text != request {
		t.Errorf("another client's clone got %s", resp.Status)
	}
	if grown := liveBytes() - before; grown > budgetBytes {
		t.Errorf("%d MiB are held", grown>>20)
	}
}

func TestOnlySomeTransfersGetLargeBuffers(t *testing.T) {
	const transfers = 180
	var arrived sync.WaitGroup
	arrived.Add(transfers)
	r := startBounded(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_ = http.NewResponseController(w).Flush()
		arrived.Done()
		<-req.Context().Done()
	})))
	before := liveBytes()
	for i := range transfers {
		r.leave(fmt.Sprintf("GET /a.git/info/refs HTTP/1.1\r\nHost: x\r\nX-Forwarded-For: 192.0.2.%d\r\n\r\n", i))
	}
	arrived.Wait()
	if grown := liveBytes() - before; grown > budgetBytes+fastTransfers*largeBuffer*3/2 {
		t.Errorf("%d MiB are held", grown>>20)
	}
}
