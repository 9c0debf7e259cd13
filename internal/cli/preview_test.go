package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/test/must"
)

func TestTheDryRunOfAReadOnlyFileAppliesWithGit(t *testing.T) {
	const plain = "[limits.clone.per-client]\nkind = \"slots\"\ncap = 1\n"
	for _, text := range []string{
		plain, strings.TrimSpace(plain), "\ufeff" + plain, strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, " =", "\t="),
	} {
		path := filepath.Join(t.TempDir(), "policies.toml")
		must.Do(t, os.WriteFile(path, []byte(text), 0o400))
		var out strings.Builder
		args := []string{"set", "clone.per-client", "cap=7", "--dry-run", "--policies", path}
		if code := cli.Run(t.Context(), args, cli.Process{Stdout: &out, Stderr: &out, Getenv: func(string) string { return "" }}); code != 0 {
			t.Fatalf("exit %d: %s", code, &out)
		}
		must.Do(t, os.Chmod(path, 0o600))
		apply := exec.Command("git", "-c", "core.autocrlf=false", "apply")
		apply.Dir = filepath.Dir(path)
		apply.Stdin = strings.NewReader(out.String())
		said, _ := apply.CombinedOutput()
		if got := string(must.Get(os.ReadFile(path))); got != strings.Replace(text, "1", "7", 1) {
			t.Errorf("%q became %q, and git said: %s", text, got, said)
		}
	}
}
