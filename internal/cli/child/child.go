// Package child runs a command as if it stood in this process's place: the
// command gets the signals, and this process stays to clean up after it.
package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// A Relay catches signals from when it is made until it is closed.
type Relay struct {
	signals     chan os.Signal
	brokenPipes chan os.Signal
}

// NewRelay starts to catch signals.
func NewRelay() *Relay {
	r := &Relay{make(chan os.Signal, 16), make(chan os.Signal, 1)}
	for _, s := range relayed {
		// A signal that is ignored, as under nohup, must stay so for the command.
		if !signal.Ignored(s) {
			signal.Notify(r.signals, s)
		}
	}
	// Writing to a closed standard error would otherwise end this process.
	signal.Notify(r.brokenPipes, syscall.SIGPIPE)
	return r
}

// Close lets signals have their usual effect again.
func (r *Relay) Close() {
	signal.Stop(r.signals)
	signal.Stop(r.brokenPipes)
}

// Outcome is how this process should end.
type Outcome struct {
	// Code is the command's or, as in a shell, 128 plus the signal that ended it.
	Code      int
	interrupt bool
}

func endedBy(s os.Signal, caughtInterrupt bool) Outcome {
	return Outcome{128 + int(s.(syscall.Signal)), s == os.Interrupt && caughtInterrupt}
}

// Reraise ends this process if Ctrl-C ended the command. An exit code would
// tell a shell that the interrupt was dealt with, and its loop would go on.
func (o Outcome) Reraise() {
	if o.interrupt {
		interruptSelf()
	}
}

// Before runs what must precede the command. A signal cancels it, and the
// command should then not be run.
func (r *Relay) Before(ctx context.Context, prepare func(context.Context)) (outcome Outcome, interrupted bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		prepare(ctx)
	}()
	select {
	case <-done:
		return Outcome{}, false
	case s := <-r.signals:
		cancel()
		<-done
		return endedBy(s, true), true
	}
}

// Run runs the command to its end, passing signals on. Its failure is no error.
func (r *Relay) Run(cmd *exec.Cmd) (Outcome, error) {
	if err := cmd.Start(); err != nil {
		return Outcome{}, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	caughtInterrupt := false
	for {
		select {
		case s := <-r.signals:
			caughtInterrupt = caughtInterrupt || s == os.Interrupt
			// Many programs take a second Ctrl-C as an order to skip their clean-up.
			if !sentByTerminal(s) {
				_ = cmd.Process.Signal(s) // it may just have ended
			}
		case err := <-done:
			if _, failed := errors.AsType[*exec.ExitError](err); err != nil && !failed {
				return Outcome{}, err
			}
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				// The terminal's signal can end the command before it is seen here.
				return endedBy(status.Signal(), caughtInterrupt || sentByTerminal(status.Signal())), nil
			}
			return Outcome{Code: cmd.ProcessState.ExitCode()}, nil
		}
	}
}
