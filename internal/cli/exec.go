package cli

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/cli/child"
	"github.com/sluice/sluice/internal/show"
)

// A shell's exit codes for a command that did not start.
const (
	exitCannotRun exitStatus = 126
	exitNotFound  exitStatus = 127
)

func newExec(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec POLICY [k=v...] -- COMMAND...",
		Short: "Run a command if there is room, and hold its slot meanwhile",
		Long: `Run a command if there is room, and hold its slot until it ends.

The command gets sluice's streams and signals, and sluice ends with its exit code. If it does
not run, the code is 1 (denied), 2 or 3 as usual, 126 (cannot be run) or 127 (not found).`,
		Example:           `  sluice exec clone client=ci-7 --wait 5m -- git clone https://git.example.org/app.git`,
		ValidArgsFunction: a.completeRequest,
	}
	flags := a.askingFlags(cmd)
	flags.addLease("free the slot this `DURATION` after sluice is killed (default " + client.ShortLease.String() + ")")
	flags.addWait()
	cmd.Flags().StringVar(&flags.req.Note, "note", "", "`TEXT` to show beside the lease (default the program's name)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dash := cmd.ArgsLenAtDash()
		if dash < 0 || dash == len(args) {
			return invalid("the command is missing; it comes after two dashes: sluice %s", cmd.Use)
		}
		if !cmd.Flags().Changed("note") {
			// Arguments can hold passwords, and every viewer sees the note.
			flags.req.Note = show.Text(filepath.Base(args[dash]))
		}
		req, err := flags.read(args[:dash])
		if err != nil {
			return err
		}
		return pointToCostFlag(a.exec(cmd.Context(), req, args[dash:]))
	}
	return cmd
}

func (a *app) exec(ctx context.Context, req engine.Request, argv []string) error {
	// A mistyped command should cost no quota.
	if _, err := exec.LookPath(argv[0]); err != nil {
		return a.cannotRun(err)
	}
	relay := child.NewRelay()
	defer relay.Close()

	var (
		lease    *client.Lease
		decision engine.Decision
		err      error
	)
	outcome, interrupted := relay.Before(ctx, func(ctx context.Context) {
		lease, decision, err = client.Hold(ctx, a.waitingLimiter(), req, client.HoldOptions{
			Lost: func(cause error) {
				a.notice("the slot is lost (%v); the command goes on, and takes another when it can", cause)
			},
			Regained: func() { a.notice("the command holds a slot again") },
		})
	})
	switch {
	case interrupted:
		err = nil
	case err == nil && !decision.Allowed && a.json:
		err = exitIfDenied(decision, writeJSON(a.Stderr, decision))
	case err == nil && !decision.Allowed:
		writeDecision(a.Stderr, "sluice: ", decision)
		err = exitDenied
	case err == nil:
		for _, warning := range describeWarnings(decision.Warnings) {
			a.notice("warning: %s", warning)
		}
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdin = a.Stdin
		cmd.Stdout = a.Stdout
		cmd.Stderr = a.Stderr
		outcome, err = relay.Run(cmd)
		if err != nil {
			err = a.cannotRun(err)
		}
	}
	if err := lease.Close(); err != nil {
		a.notice("the slot could not be released (%v), and comes free within %s", err, show.Wait(decision.Lease))
	}
	if err != nil {
		return err
	}
	outcome.Reraise()
	return exitStatus(outcome.Code)
}

func (a *app) cannotRun(err error) error {
	a.notice("%v", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotRun
}
