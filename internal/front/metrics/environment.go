package metrics

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A reader returns a variable's value as the SDK should see it, which is empty
// for one to ignore, and an error if it is not all that was asked for.
type reader func(value string) (string, error)

// cleanEnvironment applies OpenTelemetry's rules to its variables: case does not
// matter in a choice, and a bad value is ignored with a warning. It rewrites the
// environment because the SDK reads that itself, and follows only some of the rules.
func cleanEnvironment(log *slog.Logger) {
	clean := func(name string, read reader) {
		value := strings.TrimSpace(os.Getenv(name))
		var err error
		if value != "" {
			value, err = read(value)
		}
		if err != nil {
			log.Warn("ignoring a bad setting", "variable", name, "error", err)
		}
		if value != os.Getenv(name) {
			_ = os.Setenv(name, value) // it came from there, so it fits
		}
	}
	cleanBoth := func(name string, read reader) {
		clean(otlpPrefix+name, read)
		clean(otlpMetricsPrefix+name, read)
	}
	clean("OTEL_SDK_DISABLED", boolean)
	clean("OTEL_RESOURCE_ATTRIBUTES", attributes)
	clean("OTEL_METRICS_EXPORTER", someOf("otlp", "prometheus", "none"))
	clean("OTEL_METRICS_EXEMPLAR_FILTER", oneOf("always_on", "always_off", "trace_based"))
	clean("OTEL_METRIC_EXPORT_INTERVAL", interval)
	clean("OTEL_METRIC_EXPORT_TIMEOUT", timeout)
	clean(otlpMetricsPrefix+"TEMPORALITY_PREFERENCE", oneOf("cumulative", "delta", "lowmemory"))
	clean(otlpMetricsPrefix+"DEFAULT_HISTOGRAM_AGGREGATION", oneOf("explicit_bucket_histogram", "base2_exponential_bucket_histogram"))
	cleanBoth("PROTOCOL", oneOf("http/protobuf", "grpc"))
	cleanBoth("ENDPOINT", endpoint) // it depends on the protocol
	cleanBoth("COMPRESSION", oneOf("gzip", "none"))
	cleanBoth("INSECURE", boolean)
	cleanBoth("TIMEOUT", timeout)
}

func oneOf(choices ...string) reader {
	return func(value string) (string, error) {
		if choice := strings.ToLower(value); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", fmt.Errorf("%.40q is not one of %s", value, strings.Join(choices, ", "))
	}
}

// someOf keeps the known members of a list.
func someOf(choices ...string) reader {
	return func(value string) (string, error) {
		var known []string
		var errs []error
		for member := range strings.SplitSeq(value, ",") {
			choice, err := oneOf(choices...)(strings.TrimSpace(member))
			errs = append(errs, err)
			if err == nil {
				known = append(known, choice)
			}
		}
		return strings.Join(known, ","), errors.Join(errs...)
	}
}

// boolean makes a bad value false, so it does not give way to a more general variable.
func boolean(value string) (string, error) {
	value, err := oneOf("true", "false")(value)
	return strconv.FormatBool(value == "true"), err
}

func interval(value string) (string, error) {
	if ms, err := strconv.ParseInt(value, 10, 32); err != nil || ms <= 0 {
		return "", fmt.Errorf("%.40q is not a whole number of milliseconds from 1 to %d", value, math.MaxInt32)
	}
	return value, nil
}

// timeout reads 0 as no limit.
func timeout(value string) (string, error) {
	if strings.Trim(value, "0") == "" {
		return strconv.Itoa(math.MaxInt32), nil
	}
	return interval(value)
}

// attributes ignores the whole list if any of it is bad.
func attributes(value string) (string, error) {
	for i, pair := range strings.Split(value, ",") {
		key, encoded, found := strings.Cut(pair, "=")
		decoded, err := url.PathUnescape(encoded)
		if !found || strings.TrimSpace(key) == "" || err != nil || !utf8.ValidString(key+decoded) {
			return "", fmt.Errorf("item %d is not key=value, with %% only in escapes such as %%2C", i+1)
		}
	}
	return value, nil
}

// endpoint keeps the SDK from pushing to localhost in the place of an address that it cannot read.
// The error leaves the value out, since a URL can hold a password.
func endpoint(value string) (string, error) {
	u, err := url.Parse(value)
	if err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" {
		return value, nil
	}
	if otlpSetting("PROTOCOL") == "grpc" {
		if err == nil {
			return value, nil
		}
		if _, port, _ := net.SplitHostPort(value); port != "" && strings.Trim(port, "0123456789") == "" {
			return "dns:///" + value, nil // gRPC accepts 192.0.2.7:4317, but the SDK only a URL
		}
	}
	return "", errors.New("it is not a URL like http://collector:4318")
}
