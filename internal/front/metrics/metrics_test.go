package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	"google.golang.org/grpc"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

const policies = `
[limits]
clone.per-client = { kind = "slots", per = ["client"], cap = 1, ban = { after = 2, for = "1h" } }
clone.trial = { kind = "window", per = [], cap = 1, window = "1d", shadow = true }
`

func client(name string) engine.Attrs { return engine.Attrs{{Name: "client", Value: name}} }

// busy returns the metrics of a limiter that has seen some clones.
func busy(t *testing.T) *Metrics {
	dir := t.TempDir()
	m := must.Get(New(t.Context(), slog.New(slog.DiscardHandler)))
	options := attach.Options{Policies: filepath.Join(dir, "p.toml"), DB: filepath.Join(dir, "db"), OnDenial: m.OnDenial, OnSync: m.OnSync}
	n := must.Get(attach.Embed(t.Context(), must.Get(options, os.WriteFile(options.Policies, []byte(policies), 0o600))))
	t.Cleanup(func() { n.Close() })
	const hostile = "a\"} 1\nfake_metric{\\"
	for _, name := range []string{"192.0.2.1", "192.0.2.1", "192.0.2.1", hostile, hostile} {
		must.Get(n.Take(t.Context(), engine.Request{Policy: "clone", Attrs: client(name), Cost: 1}))
	}
	queued := make(chan struct{})
	waiter := engine.Request{Policy: "clone", Attrs: client(hostile), Cost: 1, Wait: engine.Hour, OnWait: func(engine.Waiting) { close(queued) }}
	go func() { _, _ = n.Take(t.Context(), waiter) }()
	<-queued
	return must.Get(m, errors.Join(m.Observe(n), m.ObserveFullness(n.Fullness)))
}

func scrape(m *Metrics) string {
	w := httptest.NewRecorder()
	m.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func TestScrape(t *testing.T) {
	text := scrape(busy(t))
	for _, line := range []string{
		`sluice_decisions_total{limit="clone.per-client",outcome="allowed"} 2` + "\n",
		`sluice_decisions_total{limit="clone.per-client",outcome="denied"} 3` + "\n",
		`sluice_decisions_total{limit="clone.trial",outcome="shadow"} 4` + "\n",
		`sluice_rejections_total{key="client=192.0.2.1",limit="clone.per-client",outcome="denied"} 2` + "\n",
		`sluice_rejections_total{key="(all)",limit="clone.trial",outcome="shadow"} 4` + "\n",
		`sluice_slots_in_flight{limit="clone.per-client"} 2` + "\n",
		`sluice_queue_waiting{limit="clone.per-client"} 1` + "\n",
		`sluice_waits_total{limit="clone.per-client",outcome="denied"} 0` + "\n",
		`sluice_queue_longest_wait_seconds{limit="clone.per-client"} `, `sluice_waited_seconds_total{limit="clone.per-client"} 0`,
		`sluice_keys_banned{limit="clone.per-client"} 1` + "\n",
		`sluice_keys{limit="clone.per-client"} 2` + "\n",
		"sluice_reload_failures_total 0\n", "sluice_store_failing 0\n", "sluice_policies_revision 1\n",
		"sluice_sync_duration_seconds_count ", "sluice_database_size_bytes ",
	} {
		if !strings.Contains(text, "\n"+line) {
			t.Errorf("no line %q", line)
		}
	}
	if t.Failed() || strings.Contains(text, "\nfake_metric") || strings.Contains(text, "size_bytes 0\n") {
		t.Error(text)
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	cmd := exec.Command(testenv.Program(t, "promtool"), "check", "metrics")
	cmd.Stdin = strings.NewReader(scrape(busy(t)))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestSeriesAreBoundedAndIdleOnesMakeRoom(t *testing.T) {
	m := busy(t)
	var now time.Time
	m.rejections = newRejections(func() time.Time { return now })
	for i := range 100_000 {
		m.OnDenial(fmt.Sprint("flood.", i/5000), client(fmt.Sprint(i)), false)
	}
	text := scrape(m)
	if series := strings.Count(text, "\nsluice_rejections_total{"); series != maxKeys+20 ||
		!strings.Contains(text, `{key="(other)",limit="flood.0",outcome="denied"} 4800`) {
		t.Errorf("%d series", series)
	}
	now = now.Add(idleAfter)
	m.OnDenial("flood.0", client("7"), false)
	scrape(m)
	m.OnDenial("flood.0", client("new"), false)
	text = scrape(m)
	if strings.Count(text, `_total{key="client=`) != 2 || !strings.Contains(text, `"client=7",limit="flood.0",outcome="denied"} 2`) {
		t.Errorf("after the flood: %.3000s", text)
	}
}

func TestOTLPIsPushedOnlyWhenAskedFor(t *testing.T) {
	for setting, want := range map[string]bool{
		"OTEL_SERVICE_NAME=edge": true, "OTEL_METRICS_EXPORTER=prometheus, otlp": true,
		"OTEL_METRICS_EXPORTER=none": false, "OTEL_SDK_DISABLED=true": false, "OTEL_SDK_DISABLED=TRUE": false, "OTEL_METRICS_EXPORTER=None": false,
		"OTEL_SDK_DISABLED=1": true, "OTEL_METRICS_EXPORTER=otpl": true, "OTEL_RESOURCE_ATTRIBUTES=a=b,": true,
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/json": true, "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=collector:4318": true, "OTEL_METRIC_EXPORT_TIMEOUT=0": true,
	} {
		t.Run(setting, func(t *testing.T) {
			var pushed string
			collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				pushed = r.URL.Path + string(must.Get(io.ReadAll(r.Body)))
			}))
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
			err := busy(t).Close()
			collector.Close()
			if got := strings.HasPrefix(pushed, "/v1/metrics") && strings.Contains(pushed, "sluice.decisions"); got != want || err != nil {
				t.Errorf("pushed: %v, with error %v", got, err)
			}
		})
	}
}

type grpcCollector struct {
	otlp.UnimplementedMetricsServiceServer
	pushed chan string
}

func (c grpcCollector) Export(_ context.Context, req *otlp.ExportMetricsServiceRequest) (*otlp.ExportMetricsServiceResponse, error) {
	c.pushed <- req.String()
	return &otlp.ExportMetricsServiceResponse{}, nil
}

func TestOTLPOverGRPC(t *testing.T) {
	ln, server, collector := must.Get(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer(), grpcCollector{pushed: make(chan string, 1)}
	otlp.RegisterMetricsServiceServer(server, collector)
	go func() { _ = server.Serve(ln) }()
	defer server.Stop()
	t.Setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", ln.Addr().String())
	t.Setenv("OTEL_EXPORTER_OTLP_INSECURE", "True")
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "GRPC")
	t.Setenv("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "http/json")
	if err := busy(t).Close(); err != nil || len(collector.pushed) == 0 || !strings.Contains(<-collector.pushed, "client=192.0.2.1") {
		t.Errorf("no rejections were pushed: %v", err)
	}
}
