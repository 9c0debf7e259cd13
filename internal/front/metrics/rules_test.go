package metrics

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

const root = "../../../"

func read(path string) string { return string(must.Get(os.ReadFile(root + path))) }

func promtoolTest(t *testing.T, path string) {
	t.Helper()
	if out, err := exec.Command(testenv.Program(t, "promtool"), "test", "rules", path).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestTheShippedRulesFireWhenTheyShould(t *testing.T) {
	promtoolTest(t, root+"packaging/prometheus-alerts_test.yml")
}

func TestEachShippedRuleIsTestedAndDocumentedAndReadsRealMetrics(t *testing.T) {
	m := busy(t)
	must.Do(t, m.ObserveListener("api", front.NewBudget(front.Load{}, slog.New(slog.DiscardHandler))),
		m.ObserveEnvoy(func() *admin.EnvoyTrouble { return new(admin.EnvoyTrouble) }),
		m.ObserveCredentials(func() string { return "" }),
		m.ObserveAlerts(func() admin.AlertHealth { return admin.AlertHealth{} }))
	rules, text := read("packaging/prometheus-alerts.yml"), scrape(m)
	for _, name := range regexp.MustCompile(`sluice_\w+`).FindAllString(rules+read("docs/alerts.md"), -1) {
		if !regexp.MustCompile(`\n` + name + `[ {]`).MatchString(text) {
			t.Errorf("there is no metric %s", name)
		}
	}
	for _, name := range regexp.MustCompile(`Sluice\w+`).FindAllString(rules, -1) {
		if !strings.Contains(read("packaging/prometheus-alerts_test.yml"), name+"\n") || !strings.Contains(read("docs/alerts.md"), name+"`") {
			t.Errorf("%s lacks a test or its row in docs/alerts.md", name)
		}
	}
}

// scrapeEachMinute returns promtool's input series for the denials that happen before each scrape.
func scrapeEachMinute(t *testing.T, minutes int, denials map[int]map[string]int) (series string) {
	m, now, values := busy(t), time.Now(), map[string][]string{}
	m.rejections = newRejections(func() time.Time { return now })
	for minute := range minutes {
		for name, count := range denials[minute] {
			for range count {
				m.OnDenial("clone.per-client", client(name), false)
			}
		}
		for _, sample := range regexp.MustCompile(`(?m)^(sluice_\w*rejections.*) (\d+)$`).FindAllStringSubmatch(scrape(m), -1) {
			if values[sample[1]] == nil {
				values[sample[1]] = strings.Fields(strings.Repeat("stale ", minutes))
			}
			values[sample[1]][minute] = sample[2]
		}
		now = now.Add(time.Minute)
	}
	for name, samples := range values {
		series += fmt.Sprintf("{series: '%s', values: %s},", name, strings.Join(samples, " "))
	}
	return series
}

func TestTheDocumentedTopClientsQueryCountsABurst(t *testing.T) {
	series := scrapeEachMinute(t, 40, map[int]map[string]int{
		2: {"burst": 500, "steady": 1}, 6: {"steady": 2}, 12: {"steady": 4}, 18: {"burst": 500}, 20: {"steady": 8},
	})
	top := regexp.MustCompile("```promql\n(topk.*)\n").FindStringSubmatch(read("docs/metrics.md"))[1]
	var checks string
	expect := func(query string, minute int, scores map[string]int) {
		var samples string
		for name, score := range scores {
			samples += fmt.Sprintf(`{labels: '{key="client=%s"}', value: %d},`, name, score)
		}
		checks += fmt.Sprintf("{expr: '%s', eval_time: %dm, exp_samples: [%s]},", query, minute, samples)
	}
	expect(`sum by (key) (increase(sluice_rejections_total{key="client=burst"}[15m]))`, 10, map[string]int{"burst": 0})
	expect(top, 2, map[string]int{"burst": 500, "steady": 1})
	expect(top, 16, map[string]int{"burst": 500, "steady": 7})
	expect(top, 17, map[string]int{"steady": 6})
	expect(top, 21, map[string]int{"burst": 500, "steady": 12})
	expect(top, 39, nil)
	path := filepath.Join(t.TempDir(), "test.yml")
	must.Do(t, os.WriteFile(path, fmt.Appendf(nil, "tests: [{interval: 1m, input_series: [%s], promql_expr_test: [%s]}]", series, checks), 0o600))
	promtoolTest(t, path)
}
