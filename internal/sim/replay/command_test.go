package replay_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/cli"
)

func TestTheCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	const limit = "[limits.web.rate]\nkind = 'window'\nper = ['client']\nwindow = '1m'\ncap = "
	// 7% of 100 is not exactly 7 in floating point.
	calls := "time,client\n" + strings.Repeat("0,\x1b[2J\n", 100)
	for name, text := range map[string]string{"policies.toml": limit + "93", "tight.toml": limit + "90", "renamed.toml": strings.Replace(limit, "web", "api", 1) + "93", "calls": calls} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]struct {
		code int
		text string
	}{
		"calls":                      {0, `web.rate  client=$'\x1b[2J'  7`},
		"calls --json":               {0, `"admitted":93,"denied":7`},
		"calls --against tight.toml": {0, "web.rate  93 → 90   7 → 10"},
		"calls --proposed policies.toml --max-newly-denied 0":                       {0, "0 newly denied and 0 newly admitted"},
		"calls --proposed tight.toml --max-newly-denied 3%":                         {0, "going from policies.toml to tight.toml: 3 newly denied and 0 newly admitted"},
		"calls --proposed tight.toml --max-newly-denied 2":                          {1, "tight.toml newly denies 3 of 100 calls"},
		"calls --proposed tight.toml --max-denied 9":                                {1, "tight.toml denies 10 of 100 calls"},
		"calls --against tight.toml --max-denied 9":                                 {0, "--against is read as the proposed file"},
		"calls --policies tight.toml --proposed policies.toml --max-newly-denied 0": {0, "proposed  policies.toml: 93 admitted"},
		"calls --against tight.toml --max-newly-denied 0":                           {2, "--policies CURRENT --proposed NEW"},
		"calls --policy web --proposed renamed.toml --max-newly-denied 92":          {1, "renamed.toml lacks the policy of 93 admitted calls"},
		"calls --proposed= --max-denied 9":                                          {2, "it must name a file"},
		"calls --max-newly-denied 0":                                                {2, "compares two files"},
		"calls --overrides":                                                         {2, "--overrides needs a database"},
		"calls --time-unit min":                                                     {2, "it must be ms or"},
		"calls --max-denied 7%":                                                     {0, "7 denied (7.00%)"},
		"calls --max-denied 6.99%":                                                  {1, "policies.toml denies 7 of 100 calls"},
		"calls --max-denied 6":                                                      {1, "more than --max-denied 6"},
		"calls --max-denied 0.5":                                                    {2, "neither a share"},
		"calls --map clinet=ip":                                                     {2, "did you mean client"},
		"nothing":                                                                   {2, "nothing"},
		"-":                                                                         {2, "-:102: cannot read the time"},
		"- --skip-bad-lines":                                                        {0, "note: 1 bad line left out"},
		"- --skip-bad-lines --max-denied 0":                                         {1, "7 of 100"},
	} {
		var out strings.Builder
		process := cli.Process{Stdin: strings.NewReader(calls + "soon,a\n"), Stdout: &out, Stderr: &out, Getenv: func(string) string { return "" }}
		if code := cli.Run(t.Context(), strings.Fields("replay "+args), process); code != want.code || !strings.Contains(out.String(), want.text) {
			t.Errorf("replay %s: code %d, want %d and %q:\n%s", args, code, want.code, want.text, &out)
		}
	}
	if entries, _ := os.ReadDir("."); len(entries) != 4 {
		t.Errorf("replay left files behind: %v", entries)
	}
}
