// Package testenv finds what tests need from outside the test process.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// Program returns the path of an outside program. Without it the test is
// skipped, or fails if SLUICE_TEST_NO_SKIP is set.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	switch {
	case err == nil:
	case os.Getenv("SLUICE_TEST_NO_SKIP") != "":
		t.Fatalf("%s is not installed", name)
	default:
		t.Skipf("%s is not installed", name)
	}
	return path
}

// Long reports whether SLUICE_TEST_LONG asks for the long runs.
func Long() bool { return os.Getenv("SLUICE_TEST_LONG") != "" }

// Binary returns the path of sluice, built from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Tests may change directory, so the one they start in is noted first.
var packageDir, _ = os.Getwd()

// go.mod lists sluice as a tool, so the go command keeps one build of it in
// its cache for all test packages, and nothing is left to clean up.
var build = sync.OnceValues(func() (string, error) {
	cmd := exec.Command("go", "tool", "-n", "sluice")
	cmd.Dir = packageDir
	// The first call may name a temporary file, and the second the cached one.
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building sluice: %w\n%s", err, out)
	}
	cmd = exec.Command("go", "tool", "-n", "sluice")
	cmd.Dir = packageDir
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
})
