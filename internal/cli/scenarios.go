package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/sim/scenario"
)

const scenarioSuffix = ".scenario"

func newTest(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run scenarios on a virtual clock",
		Long: `Run scenarios against the policies, each from empty state, on a virtual clock.
Neither the database nor the policies file is touched. FILE may be - for standard
input, or a folder of *.scenario files.

A line is a time, a command as typed in a shell, and an optional expectation:

  0s    take payment invoice=42 payer=ann   => allow remaining=9
  +10s  take payment invoice=42 payer=ann   => deny code=cooldown retry_after=20s
  +0s   set payment.cooldown window=5s
  +0s   take payment invoice=42             => error
  2027-03-01T00:00:00Z  100x take usage agent=a  => allow

The clock starts at 2000-01-01T00:00:00Z, and 100x repeats a command. The fields are code,
limit, message, remaining, retry_after, shadow and warnings; none means absent. A release or
refund that finds nothing is not ok, unless the line expects 'ok found=false'.`,
		Example: `  sluice test scenarios/ --junit report.xml
  echo '0s take usage agent=a => allow' | sluice test -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("FILE is missing: %s", cmd.UseLine())
			}
			return nil
		},
	}
	junit := cmd.Flags().String("junit", "", "also write JUnit XML to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// In 'test --junit *.scenario' the flag takes the first scenario.
		if ext := filepath.Ext(*junit); ext == scenarioSuffix || ext == ".toml" {
			return invalid("--junit would overwrite %s: name a report, such as report.xml", *junit)
		}
		reports, unreadable, err := a.runScenarios(cmd.Context(), args)
		if err != nil {
			return err
		}
		failed, err := a.printReports(reports)
		if err == nil && *junit != "" {
			err = saveJUnit(*junit, reports)
		}
		switch {
		case err != nil:
			return err
		case unreadable:
			return exitInvalid
		case failed:
			return exitDenied
		}
		return nil
	}
	return cmd
}

// runScenarios reports a file that it cannot read, and goes on to the next.
func (a *app) runScenarios(ctx context.Context, args []string) (reports []scenario.Report, unreadable bool, err error) {
	policies, err := policy.Read(a.policies)
	if err != nil {
		return nil, false, err
	}
	paths, err := scenarioPaths(args)
	if err != nil {
		return nil, false, err
	}
	for _, path := range paths {
		s, err := a.readScenario(path)
		if err != nil {
			reports = append(reports, scenario.Report{Name: path, Problem: err.Error(), Checks: []scenario.Check{}})
			unreadable = true
			continue
		}
		clock := scenario.NewClock()
		limiter, err := node.InMemory(a.policies, policies, clock)
		if err != nil {
			return nil, false, err
		}
		reports = append(reports, s.Run(clock, scenarioShell(ctx, limiter)))
		if err := limiter.Close(); err != nil {
			return nil, false, err
		}
	}
	return reports, unreadable, nil
}

// readScenario reads a file, or standard input for "-".
func (a *app) readScenario(path string) (*scenario.Scenario, error) {
	if path == "-" {
		return scenario.Parse("stdin", a.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return scenario.Parse(path, file)
}

// scenarioPaths replaces each folder with the scenarios in it.
func scenarioPaths(args []string) (paths []string, err error) {
	for _, arg := range args {
		if info, err := os.Stat(arg); err != nil || !info.IsDir() {
			paths = append(paths, arg)
			continue
		}
		before := len(paths)
		entries, err := os.ReadDir(arg)
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), scenarioSuffix) {
				paths = append(paths, filepath.Join(arg, entry.Name()))
			}
		}
		if err != nil || len(paths) == before {
			return nil, errors.Join(invalid("found no *%s files in %s", scenarioSuffix, arg), err)
		}
	}
	return paths, nil
}

func (a *app) printReports(reports []scenario.Report) (anyFailed bool, err error) {
	var passed, failed int
	for _, r := range reports {
		p, f := r.Counts()
		passed += p
		failed += f
	}
	return failed > 0, a.print(map[string]any{"passed": passed, "failed": failed, "files": reports}, func(w io.Writer) {
		for _, r := range reports {
			writeReport(w, r)
		}
		fmt.Fprintf(w, "%d passed, %d failed\n", passed, failed)
	})
}

func writeReport(w io.Writer, r scenario.Report) {
	if passed, failed := r.Counts(); failed == 0 {
		fmt.Fprintf(w, "ok   %s (%s)\n", show.Text(r.Name), show.Plural(int64(passed), "expectation"))
	}
	for _, c := range r.Checks {
		if !c.Passed {
			fmt.Fprintf(w, "FAIL %s:%d: %s\n       at        %s\n       expected  %s\n       got       %s\n",
				show.Text(r.Name), c.Line, safeLines(c.Text), c.When(), c.Expected, show.Text(c.Got))
		}
	}
	if r.Problem != "" {
		fmt.Fprintln(w, "FAIL", show.Text(r.Problem))
	}
}

func saveJUnit(path string, reports []scenario.Report) error {
	var text bytes.Buffer
	if err := scenario.WriteJUnit(&text, reports); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text.Bytes(), 0o644)); err != nil {
		return invalid("--junit: %v", err)
	}
	return nil
}
