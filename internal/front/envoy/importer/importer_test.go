package importer_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front/envoy/importer"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/test/must"
)

func tryImport(texts ...string) (importer.Result, error) {
	var files []importer.File
	for i, text := range texts {
		files = append(files, importer.File{Name: fmt.Sprintf("%c.yaml", 'a'+i), Text: []byte(text)})
	}
	return importer.Import(files)
}

func imported(t *testing.T, texts ...string) (importer.Result, []engine.Limit) {
	t.Helper()
	result, err := tryImport(texts...)
	must.Do(t, err)
	limits, err := policy.Parse("imported", []byte(result.Text))
	must.Do(t, err)
	return result, limits
}

func wantNames(t *testing.T, limits []engine.Limit, want string) {
	t.Helper()
	var names []string
	for _, l := range limits {
		names = append(names, l.Name)
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

const minutely = "rate_limit: {unit: minute, requests_per_unit: 5}"

func TestLimitsHaveReadableNamesAndKeepTheirComments(t *testing.T) {
	result, limits := imported(t, `
domain: shop.example.com
descriptors:
  # Agreed with sales.
  - key: plan
    value: free
    descriptors:
      - {key: user, `+minutely+`}
  - {key: generic_key, value: Checkout, `+minutely+`}
  - {key: generic_key, value: checkout, `+minutely+`}
  - {key: ":path", value: "/api/*", detailed_metric: true, `+minutely+`}
  - {key: ":path", value: "/api/v1/*", `+minutely+`}
  - {key: status, value: 404, shadow_mode: yes, rate_limit: {name: Not found, unit: HOUR, requests_per_unit: 1}}
  - {key: status, value: 1.50, rate_limit: {unlimited: true}}
`)
	wantNames(t, limits, strings.ReplaceAll("P.plan-free-per-user P.checkout P.checkout-2 P.path-api P.not-found P.sent-by-envoy", "P", "shop:example:com"))
	wantAll(t, result.Text, "# Agreed with sales.", "# plan=free, each user (a.yaml:8)", "detailed_metric is not needed",
		"No descriptor gets here, since :path=/api/* at a.yaml:11 goes first", `status = "404"`, "shadow = true", "# status=1.50 (a.yaml:14)\n# It is not limited.")
	if doubts := policy.Doubts(limits); len(result.Losses)+len(doubts) > 0 {
		t.Error(result.Losses, doubts)
	}
}

func TestConfigMapsAreReadWithTheirOwnLines(t *testing.T) {
	result, limits := imported(t, `apiVersion: v1
kind: Service
---
kind: List
items:
  - kind: ConfigMap
    data:
      notes.txt: ask the domain team
      config.yaml: |
        domain: one
        descriptors:
          - key: user
            `+minutely+`
            colour: red
      quoted.yaml: "domain: two\ndescriptors:\n- key: k\n  size: 1\n"
---
`, "\ufeffdomain: one\r\ndescriptors:\r\n- &first {key: org, "+minutely+"}\r\n- {<<: *first, value: acme}\r\n")
	wantNames(t, limits, "one.per-user one.per-org one.org-acme one.sent-by-envoy two.sent-by-envoy")
	wantAll(t, result.Text, "a.yaml:2: a Service is no", "a.yaml:8: notes.txt is no", "each user (a.yaml:12)", "each org (b.yaml:3)")
	if want := []string{`a.yaml:14: the unknown field "colour" is dropped`, `a.yaml:15: the unknown field "size" is dropped`}; !slices.Equal(result.Losses, want) {
		t.Errorf("got %q", result.Losses)
	}
}

func TestWhatLosesItsMeaningIsNamedWithItsLine(t *testing.T) {
	deep := "{key: last, " + minutely + "}"
	for i := range 8 {
		deep = fmt.Sprintf("{key: k%d, descriptors: [%s]}", i, deep)
	}
	result, limits := imported(t, `domain: d
descriptors:
- key: a
  quota_mode: true
  metadata:
    team: x
  rate_limit: {name: a, unit: day, requests_per_unit: 1, replaces: [name: b]}
- {key: b, quota_mode: false, rate_limit: {name: b, unit: day, requests_per_unit: 1, replaces: [name: a]}}
- `+deep)
	wantNames(t, limits, "d.a d.b d.sent-by-envoy")
	wantAll(t, strings.Join(result.Losses, "\n"), "a.yaml:4: quota_mode", "a.yaml:5: metadata", "a.yaml:8: this rule no longer replaces the one at a.yaml:3", "a.yaml:9: the rule for each k7")
	if marked := strings.Count(result.Text, "# CHANGED: "); marked != 4 || len(result.Losses) != 4 {
		t.Errorf("%d are marked, of %q", marked, result.Losses)
	}
}

func TestNothingThatIsMeantAsARuleIsLeftOutInSilence(t *testing.T) {
	const config = "{domain: b, descriptors: [{key: k, " + minutely + "}]}"
	result, _ := imported(t, `{kind: Secret, metadata: {name: domain-descriptors}, stringData: {password: hunter2}}
---
{kind: Secret, stringData: {b.yaml: "`+config+`"}}
---
{kind: Secret, data: {b.yaml: `+base64.StdEncoding.EncodeToString([]byte(config))+`}}
---
domain: a
descriptors:
- {key: a, rate_limit: {name: a, unit: day, requests_per_unit: 1}}
- {key: b, rate_limit: {unit: day, requests_per_unit: 1, replaces: [{name: a, colour: red}]}}`)
	wantAll(t, strings.Join(result.Losses, "\n"), "a.yaml:3: this Secret is not read", "a.yaml:5: this Secret", `a.yaml:10: the unknown field "colour"`)
	if len(result.Losses) != 3 || strings.Contains(result.Text, "hunter2") {
		t.Errorf("%q in:\n%s", result.Losses, result.Text)
	}
}

func TestRulesThatLieWhereNoneAreReadAreLosses(t *testing.T) {
	const rules = "[{key: k, " + minutely + "}]"
	result, _ := imported(t, `kind: ConfigMap
data:
  good: 'domain: a'
  wrapped: 'config: {domain: b, descriptors: `+rules+`}'
  list: '[{domain: c, descriptors: `+rules+`}]'
  misspelt: '{domian: d, descriptor: `+rules+`}'
  quoted: "{'rules': [{'requestsPerUnit': 1}]}"
  remark: '# requests_per_unit: is set elsewhere'`)
	wantAll(t, strings.Join(result.Losses, "\n"), `a.yaml:4: "wrapped" is not read`, `a.yaml:5: "list" is not read`, `a.yaml:6: "misspelt" is not read`, `a.yaml:7: "quoted"`)
	if len(result.Losses) != 4 {
		t.Errorf("got %q", result.Losses)
	}
}

func TestAWildcardThatALongValueCanEscapeSaysSo(t *testing.T) {
	for value, says := range map[string]bool{"*/admin/*": true, "/admin/*": false, "/a/*/b": false, strings.Repeat("p", 500) + "*": true} {
		result, _ := imported(t, "{domain: d, descriptors: [{key: path, value: '"+value+"', "+minutely+"}]}")
		if strings.Contains(result.Text, "In a value above 960 bytes") != says {
			t.Errorf("%s:\n%s", value, result.Text)
		}
	}
}

func TestANoteIsNoConfigurationButASecretAloneIs(t *testing.T) {
	result, _ := imported(t, "kind: ConfigMap\ndata:\n  a: 'domain: a'\n  README: 'Note: to raise it: edit requests_per_unit.'\n",
		"{kind: Secret, stringData: {b: '{domain: b, descriptors: []}'}}")
	if len(result.Losses) != 1 || !strings.HasPrefix(result.Losses[0], "b.yaml:1: this Secret") {
		t.Errorf("got %q", result.Losses)
	}
}

func TestCommentsWithinARuleStayWithIt(t *testing.T) {
	result, _ := imported(t, `domain: d
descriptors:
  # Above.
  - key: org # Beside.
    rate_limit:
      # Within.
      unit: day
      requests_per_unit: 3 # At the rate.
    descriptors:
      # The user's.
      - {key: user, `+minutely+`} # Last.
`)
	wantAll(t, result.Text, "# Above.\n# Beside.\n# Within.\n# At the rate.\n[limits.d.per-org]", "# The user's.\n# Last.\n[limits.d.per-org-")
}

func TestJoinedFilesMayEachHaveAByteOrderMark(t *testing.T) {
	_, limits := imported(t, "\ufeffdomain: a\n---\n\ufeffdomain: b\n\ufeff---\ndomain: c\n")
	wantNames(t, limits, "a.sent-by-envoy b.sent-by-envoy c.sent-by-envoy")
}

func TestManyCustomersMakeOneLimit(t *testing.T) {
	config := "domain: d\ndescriptors:\n- {key: customer, " + minutely + "}\n"
	for i := range 2000 {
		config += fmt.Sprintf("- {key: customer, value: c%d, rate_limit: {unit: hour, requests_per_unit: %d}}\n", i, i)
	}
	result, limits := imported(t, config)
	wantNames(t, limits, "d.per-customer d.by-customer d.sent-by-envoy")
	wantAll(t, result.Text, `{ match = { customer = "c0" }, block = true }, # a.yaml:4`, `{ match = { customer = "c7" }, cap = 7 }, # a.yaml:11`)
}

func TestRulesBeyondAPolicysRoomAreLosses(t *testing.T) {
	config := "domain: d\ndescriptors:\n"
	for i := range 65 {
		config += fmt.Sprintf("- {key: k%d, %s}\n", i, minutely)
	}
	result, limits := imported(t, config)
	if len(limits) != engine.MaxPolicyLimits || len(result.Losses) != 2 || !strings.HasPrefix(result.Losses[0], "a.yaml:66: the rule for each k63 is left out") {
		t.Errorf("%d limits, and %q", len(limits), result.Losses)
	}
}

func TestTextFromTheConfigurationStaysText(t *testing.T) {
	result, limits := imported(t, `{domain: "d\n[x]", descriptors: [{key: "k\e[2J\n", value: "v\n[limits.a.b]", `+minutely+`}]}`)
	if len(limits) != 2 || strings.Contains(result.Text, "\x1b") {
		t.Errorf("got:\n%q", result.Text)
	}
}

func TestBadConfigurationsGetLineAndCause(t *testing.T) {
	bomb := "domain: d\nx0: &a0 [{key: k}, {key: j}]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("x%d: &a%[1]d [{key: k, descriptors: *a%d}, {key: j, descriptors: *a%[2]d}]\n", i+1, i)
	}
	const start = "domain: d\ndescriptors:\n"
	for config, want := range map[string]string{
		"":                           "a.yaml has no rate limit configuration",
		"kind: Service":              "a.yaml has no rate limit configuration",
		"just text":                  "a.yaml:1: this is no rate limit configuration",
		"descriptors: []":            "a.yaml:1: the configuration has no domain",
		"domain: d\n\tx":             "a.yaml:2: ",
		start + "- value: v":         "a.yaml:1: one of the descriptors under this has no key",
		start + "- key: k\n- key: k": "a.yaml:4: each k is already at a.yaml:3",
		start + "- {key: k, key: j}": "a.yaml:3: ",
		start + "  key: k":           "a.yaml:3: ",
		start + "- &a {key: k, descriptors: [*a]}":                                    "a.yaml:",
		bomb + "descriptors: *a40":                                                    "alias",
		start + "- {key: k, share_threshold: true}":                                   "a.yaml:3: share_threshold needs a value with a *",
		start + "- {key: k, rate_limit: {unit: eon}}":                                 `a.yaml:3: the rate_limit's unit is "eon"`,
		start + "- {key: k, rate_limit: {unit: day, unlimited: true}}":                "a.yaml:3: an unlimited rate_limit cannot have a unit",
		start + "- {key: k, rate_limit: {unit: day, requests_per_unit: -1}}":          "a.yaml:3: found the int `-1`, where there must be a whole number",
		start + "- {key: k, rate_limit: {unit: day, requests_per_unit: 0.5}}":         "a.yaml:3: ",
		start + "- {key: k, rate_limit: {unit: day, name: n, replaces: [name: n]}}":   "a.yaml:3: each of replaces needs a name",
		start + "- {key: k, value: {{ .Values.x }}}":                                  "helm template",
		"kind: ConfigMap\ndata:\n  c: |\n    domain: d\n      requests_per_unit: 5\n": "a.yaml:5: ",
		"kind: ConfigMap\ndata:\n  c: |\n    domain: d\n    descriptors: 5\n":         "a.yaml:5: ",
	} {
		if _, err := tryImport(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: want %s, got %v", config, want, err)
		} else {
			t.Log(err)
		}
	}
}

func TestAWildcardIsReadOnceHoweverManySiblingsItHas(t *testing.T) {
	allocations := func(rules int) float64 {
		config := "domain: d\ndescriptors:\n"
		for i := range rules {
			config += fmt.Sprintf("- {key: agent, value: '*bot%d-*', rate_limit: {name: same, unit: hour, requests_per_unit: 5}}\n", i)
		}
		return testing.AllocsPerRun(1, func() { imported(t, config) })
	}
	if few, many := allocations(100), allocations(1000); many > 10*few {
		t.Errorf("%.0f allocations for 100 rules, and %.0f for ten times as many", few, many)
	}
}

func TestMoreWildcardsThanCanBeComparedAreRefused(t *testing.T) {
	var config strings.Builder
	config.WriteString("domain: d\ndescriptors:\n")
	for customer := range 3 { // any two would pass
		fmt.Fprintf(&config, "- key: customer\n  value: c%d\n  descriptors:\n", customer)
		for i := range 2000 {
			fmt.Fprintf(&config, "  - {key: agent, value: '*bot%d-*'}\n", i)
		}
	}
	const want = "a.yaml:5012: there are too many wildcards: each is compared with all entries of its key, here 2,000, and an import makes at most 10,000,000"
	if _, err := tryImport(config.String()); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}
