package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/sluice/sluice/engine"
)

// untilSignal returns a context that ends on Ctrl-C or SIGTERM. A command's own
// context does not: those signals simply end a command that has nothing to finish.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// untilHangup returns a context that ends with the terminal, except under nohup.
func untilHangup(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

// untilClosed is untilSignal for a view, which also ends with its terminal.
func untilClosed(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// ignoreClosedPipe is for a command that prints until its reader has had enough.
func ignoreClosedPipe(err error) error {
	if errors.Is(err, syscall.EPIPE) && !errors.Is(err, engine.ErrUnavailable) {
		return nil
	}
	return err
}
