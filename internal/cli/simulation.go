package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show/spell"
	"github.com/sluice/sluice/internal/sim/scenario"
)

// simulation stands in for the outside world while a command runs as a line of a scenario.
type simulation struct {
	limiter admin.Service
	// result is what the command would have printed.
	result any
}

// scenarioShell runs the real commands on limiter. Each line builds just the
// command that it names, which keeps long scenarios quick.
func scenarioShell(ctx context.Context, limiter admin.Service) scenario.Shell {
	commands := map[string]maker{}
	for _, build := range []maker{
		newTake, newPeek, newSettle, newCharge, newRelease, newRenew, newRefund, newStatus, newLs, newHistory,
		newSet, newLimit, newOverride, newReset, newUndo, newConfirm, newApply,
	} {
		commands[build(new(app)).Name()] = build
	}
	return func(args []string) (any, error) {
		build := commands[args[0]]
		if build == nil {
			names := slices.Sorted(maps.Keys(commands))
			return nil, fmt.Errorf("%.40q %w%s", args[0], scenario.ErrNotRunnable, spell.Choices(args[0], names))
		}
		a := &app{
			Process:    Process{Stdin: strings.NewReader(""), Stdout: io.Discard, Stderr: io.Discard, Getenv: func(string) string { return "" }},
			simulation: &simulation{limiter: limiter},
		}
		root := &cobra.Command{Use: "sluice", CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true}}
		root.PersistentPreRunE = refuseWait
		a.connect(root)
		root.PersistentFlags().Bool("json", false, "")
		root.AddCommand(build(a))
		root.SetArgs(args)
		if err := root.ExecuteContext(ctx); err != nil && !errors.Is(err, exitDenied) {
			return nil, err
		}
		return scenarioResult(a.simulation.result), nil
	}
}

// scenarioResult gives what release and refund print a type that a scenario knows.
func scenarioResult(printed any) any {
	fields, _ := printed.(map[string]any)
	for _, verb := range [...]string{"released", "refunded"} {
		if done, ok := fields[verb].(bool); ok {
			return scenario.GivenBack{Found: done}
		}
	}
	return printed
}

func refuseWait(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("wait") {
		return fmt.Errorf("--wait %w, where only the lines move the clock: ask again on a line with a later time", scenario.ErrNotRunnable)
	}
	return nil
}
