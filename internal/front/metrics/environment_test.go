package metrics

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/test/must"
)

func TestOnlyABadSettingGetsAWarning(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	for name, values := range map[string]struct{ good, bad []string }{
		"OTEL_SDK_DISABLED":                                 {[]string{"", "False", " TRUE "}, []string{"1", "yes"}},
		"OTEL_RESOURCE_ATTRIBUTES":                          {[]string{"a=b, c=d%2Ce", "a="}, []string{"a=b,", "a", "=b", "a=100%", "a=%ff"}},
		"OTEL_METRICS_EXPORTER":                             {[]string{"OTLP, Prometheus"}, []string{"console", "otlp,zipkin"}},
		"OTEL_METRICS_EXEMPLAR_FILTER":                      {[]string{"ALWAYS_OFF"}, []string{"off"}},
		"OTEL_METRIC_EXPORT_INTERVAL":                       {[]string{" 60000"}, []string{"0", "-1", "10s", "99999999999999999999"}},
		"OTEL_METRIC_EXPORT_TIMEOUT":                        {[]string{"0", "9000"}, []string{"-1", "1.5"}},
		"OTEL_EXPORTER_OTLP_PROTOCOL":                       {[]string{"HTTP/Protobuf"}, []string{"http/json", "udp"}},
		"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT":               {[]string{collector.URL}, []string{"127.0.0.1:1", "http://ann:hunter2@", "://"}},
		"OTEL_EXPORTER_OTLP_COMPRESSION":                    {[]string{"GZIP"}, []string{"zstd"}},
		"OTEL_EXPORTER_OTLP_METRICS_INSECURE":               {[]string{"True"}, []string{"on"}},
		"OTEL_EXPORTER_OTLP_TIMEOUT":                        {[]string{"0"}, []string{"soon"}},
		"OTEL_EXPORTER_OTLP_HEADERS":                        {[]string{"key=hunter2"}, []string{"hunter2"}},
		otlpMetricsPrefix + "TEMPORALITY_PREFERENCE":        {[]string{"Delta"}, []string{"both"}},
		otlpMetricsPrefix + "DEFAULT_HISTOGRAM_AGGREGATION": {[]string{"Explicit_Bucket_Histogram"}, []string{"linear"}},
	} {
		for i, value := range append(values.good, values.bad...) {
			t.Run(name+"="+value, func(t *testing.T) {
				t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
				t.Setenv(name, value)
				var log strings.Builder
				must.Do(t, must.Get(New(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))).Close())
				warned := strings.Contains(log.String(), "level=WARN") && strings.Contains(log.String(), name)
				if isBad := i >= len(values.good); warned != isBad || !isBad && log.Len() > 0 || strings.Contains(log.String(), "hunter2") {
					t.Errorf("the log is %q", &log)
				}
			})
		}
	}
}

func TestEachProcessHasAnInstanceID(t *testing.T) {
	target := func() string { return regexp.MustCompile(`\ntarget_info.*`).FindString(scrape(busy(t))) }
	if first := target(); first == target() || !strings.Contains(first, `service_instance_id="`) || !strings.Contains(first, `service_name="sluice"`) {
		t.Errorf("two nodes are %s", first)
	}
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "service.instance.id=pod-0")
	if got := target(); !strings.Contains(got, `service_instance_id="pod-0"`) {
		t.Error(got)
	}
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "service.instance.id=pod-0,")
	if got := target(); strings.Contains(got, "pod-0") {
		t.Errorf("a part of a bad list was used: %s", got)
	}
}
