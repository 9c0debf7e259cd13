package metrics

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
)

const (
	otlpPrefix        = "OTEL_EXPORTER_OTLP_"
	otlpMetricsPrefix = otlpPrefix + "METRICS_"
)

// fromEnvironment returns the options that the OTEL_* variables ask for. No
// value of theirs keeps a server from starting.
func fromEnvironment(ctx context.Context, log *slog.Logger) []sdk.Option {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("metrics", "error", err) }))
	// The SDK's warnings have a verbosity of 1.
	otel.SetLogger(funcr.New(func(_, text string) { log.Warn("metrics", "error", text) }, funcr.Options{Verbosity: 1}))
	cleanEnvironment(log)
	// WithService makes up the service.instance.id that tells nodes' series apart. Later options win.
	about, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithService(),
		resource.WithAttributes(attribute.String("service.name", "sluice")), resource.WithFromEnv())
	if err != nil {
		otel.Handle(err)
	}
	options := []sdk.Option{sdk.WithResource(about)}
	if !wantsOTLP() {
		return options
	}
	exporter, err := otlpExporter(ctx)
	if err != nil {
		log.Warn("metrics are not pushed", "error", err)
		return options
	}
	return append(options, sdk.WithReader(sdk.NewPeriodicReader(exporter)))
}

// otlpExporter reads the rest of its settings from the environment itself.
func otlpExporter(ctx context.Context) (sdk.Exporter, error) {
	if otlpSetting("PROTOCOL") == "grpc" {
		return otlpmetricgrpc.New(ctx)
	}
	return otlpmetrichttp.New(ctx)
}

func wantsOTLP() bool {
	if os.Getenv("OTEL_SDK_DISABLED") == "true" {
		return false
	}
	if exporters := os.Getenv("OTEL_METRICS_EXPORTER"); exporters != "" {
		return slices.Contains(strings.Split(exporters, ","), "otlp")
	}
	return otlpSetting("ENDPOINT") != ""
}

func otlpSetting(name string) string {
	return cmp.Or(os.Getenv(otlpMetricsPrefix+name), os.Getenv(otlpPrefix+name))
}
