package main

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	product = "github.com/sluice/sluice"
	// startTimeout bounds the wait for a server, and stopTimeout that for its end.
	startTimeout = time.Minute
	stopTimeout  = 20 * time.Second
)

// build compiles a main package within its own module, so that sluice gets the
// dependencies that it ships with rather than those the peers ask for.
func (b *bench) build(module, pkg string) string {
	if b.built[module+pkg] == "" {
		dir := strings.TrimSpace(b.output(exec.CommandContext(b.ctx, "go", "list", "-m", "-f", "{{.Dir}}", module)))
		path := filepath.Join(b.root, filepath.Base(filepath.Join(module, pkg))+".exe")
		cmd := exec.CommandContext(b.ctx, "go", "build", "-o", path, pkg)
		cmd.Dir = dir
		b.output(cmd)
		b.built[module+pkg] = path
	}
	return b.built[module+pkg]
}

// command prepares a program that no setting of the user's can point elsewhere.
func (b *bench) command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Dir = dir
	for _, variable := range os.Environ() {
		if prefix, _, _ := strings.Cut(variable, "_"); prefix != "SLUICE" && prefix != "GUBER" && prefix != "OTEL" && prefix != "GIT" {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "no_proxy=*", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	// Killing nginx outright would orphan its workers.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = stopTimeout
	return cmd
}

// output runs a command that must succeed.
func (b *bench) output(cmd *exec.Cmd) string {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		failf("%s: %w\n%.2000s%.2000s", cmd, err, out, exit.Stderr)
	}
	check(err)
	return string(out)
}

// freeAddr returns an address on loopback that nothing listens on.
func freeAddr() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// A process runs until it is stopped, or its step ends.
type process struct {
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
	stop  func()
}

func (b *bench) start(cmd *exec.Cmd) *process {
	log := must(os.CreateTemp(b.root, "log"))
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	check(cmd.Start())
	return b.adopt(cmd, log.Name())
}

// adopt looks after a command that has been started.
func (b *bench) adopt(cmd *exec.Cmd, log string) *process {
	p := &process{cmd: cmd, log: log, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // an early end shows as a failed call
		close(p.ended)
	}()
	p.stop = sync.OnceFunc(func() {
		kill := time.AfterFunc(stopTimeout, func() { _ = cmd.Process.Kill() })
		defer kill.Stop()
		if cmd.Cancel() != nil {
			kill.Reset(0)
		}
		<-p.ended
	})
	b.cleanup(p.stop)
	return p
}

// await tries ready until it succeeds.
func (b *bench) await(p *process, ready func() error) {
	ctx, cancel := context.WithTimeout(b.ctx, startTimeout)
	defer cancel()
	for err := ready(); err != nil; err = ready() {
		select {
		case <-time.After(time.Millisecond):
			continue
		case <-p.ended:
		case <-ctx.Done():
		}
		log, _ := os.ReadFile(p.log)
		failf("%s never got ready: %w\n%.2000s", p.cmd, err, log)
	}
}

func listening(addr string) func() error {
	return func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err
	}
}

// dial returns a connection that ends with the step, so no call on it can hang.
func (b *bench) dial(addr string) net.Conn {
	conn := must(net.Dial("tcp", addr))
	b.cleanup(func() { conn.Close() })
	context.AfterFunc(b.ctx, func() { conn.Close() })
	return conn
}
