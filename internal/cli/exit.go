package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
)

// exitStatus is an error that ends the process with that code and no message.
type exitStatus int

const (
	exitDenied  exitStatus = 1 // also a failed expectation
	exitInvalid exitStatus = 2
	exitTrouble exitStatus = 3
)

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// invalid returns an error in what the user typed or supplied. An error
// without an [engine.Fault] counts as store or server trouble.
func invalid(format string, args ...any) error {
	return engine.Errorf(engine.ErrInvalid, format, args...)
}

// runError tells what a command returned from what cobra rejected before it ran.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

func classifyErrors(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := run(cmd, args); err != nil {
				return runError{err}
			}
			return nil
		}
	}
	for _, child := range cmd.Commands() {
		classifyErrors(child)
	}
}

func asUsageError(err error, cmd *cobra.Command) (error, bool) {
	if _, ran := errors.AsType[runError](err); ran || err == nil {
		return nil, false
	}
	return invalid("%s\nSee '%s --help'.", strings.TrimSpace(err.Error()), cmd.CommandPath()), true
}

// exitCode reports err on standard error and returns the code that it calls for.
func (a *app) exitCode(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	failure := engine.AsError(err)
	if a.json {
		_ = writeJSON(a.Stderr, failure) // there is nowhere left to report to
	} else {
		fmt.Fprintln(a.Stderr, "sluice:", safeLines(failure.Message))
	}
	if failure.Fault == engine.ErrUnavailable || failure.Fault == engine.ErrFull {
		return int(exitTrouble)
	}
	return int(exitInvalid)
}
